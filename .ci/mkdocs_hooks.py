"""Brings the pages that live outside docs/ into the manual, and points links at their places there."""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "evaluation/README.md": "evaluation/README.md",
    "notebooks/README.md": "notebooks/README.md",
}
SOURCES = {page: source for source, page in PAGES.items()}


def on_files(files, config):
    notebooks = [f"notebooks/{path.name}" for path in ROOT.glob("notebooks/*.ipynb")]
    for source in [*PAGES, *notebooks]:
        files.append(File.generated(config, PAGES.get(source, source), abs_src_path=str(ROOT / source)))
    return files


def on_page_markdown(markdown, page, **_):
    here = page.file.src_uri
    source = SOURCES.get(here, f"docs/{here}")

    def in_the_manual(link):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[1]))
        target = PAGES.get(target, target.removeprefix("docs/"))
        return f"]({posixpath.relpath(target, posixpath.dirname(here) or '.')}"

    return re.sub(r"\]\((?!https?:)([\w./-]+)", in_the_manual, markdown)

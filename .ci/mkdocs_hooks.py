"""Brings the pages that live outside docs/ into the manual, whose pages all lie in one folder."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
PAGES = {
    "evaluation/README.md": "method.md",
    "notebooks/README.md": "notebooks.md",
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
}


def on_files(files, config):
    notebooks = {f"notebooks/{path.name}": path.name for path in ROOT.glob("notebooks/*.ipynb")}
    for source, name in (PAGES | notebooks).items():
        files.append(File.generated(config, name, abs_src_path=str(ROOT / source)))
    return files


def on_page_markdown(markdown, **_):
    def flat(link):
        return f"]({PAGES.get(link[1], link[1].removeprefix('docs/'))}"

    return re.sub(r"\]\((?:\.\./)?([\w./-]+)", flat, markdown)

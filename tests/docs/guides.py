"""Following a guide on the real data that it names.

`python -m tests.docs.guides FOLDER` does so for every guide, and writes what the commands print into the pages.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, shared

BLOCK = re.compile(r"^(<!-- not run: .*? -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
GUIDES = [ROOT / "README.md", ROOT / "docs/getting-started.md", *sorted(ROOT.glob("docs/guides/*.md"))]
FILES = {
    "ml-latest-small": "movielens",
    "transactions.parquet": "shop/transactions.parquet",
    "products.parquet": "shop/products.parquet",
    "behaviors.parquet": "news/behaviors.parquet",
    "log.parquet": "slates/log.parquet",
    "lists.csv": "slates/lists.csv",
}


def follow(page, folder):
    """Run a page's examples in `folder`. Return the page with what the commands of its console blocks print."""
    for name, source in FILES.items():
        (folder / name).symlink_to(shared(source))
    status = 0

    def shell(command):
        nonlocal status
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "COLUMNS": "110"}
        script = f"(exit {status}); {command}"
        done = subprocess.run(
            ["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True
        )
        status = done.returncode
        assert status == 0 or command.startswith("evalrs check"), f"{command}\n{done.stderr}"
        return done.stdout.replace(f"{folder}/", "")

    def run(block):
        left_out, kind, code = block.groups()
        if left_out or "pip install" in code:
            return block[0]
        if named := re.match(r"# (\S+\.(?:py|toml))\n", code):
            (folder / named[1]).write_text(code)
        elif kind == "python":
            (folder / "example.py").write_text(code)
            shell("python example.py")
        elif kind == "sh":
            shell(f"set -e\n{code}")
        elif kind == "console":
            commands = re.findall(r"^\$ (.*)", code, re.MULTILINE)
            printed = "".join(f"$ {command}\n{shell(command)}" for command in commands)
            return f"```console\n{printed}```"
        return block[0]

    return BLOCK.sub(run, page.read_text("utf-8"))


if __name__ == "__main__":
    for guide in GUIDES:
        if len(sys.argv) == 2 or guide.stem in sys.argv[2:]:
            scratch = Path(sys.argv[1]).absolute() / guide.stem
            scratch.mkdir(parents=True)
            guide.write_text(follow(guide, scratch), "utf-8")

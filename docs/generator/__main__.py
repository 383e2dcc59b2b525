"""Write the pages to docs/reference, or to the folder given. Exit 1 if anything lacks a description."""

import sys
from pathlib import Path

from docs.generator import command_line, endpoints, library, topics, views
from docs.generator.markdown import UNDESCRIBED, page
from docs.generator.source import ROOT

PAGES = {
    "command-line.md": ("The command line", command_line.blocks()),
    "python.md": ("The Python library", library.blocks()),
    "views.md": ("Views and feature sets", views.blocks()),
    "inputs.md": ("Inputs", topics.rules("inputs.md")),
    "store.md": ("Pair sets and the store", topics.rules("store.md")),
    "models.md": ("Models", topics.rules("models.md")),
    "sql.md": ("SQL", topics.rules("sql.md")),
    "http.md": ("The HTTP server", endpoints.blocks()),
}


def main(folder: Path) -> int:
    problems = []
    for name, (title, blocks) in PAGES.items():
        text = topics.linked(page(title, blocks))
        (folder / name).write_text(text, encoding="utf-8", newline="\n")
        problems += [f"{name}: {line}" for line in text.splitlines() if UNDESCRIBED in line]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "docs" / "reference"))

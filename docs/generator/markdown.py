"""Markdown as GitHub shows it. A page is made of blocks, which blank lines part."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

UNDESCRIBED = "**No description.**"
_NOTICE = "<!-- Written by `make docs` from the source. Change the text there: docs/generator says where it stands. -->"
_HEADING = re.compile(r"^(##|###) (.+)", re.MULTILINE)


def page(title: str, blocks: Iterable[str]) -> str:
    body = "\n\n".join(filter(None, blocks))
    return f"{_NOTICE}\n\n# {title}\n\n{_contents(body)}\n\n{body}\n"


def _contents(body: str) -> str:
    """A line for each section, with its subsections."""
    sections: list[list[str]] = []
    for level, title in _HEADING.findall(body):
        if level == "##":
            sections.append([])
        sections[-1].append(link(title))
    return "\n".join(f"- {first}: {' · '.join(rest)}" if rest else f"- {first}" for first, *rest in sections)


def headings(text: str) -> list[str]:
    return [title for _, title in _HEADING.findall(text)]


def link(heading: str, on_page: str = "", text: str = "") -> str:
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{text or heading}]({on_page}#{anchor})"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without the columns that are empty. A table of no rows is no text."""
    body = list(rows)
    filled = [place for place in range(len(header)) if any(row[place] for row in body)]
    lines = [[" ".join(row[place].split()).replace("|", r"\|") for place in filled] for row in (header, *body)]
    lines.insert(1, ["---"] * len(filled))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if body else ""


def names(items: Iterable[Any]) -> str:
    return ", ".join(f"`{item}`" for item in items)


def number(value: float) -> str:
    return f"{int(value):,}" if value == int(value) else str(value)


def literal(value: Any) -> str:
    """A value as it is written in TOML or JSON. No value is no text."""
    return "" if value in (None, "", [], (), {}) else f"`{json.dumps(value, ensure_ascii=False)}`"


def sentence(text: str | None) -> str:
    if not text:
        return UNDESCRIBED
    return text[0].upper() + text[1:] + ("" if text.endswith((".", ",")) else ".")

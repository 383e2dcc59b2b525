"""Cells that hold a list of authors or references."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from citehop.featurestore.readers.citations import PREFIXED_DOI
from citehop.featurestore.readers.fields import cell_text
from citehop.featurestore.readers.works import without_html

_INITIALS = r"(?:[^\W\d_]\.[ -]?)+"
_LITERAL = re.compile(r"""\[\s*(?:["'].*["']|[-\d\s,]*)\s*\]|c\(".*"\)|character\(0\)""", re.DOTALL)
_NESTED = re.compile(r"""\[?\s*\{\s*["'][^"']*["']\s*:""")
_NOT_LITERAL = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|array(?=\()|, *\s*dtype=\w+|(\bnan\b)|(\}\s+\{)""")
NAME_AND_ID = re.compile(r"(.*?) *(?:\((\d{6,})\)|\[[^\]]*?(omid:[^\] ]+)[^\]]*\])")  # Scopus, OpenCitations
_SUFFIX = r"(?:Jr|Sr)\b|I{2,3}(?:,|$)"


def unpacked(cell: Any) -> Any:
    """The lists and dicts that a cell's text stands for, if it is a nested record as JSON or pandas writes it."""
    if not isinstance(cell, str) or not _NESTED.match(cell):
        return cell
    with suppress(ValueError):
        return json.loads(cell)
    # numpy writes `array([…], dtype=object)` and `nan`, and no commas between dicts.
    plain = _NOT_LITERAL.sub(_as_python, cell)
    try:
        return ast.literal_eval(plain)
    except (ValueError, SyntaxError, RecursionError):
        raise ValueError(f"the list {cell[:40]!r}… is cut short or broken. Save the records as JSON.") from None


def _as_python(found: re.Match[str]) -> str:
    quoted, nan, between_dicts = found.groups()
    if nan:
        return "None"
    if between_dicts:
        return "}, {"
    return quoted or ""


def is_nested(cell: Any) -> bool:
    if isinstance(cell, list):
        return any(isinstance(entry, dict) for entry in cell)
    return isinstance(cell, dict) or (isinstance(cell, str) and bool(_NESTED.match(cell)))


def is_list(cell: Any) -> bool:
    """Whether a cell's entries are told apart already."""
    return isinstance(cell, list) or bool(_LITERAL.fullmatch(cell_text(cell)))


def find_separator(cells: Sequence[Any], *, names: bool, given: str | None = None) -> re.Pattern[str]:
    """What parts the entries in a column, judged by these cells of it."""
    if given:
        return re.compile(re.escape(given))
    texts = [text for cell in cells if isinstance(cell, str) and (text := without_html(cell_text(cell)))]
    if texts and all(NAME_AND_ID.fullmatch(text) and not re.search(r"[;|\n]", text) for text in texts):
        return re.compile(r"[;|\n]|(?<=[)\]]), ")  # the comma in `Hale, Ed (7000001)` parts nothing
    return re.compile(_name_separator(texts) if names else _id_separator(texts), re.IGNORECASE)


def split_cell(cell: Any, separator: re.Pattern[str]) -> list[str]:
    """The entries, with empty ones in place, since a list of ids runs parallel to a list of names."""
    if not isinstance(cell, list):
        text = cell_text(cell)
        cell = _literal(text) if _LITERAL.fullmatch(text) else separator.split(without_html(text))  # entities end in ;
    return [cell_text(entry) for entry in cell]


def _literal(text: str) -> list[Any]:
    """A list as JSON, pandas, numpy or R writes it; numpy puts no commas."""
    if text == "character(0)":
        return []
    if quoted := re.findall(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", text):
        try:
            return [json.loads(entry) if entry[0] == '"' else ast.literal_eval(entry) for entry in quoted]
        except (ValueError, SyntaxError):
            return [entry[1:-1] for entry in quoted]
    return re.findall(r"-?\d+", text)


def _id_separator(texts: list[str]) -> str:
    if texts and all(re.match(PREFIXED_DOI, text, re.IGNORECASE) for text in texts):
        # Old DOIs hold semicolons and commas, so only the start of another entry makes one a separator.
        return rf"[;|,]+(?=\s|$|{PREFIXED_DOI})|\||\n|(?<!doi)(?<!doi:) +(?={PREFIXED_DOI})"
    if any(re.search(r"[;|\n]", text) for text in texts):
        return r"(?<!\d\.co);|\||\n"
    if any("," in text for text in texts):
        return r"[,;|\n]"
    is_ids = all(re.search(r"\d", word) for text in texts for word in text.split())
    return r"[;|\s]+" if is_ids else r"[;|\n]"


def _name_separator(texts: list[str]) -> str:
    plain = r"[;|\n]"
    if any(re.search(plain, text) for text in texts):
        return plain
    joined = plain + r"|,? (?:and|&) "
    with_commas = [name for text in texts for name in re.split(joined, text) if "," in name]
    pieces = [piece.strip() for name in with_commas for piece in name.split(",")]
    initials = sum(bool(re.fullmatch(_INITIALS, piece)) for piece in pieces)
    if 10 * initials > len(pieces):  # Surname, A., Surname, B.
        return joined + rf"|(?<=\.), (?!{_SUFFIX}|{_INITIALS}(?:,|$))"
    whole_names = sum(bool(re.search(r"\d| ", piece)) for piece in pieces)  # an id, or a given name with a surname
    has_many_commas = any(name.count(",") > 2 for name in with_commas)
    if has_many_commas or whole_names > 0.8 * len(pieces):
        return joined + rf"|,(?! ?(?:{_SUFFIX}))"
    return joined

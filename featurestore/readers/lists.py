"""Cells that hold a list of authors or references."""

import ast
import json
import re
from collections.abc import Sequence
from typing import Any

from citehop.featurestore.readers.works import DOI_PREFIX, DOI_START

MISSING = frozenset(("", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "None", "null", "NULL", "-"))

_A_DOI = rf"{DOI_PREFIX}*{DOI_START}"
_INITIALS = r"(?:[^\W\d_]\.[ -]?)+"
_LITERAL = re.compile(r"""\[\s*(?:["'].*["']|[-\d\s,]*)\s*\]""", re.DOTALL)


def cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = str(cell).strip()
    return "" if text in MISSING else text


def find_separator(cells: Sequence[Any], *, names: bool, given: str | None = None) -> re.Pattern[str]:
    """What parts the entries in a column, judged by these cells of it."""
    if given:
        return re.compile(re.escape(given))
    texts = [text for cell in cells if isinstance(cell, str) and (text := cell_text(cell))]
    return re.compile(_name_separator(texts) if names else _id_separator(texts), re.IGNORECASE)


def split_cell(cell: Any, separator: re.Pattern[str]) -> list[str]:
    """The entries, with empty ones in place, since a list of ids runs parallel to a list of names."""
    if not isinstance(cell, list):
        text = cell_text(cell)
        cell = _literal(text) if _LITERAL.fullmatch(text) else separator.split(text)
    return [cell_text(entry) for entry in cell]


def _literal(text: str) -> list[Any]:
    """A list as JSON, pandas or numpy writes it; numpy puts no commas."""
    if quoted := re.findall(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", text):
        try:
            return [json.loads(entry) if entry[0] == '"' else ast.literal_eval(entry) for entry in quoted]
        except (ValueError, SyntaxError):
            return [entry[1:-1] for entry in quoted]
    return re.findall(r"-?\d+", text)


def _id_separator(texts: list[str]) -> str:
    if texts and all(re.match(_A_DOI, text, re.IGNORECASE) for text in texts):
        # Old DOIs hold semicolons and commas, so only the start of another entry makes one a separator.
        return rf"[;|,]+(?=\s|$|{_A_DOI})|\||\n|(?<!doi)(?<!doi:) +(?={_A_DOI})"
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
    if any(re.fullmatch(_INITIALS, piece) for piece in pieces):  # Surname, A., Surname, B.
        return joined + r"|(?<=\.), "
    is_whole = [bool(re.search(r"\d| ", piece)) for piece in pieces]  # an id, or a given name with a surname
    is_long = any(name.count(",") > 2 for name in with_commas)
    return joined + "|," if pieces and (is_long or sum(is_whole) > 0.8 * len(pieces)) else joined

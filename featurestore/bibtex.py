"""Papers as BibTeX entries, in which every value is plain text to TeX."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.files import Files
from citehop.schemas.manifest import Dataset

# BibTeX counts even escaped braces, so they are spelt out.
_ESCAPES = str.maketrans(
    {char: rf"\{char}" for char in "#$%&_"}
    | {
        "\\": r"\textbackslash{}",
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
    }
)
# Styles print a DOI verbatim, where an escape would show; what could end the field or run is percent-encoded.
_DOI_ESCAPES = str.maketrans({char: f"%{ord(char):02X}" for char in "\\{}"})


def bibtex(files: Files, dataset: Dataset, lists: pa.Table) -> Iterator[str]:
    """An entry for each distinct paper of a table with `paper`, `title`, `year`, `doi` and `reason`."""
    papers: dict[str, dict[str, Any]] = {}
    for row in lists.select(["paper", "title", "year", "doi", "reason"]).to_pylist():
        papers.setdefault(str(row["paper"]), row)
    bylines = _bylines(files, dataset, pa.array(list(papers), pa.string()))
    keys: set[str] = set()
    for paper, row in papers.items():
        key = _free_key(paper, keys)
        keys.add(key.lower())
        fields = {
            "author": " and ".join(map(_person, bylines.get(paper, []))),
            "title": row["title"] and f"{{{_text(row['title'])}}}",  # the inner braces keep its capitals
            "year": row["year"],
            "doi": row["doi"] and _one_line(row["doi"]).translate(_DOI_ESCAPES),
            "howpublished": None if row["title"] else _text(paper),
            "annote": _text(row["reason"]),
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        yield f"@misc{{{key},\n{lines}}}\n\n"


def _free_key(paper: str, taken: set[str]) -> str:
    """The id in characters that a key may hold. BibTeX ignores case, so `taken` is in lower case."""
    key = re.sub(r"[^A-Za-z0-9.:/-]+", "-", paper)
    if key.lower() in taken:
        key += f"-{len(taken)}"
    while key.lower() in taken:
        key += "-"
    return key


def _bylines(files: Files, dataset: Dataset, papers: pa.Array) -> dict[str, list[str]]:
    """Each paper's authors. They come from the sources, since the dataset's table has lost their order."""
    bylines: dict[str, dict[str, None]] = {}
    for file in dataset.source_files("wrote"):
        for row in files.read_table(file, ["author", "paper"]).filter(pc.field("paper").isin(papers)).to_pylist():
            bylines.setdefault(row["paper"], {})[row["author"]] = None
    wanted = pa.array({author for byline in bylines.values() for author in byline}, pa.string())
    authors = files.read_table(dataset.tables["authors"]).filter(pc.field("author").cast(pa.string()).isin(wanted))
    names = {str(row["author"]): row["name"] for row in authors.to_pylist()}
    return {paper: [names.get(author) or author for author in byline] for paper, byline in bylines.items()}


def _person(name: str) -> str:
    """Braces stop BibTeX from splitting a name at the word `and`, or refusing its third comma."""
    return f"{{{_text(name)}}}" if re.search(r"(?i)\band\b|,.*,.*,|,\s*$", name) else _text(name)


def _text(value: str) -> str:
    return _one_line(value).translate(_ESCAPES)


def _one_line(value: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", value).strip()

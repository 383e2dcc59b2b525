"""BibTeX and RIS, as Scopus, Web of Science and reference managers export them."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

from citehop.featurestore.readers.citations import split_citations
from citehop.featurestore.readers.fields import ids_and_texts
from citehop.featurestore.readers.textfiles import open_text, text_lines
from citehop.featurestore.readers.works import Work, any_year, bare_doi, titled_id, without_html
from citehop.featurestore.readers.wos import wos_work
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

BIBTEX_MAPPING = (
    "paper ← the vendor's id or doi; title; year; abstract; names ← author; references, or cited-references"
)
RIS_MAPPING = "paper ← the vendor's id or DO; title ← TI; year ← PY; abstract ← AB; names ← AU; references ← N1 or CR"

_WOS_TAGS = {"unique-id": "UT", "doi": "DI", "title": "TI", "year": "PY", "earlyaccessdate": "EA", "abstract": "AB"}
_WOS_TAGS |= {"volume": "VL", "pages": "BP"}
_BIBTEX_ROLES = ("doi", "title", "year", "abstract", "author", "references", "cited-references", "cites")
_RIS_ROLES = ("DO", "TI", "T1", "PY", "AB", "N2", "AU", "A1", "CR")
_RIS_NAMES = {"TY": "type", "JF": "journal", "T2": "source title", "JO": "journal name", "BT": "booktitle"}
_RIS_NAMES |= {"KW": "keywords", "AD": "affiliations", "VL": "volume", "IS": "issue", "SP": "start page"}
_RIS_NAMES |= {"EP": "end page", "PB": "publisher", "SN": "issn", "LA": "language", "UR": "url", "DA": "date"}
_RIS_NAMES |= {"N1": "note", "M3": "document type", "DB": "database", "AN": "accession number"}
_SCOPUS_ID = re.compile(r"(?:eid=|scopus\.com/pages/publications/)(?:2-s2\.0-)?(\d+)")
_SCOPUS_ENTRY = re.compile(r"(?m)^@[A-Z]+\{.*,\n(?:[\t ]*\w[\w \xa0]*= ?\{.*\},?\n)+\}")
_FROM_SCOPUS = re.compile(r"source ?= ?\{Scopus\}")
_SCOPUS_KEY = re.compile(r"(?m)^(@[A-Z]+\{)([^={}\n]*)(,)$")
_SCOPUS_FIELD = re.compile(r"(?m)^([\t ]*\w[\w \xa0]*= ?\{)(.*)(\},?)$")
# Fields between entries, unless they are an entry that was put aside by taking away its @.
_LOOSE_FIELDS = re.compile(r'(?!%|\w+ *\{)(?:.*\n)+?[\t ]*[\w-]+ *= *[{"]')
_AFFILIATION_MARKS = re.compile(r"(?<=\.)[a-z](?: +[a-z])* *(?=,|$)")

logging.getLogger("bibtexparser").addHandler(logging.NullHandler())  # its complaints become errors here


def is_bibtex(path: Path, start: str) -> bool:
    return ".bib" in map(str.lower, path.suffixes[-2:]) or bool(re.search(r"(?m)^\s*@[A-Za-z]+ *\{.*,\s+\S+ *=", start))


def is_ris(start: str) -> bool:
    return bool(re.search(r"(?m)^TY  - |\A\s*(?:TI|T1|AU)  - ", start))


def read_bibtex(path: Path, layout: Layout) -> Iterator[Work]:
    import bibtexparser
    from bibtexparser.middlewares import RemoveEnclosingMiddleware
    from bibtexparser.model import (
        DuplicateBlockKeyBlock,
        DuplicateFieldKeyBlock,
        Entry,
        ImplicitComment,
        ParsingFailedBlock,
    )

    with open_text(path, layout.encoding) as file:
        library = bibtexparser.parse_string(_SCOPUS_ENTRY.sub(_mended, file.read()))
    for block in library.blocks:
        where = f"{path}, line {(block.start_line or 0) + 1}"
        entry: Any = block
        if isinstance(block, DuplicateBlockKeyBlock | DuplicateFieldKeyBlock):  # Scopus repeats keys such as Wang2020
            entry = RemoveEnclosingMiddleware().transform_block(cast(Entry, block.ignore_error_block), library)
        elif isinstance(block, ParsingFailedBlock):
            raise InputError(f"{where}: this entry is not valid BibTeX. Look for a missing brace or comma.")
        elif isinstance(block, ImplicitComment) and block.start_line and _LOOSE_FIELDS.match(block.comment):
            raise InputError(f"{where}: a brace ends this entry before its last fields. Remove that brace.")
        if isinstance(entry, Entry):
            values = {field.key.lower(): str(field.value) for field in entry.fields}
            attributes = {"entry type": entry.entry_type.lower(), **_bibtex_attributes(values)}
            try:
                yield _bibtex_work(entry.key.strip(), defaultdict(str, values))._replace(attributes=attributes)
            except ValueError as error:
                raise InputError(f"{where}: {error}") from None


def _mended(entry: re.Match[str]) -> str:
    """Scopus escapes nothing in keys and values, but gives each a line of its own."""
    if not _FROM_SCOPUS.search(entry[0]):
        return entry[0]

    def field(found: re.Match[str]) -> str:
        is_balanced = found[2].count("{") == found[2].count("}")
        return found[0] if is_balanced else found[1] + re.sub(r"\\?[{}]", "", found[2]) + found[3]

    text = _SCOPUS_KEY.sub(lambda found: found[1] + re.sub(r'[,"]', "", found[2]) + found[3], entry[0])
    return _SCOPUS_FIELD.sub(field, text)


def _bibtex_work(key: str, entry: Mapping[str, str]) -> Work:
    from bibtexparser.middlewares.names import split_multiple_persons_names

    listed = " ".join(entry["author"].split())
    if _AFFILIATION_MARKS.search(listed):  # Scopus once wrote `Hale, E.a , Irwin, F.b`
        listed = re.sub(r"(?<=\.) ?, ", " and ", _AFFILIATION_MARKS.sub("", listed))
    names = list(map(_from_latex, split_multiple_persons_names(listed)))
    title, abstract = _from_latex(entry["title"]), _from_latex(entry["abstract"])
    if entry["unique-id"] or entry["cited-references"]:
        record = {tag: _unescaped(entry[name]) for name, tag in _WOS_TAGS.items()}
        cited = [line.strip().removesuffix(".") for line in _unescaped(entry["cited-references"]).splitlines()]
        return wos_work(record | {"TI": title, "AB": abstract, "AF": ";".join(names), "CR": "; ".join(cited)})
    doi, year = bare_doi(_unescaped(entry["doi"])), any_year(entry["year"] or entry["date"])
    paper = _scopus_id(entry["url"]) or doi or (titled_id(title, year) if title else key)
    listed = " ".join(_unescaped(entry["references"]).split())
    references, citations = ids_and_texts(split_citations(without_html(listed)))
    references += [cited.strip() for cited in entry["cites"].split(",") if cited.strip()]  # by key, as JabRef does
    aliases = [(key, paper)] if key and key != paper else []
    authors = [("", name) for name in names]
    return Work(
        paper, doi, title, year, abstract, authors, references, citations, aliases, entry["volume"], entry["pages"]
    )


def _bibtex_attributes(entry: Mapping[str, str]) -> dict[str, str]:
    """In links and paths, a backslash or a tilde is no LaTeX."""
    return {
        name: _unescaped(value) if name in ("url", "file", "eprint") else _from_latex(value)
        for name, value in entry.items()
        if name not in _BIBTEX_ROLES
    }


def _unescaped(value: str) -> str:
    return re.sub(r"\\(?=[_&%#$])|[{}]", "", value)


def _from_latex(value: str) -> str:
    if "\\" in value:
        value = _latex().latex_to_text(re.sub(r"(?<!\\)([%&])", r"\\\1", value))  # vendors leave these unescaped
    return " ".join(re.sub(r"[{}]", "", value).split())


@cache
def _latex() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()


def read_ris(path: Path, layout: Layout) -> Iterator[Work]:
    import rispy

    # A record at a time, since the parser keeps no line numbers, and drops a record that is not closed.
    lines: list[str] = []
    first = 0
    for number, line in text_lines(path, layout.encoding):
        line = line.lstrip("\ufeff").replace("\xa0", " ")
        is_type = line.startswith("TY  -")
        if is_type and lines:
            break
        if not lines and (is_type or line.startswith(("TI  -", "T1  -", "AU  -"))):
            first = number
            lines = [line] if is_type else ["TY  - GEN", line]  # Scopus gives the type only if it was asked for
        elif lines:
            lines.append(line)
        if line.startswith("ER  -") and lines:
            tags = {text[:2]: text[:2] for text in lines} | {"UK": "UK"}
            [record] = rispy.loads("\n".join(lines), mapping=tags, list_tags=list(tags), delimiter_tags_mapping={})
            work = _ris_work(defaultdict(list, record))
            if not work.id:
                raise InputError(f"{path}, line {first}: the record has no id, DOI or title. Fill one in or remove it.")
            yield work
            lines = []
    if lines:
        raise InputError(f"{path}, line {first}: this record has no closing ER. Export the batch again.")


def _ris_work(record: Mapping[str, list[str]]) -> Work:
    def value(*tags: str) -> str:
        return next((" ".join(record[tag]) for tag in tags if record[tag]), "")

    doi, title, year = bare_doi(value("DO").partition(" ")[0]), value("TI", "T1"), any_year(value("PY", "Y1", "DA"))
    paper = _scopus_id(value("UR")) or doi or value("AN") or (title and titled_id(title, year))
    # Scopus gives the references as a note of many lines.
    listed = list(record["CR"])
    for earlier, note in pairwise(["", *record["N1"]]):
        if found := re.search(r"(?:^|; )References: (.*)", note):
            listed.append(found[1])
        elif listed and earlier.endswith(";") and earlier.endswith(listed[-1]):
            listed.append(note)
    references, citations = ids_and_texts(split_citations(without_html("; ".join(listed))))
    authors = [("", name) for name in record["AU"] or record["A1"]]
    described = (paper, doi, title, year, value("AB", "N2"))
    # Scopus's notes hold the references, which are no attribute.
    kept = [tag for tag, values in record.items() if values and tag not in _RIS_ROLES and not (tag == "N1" and listed)]
    attributes = {_RIS_NAMES.get(tag, tag): _ris_cell(record[tag]) for tag in kept}
    return Work(*described, authors, references, citations, (), value("VL"), value("SP"), attributes=attributes)


def _ris_cell(values: str | list[str]) -> str:
    return values if isinstance(values, str) else "; ".join(values)


def _scopus_id(url: str) -> str:
    found = _SCOPUS_ID.search(url)
    return f"2-s2.0-{found[1]}" if found else ""

"""A bibliographic record, whatever form it came in, and the spellings of its ids, years and texts.

## Bibliographies

An author has *read* the papers that their papers cite, so a bibliography needs authors and references. Titles, years,
DOIs, abstracts and names go to the SQL tables `papers` and `authors`, and every other field becomes one of the
[Attributes].

- Records with the same id are merged. Their authors and references are united, and the latest title and year hold.
- A paper that is known only as a reference is kept, without a title.
- DOIs match in any letter case and with any prefix, and `papers.doi` is bare and in lower case. A reference by DOI
  finds the record with that DOI, whatever its id.
- OpenAlex ids lose their URL, as in `W2741809807`.
- An author without an id is known by name, in any letter case. Two sources that identify authors differently, such as
  OpenAlex and Web of Science, give separate authors.
- Vendors' placeholders would be false hubs, so they are left out. They are authors such as `[Anonymous]`, `et al.`,
  `A9999999999` and `A5317838346`, texts such as `[No title available]`, and the deleted work `W4285719527`.
- HTML entities become their characters, and tags such as `<i>` are removed.
- A paper with more than 50 authors counts for each author's reads, but makes no co-authors.

### Exports of vendors

A warning names each file that has authors but no references, since an export easily leaves them out.

- **Scopus:** CSV, BibTeX or RIS. A paper's id is its `EID`. Only the CSV has authors' ids, and recent BibTeX exports
  lack references.
- **Web of Science:** plain text, tab-delimited, Excel, BibTeX or CSV. Export with cited references. A paper's id is its
  DOI, or else `UT`. An early-access paper has the year of `EA`. A reference without a DOI is matched by first author,
  year, volume and page, or else kept under its text. Anonymous ones are left out.
- **OpenAlex:** the snapshot's JSON Lines or Parquet, API pages, or the CSV export. The copy of a work with the latest
  `updated_date`, or else the last one read, replaces the others. Works in `deleted_ids.csv` are left out. A CSV without
  `referenced_works` can only add metadata.
- **Semantic Scholar:** the API's JSON or the corpus's lines. Ask for the fields `authors` and `references`.
- **Crossref:** the API's JSON. Authors go by name.
- **Dimensions and Lens:** CSV, or Lens's JSON.
- **AMiner:** v12, v13 with its `NumberInt`, and v14, as an array or as lines.
- **OpenCitations:** the CSV of Meta, with that of the Index.
- **Zotero, Springer, IEEE and PubMed:** CSV, BibTeX, RIS or MEDLINE text (`.nbib`). They hold no references, so see
  [Without references], or add `--cites` or `--reads`. Edges may name a BibTeX entry by its key. Springer's CSV puts
  nothing between names, so they are cut where a capital follows a small letter.

AMiner's old text, Scopus's plain text, EndNote's tagged text and XML are not read. The refusal says what to export
instead.
"""

import html
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from citehop.featurestore.readers.citations import DOI_PREFIX, DOI_START

OPENALEX_URL = "https://openalex.org/"

_DOI = re.compile(rf"({DOI_PREFIX}*)({DOI_START}.+)", re.IGNORECASE)
_OPENALEX = re.compile(r"https?://(?:api\.)?openalex\.org/(?:works/|authors/)?([aw]\d+)", re.IGNORECASE)
_OPENCITATIONS = re.compile(rf"(?:\S+ )*?doi:({DOI_START}\S+)(?: \w+:\S+)*|(?:\S+ )*(omid:\w+/\d+)(?: \w+:\S+)*")
_YEAR = re.compile(r"(?<!\d)(1\d{3}|2[01]\d\d)(?!\d)|^(\d{4})[01]\d[0-3]\d$")
_ENTITY = re.compile(r"&(?:amp;)*(#?\w+;)")
_MARKUP = re.compile(r"</?(?:i|b|em|strong|su[bp]|inf|scp?|italic|bold)>|(</?(?:jats|mml):[^<>]*>)", re.IGNORECASE)


class Work(NamedTuple):
    """What is unknown is empty. A list is None where the export does not give that field at all."""

    id: str
    doi: str
    title: str
    year: int | None
    abstract: str
    authors: Sequence[tuple[str, str]] | None  # id and name; where one is empty, the other stands for it
    references: Sequence[str] | None  # by id
    citations: Sequence[str] = ()  # references in text
    aliases: Sequence[tuple[str, str]] = ()  # another name of a paper, and its id
    volume: str = ""
    pages: str = ""
    updated: str = ""  # when the vendor last changed the record, in ISO 8601
    corrects: bool = False  # whether the lists that it gives replace those of earlier copies, as OpenAlex means them to
    attributes: Mapping[str, Any] = {}  # its other fields, as the export names and gives them


def bare_doi(text: str) -> str:
    """The DOI without its prefix, in the case that it was written in. Empty if this is no DOI."""
    found = _DOI.fullmatch(text.strip())
    if not found:
        return ""
    prefix, doi = found.groups()
    is_url = "/" in prefix
    return unquote(doi) if is_url else doi


def short_id(text: str) -> str:
    """An id as users type it: a DOI or an OpenAlex id without its URL, or one of OpenCitations' several ids."""
    text = text.removeprefix(OPENALEX_URL)  # the usual case, without a pattern
    if "/" not in text:
        return text
    if " " in text and (found := _OPENCITATIONS.fullmatch(text)):
        return found[1] or found[2]
    found = _OPENALEX.fullmatch(text)
    return found[1].upper() if found else bare_doi(text) or text


def titled_id(title: str, year: int | None) -> str:
    """The id of a record that has none."""
    return f"{' '.join(title.lower().split())} ({year or 'n.d.'})"


def parse_year(text: str) -> int | None:
    """The year of a year or of a date in any spelling."""
    if found := _YEAR.search(re.sub(r"^([12])[,. '\xa0\u202f](\d{3}(?:[.,]0+)?)$", r"\1\2", text)):
        return int(found[1] or found[2])
    if text.lower() in ("", "0", "n.d.", "in press", "forthcoming", "unknown"):
        return None
    raise ValueError(f"the year {text[:40]!r} is not a year of four digits. Mend it, or leave it empty.")


def any_year(text: str) -> int | None:
    """The year in a field of a vendor's dump or a reference manager, which may also say `to appear`."""
    found = _YEAR.search(text)
    return int(found[1] or found[2]) if found else None


def without_html(text: str) -> str:
    """Entities as their characters, plain spaces, and no tags for italics and the like."""
    if "&" in text:
        text = without_entities(text)
    if "<" in text:
        text = _MARKUP.sub(lambda found: " " if found[1] else "", text).strip()
    return text.replace("\xa0", " ")


def without_entities(text: str) -> str:
    """Each entity as its character, even if it was escaped again, as in `&amp;eacute;`."""
    return _ENTITY.sub(lambda found: html.unescape(f"&{found[1]}"), text)

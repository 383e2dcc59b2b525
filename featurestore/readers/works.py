"""A bibliographic record, whatever form it came in, and the tables that it becomes."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.citations import DOI_PREFIX, DOI_START, parse_citations
from citehop.featurestore.readers.inputs import Batches
from citehop.schemas.errors import InputError
from citehop.schemas.tables import SOURCE_TABLES

OPENALEX_URL = "https://openalex.org/"

_DOI = re.compile(rf"({DOI_PREFIX}*)({DOI_START}.+)", re.IGNORECASE)
_OPENALEX = re.compile(r"https?://(?:api\.)?openalex\.org/(?:works/|authors/)?([aw]\d+)", re.IGNORECASE)
_OPENCITATIONS = re.compile(rf"(?:\S+ )*?doi:({DOI_START}\S+)(?: \w+:\S+)*|(?:\S+ )*(omid:\w+/\d+)(?: \w+:\S+)*")
_YEAR = re.compile(r"(?<!\d)(1\d{3}|2[01]\d\d)(?!\d)|^(\d{4})[01]\d[0-3]\d$")
_ENTITY = re.compile(r"&(?:amp;)*(#?\w+;)")
_MARKUP = re.compile(r"</?(?:i|b|em|strong|su[bp]|inf|scp?|italic|bold)>|(</?(?:jats|mml):[^<>]*>)", re.IGNORECASE)
# These would be false hubs. The ids are OpenAlex's unknown author, deleted author and deleted work.
_NOBODY = ["a9999999999", "a5317838346", "[anonymous]", "anonymous", "et al.", "others"]
_NOBODY += ["[no author name available]", "[no author id available]"]
_DELETED_WORK = "W4285719527"
_BATCH_WORKS = 20_000
_ENOUGH_TO_JUDGE = 20  # references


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


def bare_doi(text: str) -> str:
    """The DOI without its prefix, in the case that it was written in. Empty if this is no DOI."""
    found = _DOI.fullmatch(text.strip())
    return "" if not found else unquote(found[2]) if "/" in found[1] else found[2]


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
    """Entities as their characters, and no tags for italics and the like."""
    if "&" in text:
        text = _ENTITY.sub(lambda found: html.unescape(f"&{found[1]}"), text)
    if "<" in text:
        text = _MARKUP.sub(lambda found: " " if found[1] else "", text).strip()
    return text


def work_tables(works: Iterable[Work], origin: str) -> Batches:
    """The source tables of one input, which messages call `origin`."""
    remaining, seen = iter(works), 0
    left_out: Counter[str] = Counter()
    texts, fragments, example = 0, 0, ""
    while batch := list(islice(remaining, _BATCH_WORKS)):
        keys = pa.table({"paper": _short_ids([work.id for work in batch]), "record": seen + np.arange(len(batch))})
        seen += len(batch)
        yield from _described(batch, keys)
        yield from _authorships(batch, keys, left_out)

        by_id = _repeated(keys, [work.references or () for work in batch], _short_ids, "cited")
        is_deleted = pc.equal(by_id["cited"], _DELETED_WORK)
        left_out["references to OpenAlex's placeholder for deleted works"] += pc.sum(is_deleted).as_py() or 0
        by_id = by_id.filter(pc.and_not(pc.not_equal(by_id["cited"], ""), is_deleted))
        in_text = _repeated(keys, [work.citations for work in batch], _tidy_texts, "cited")
        citations = parse_citations(pc.unique(in_text["cited"]))
        citations = citations.filter(pc.or_(citations["title"].is_valid(), citations["doi"].is_valid()))
        is_work = pc.is_in(in_text["cited"], citations["text"].combine_chunks())
        unusable = in_text["cited"].filter(pc.invert(is_work))
        texts, fragments = texts + len(in_text), fragments + len(unusable)
        example = example or "; ".join(unusable[:3].to_pylist())
        yield "citations", citations
        yield "cites", pa.concat_tables([by_id, in_text.filter(is_work)]).rename_columns({"paper": "citing"})
        yield "aliases", _table("aliases", list(dict.fromkeys(alias for work in batch for alias in work.aliases)))
    if texts >= _ENOUGH_TO_JUDGE and fragments > 0.75 * texts:
        raise InputError(
            f"{origin}: the references are not understood. {fragments:,} of {texts:,} have neither a title nor a DOI, "
            f"such as {example[:120]!r}. Name their column with --references-column, or what parts them with "
            "--list-separator."
        )
    left_out["references with neither a title nor a DOI, such as a bare year"] = fragments
    yield "omissions", _table("omissions", list((+left_out).items()))


def _described(batch: list[Work], keys: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    papers, records = [], []
    for work, paper, record in zip(batch, *(column.to_pylist() for column in keys.columns), strict=True):
        doi = bare_doi(work.doi) or bare_doi(paper)
        abstract = without_html(work.abstract)
        papers.append((paper, _tidy(work.title) or None, work.year, doi.lower() or None, abstract or None, record))
        first_author = _tidy(work.authors[0][1]) if work.authors else ""
        volume, page = re.match(r"\d+", work.volume), re.search(r"\d+", work.pages)
        locator = f"{volume[0]}:{page[0]}" if volume and page else None
        given = (work.authors is not None, work.references is not None)
        records.append((paper, record, first_author or None, locator, work.updated or None, *given))
    yield "papers", _table("papers", papers)
    yield "records", _table("records", records)


def _authorships(batch: list[Work], keys: pa.Table, left_out: Counter[str]) -> Iterator[tuple[str, pa.Table]]:
    teams = [work.authors or () for work in batch]
    wrote = _repeated(keys, [[given for given, _ in team] for team in teams], _short_ids, "author")
    names = _tidy_texts([name for team in teams for _, name in team])
    authors = pc.if_else(pc.equal(wrote["author"], ""), names, wrote["author"])
    is_placeholder = pc.is_in(pc.utf8_lower(authors), pa.array(_NOBODY))
    left_out["placeholders for an unknown author"] += pc.sum(is_placeholder).as_py() or 0
    wrote = wrote.drop_columns("author").append_column("author", authors)
    wrote = wrote.append_column("name", pc.if_else(pc.equal(names, ""), None, names))
    wrote = wrote.filter(pc.and_not(pc.not_equal(authors, ""), is_placeholder))
    named = wrote.group_by("author", use_threads=False).aggregate([("name", "last")])
    yield "authors", named.rename_columns({"name_last": "name"})
    yield "wrote", wrote.drop_columns("name")


def _repeated(
    keys: pa.Table, lists: Sequence[Sequence[str]], convert: Callable[[list[str]], pa.Array], name: str
) -> pa.Table:
    """A row for each entry of each record's list."""
    rows = np.arange(len(lists)).repeat([len(entries) for entries in lists])
    return keys.take(rows).append_column(name, convert(list(chain.from_iterable(lists))))


def _short_ids(texts: list[str]) -> pa.Array:
    ids = pc.replace_substring(pc.utf8_trim_whitespace(pa.array(texts, pa.string())), OPENALEX_URL, "")
    is_long = pc.match_substring(ids, "/")
    short = [short_id(texts[row].strip()) for row in pc.indices_nonzero(is_long).to_pylist()]
    return pc.replace_with_mask(ids, is_long, pa.array(short, pa.string()))


def _tidy_texts(texts: list[str]) -> pa.Array:
    return pa.array(map(_tidy, texts), pa.string())


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(without_html(text).split()))


def _table(name: str, rows: Sequence[tuple[object, ...]]) -> pa.Table:
    schema = SOURCE_TABLES[name]
    return pa.table(list(zip(*rows, strict=True)), schema=schema) if rows else schema.empty_table()

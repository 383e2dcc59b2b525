"""The source tables that bibliographic records become, and a count of what is left out of them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.attributes import attribute_columns, by_field
from citehop.featurestore.readers.citations import parse_citations
from citehop.featurestore.readers.inputs import Batches
from citehop.featurestore.readers.works import OPENALEX_URL, Work, bare_doi, short_id, without_html
from citehop.schemas.errors import InputError
from citehop.schemas.tables import SOURCE_TABLES

# These would be false hubs. The ids are OpenAlex's unknown author, deleted author and deleted work.
_NOBODY = ["a9999999999", "a5317838346", "[anonymous]", "anonymous", "et al.", "others"]
_NOBODY += ["[no author name available]", "[no author id available]"]
_NO_TEXT = frozenset(("", "[No abstract available]", "[No title available]"))
_DELETED_WORK = "W4285719527"
_BATCH_WORKS = 20_000
_ENOUGH_TO_JUDGE = 20  # references
_FRAGMENTS = "references with neither a title nor a DOI, such as a bare year"
_NUMBER = re.compile(r"\d+")


class Piece(NamedTuple):
    """The tables of some consecutive records, which are numbered from 0."""

    tables: dict[str, pa.Table]
    left_out: Counter[str]
    fragments: list[str]  # the first few references that describe no work


def pieces_of(works: Iterable[Work]) -> Iterator[Piece]:
    remaining = iter(works)
    while batch := list(islice(remaining, _BATCH_WORKS)):
        yield piece_of(batch)


def source_tables(pieces: Iterable[Piece], origin: str) -> Batches:
    """The tables of one input, which messages call `origin`."""
    left_out: Counter[str] = Counter()
    fragments: list[str] = []
    waiting: list[dict[str, pa.Table]] = []
    records = written = references = 0
    for piece in pieces:
        waiting.append({name: _renumbered(table, records) for name, table in piece.tables.items()})
        records += len(piece.tables["papers"])
        references += len(piece.tables["cites"])
        left_out += piece.left_out
        fragments = fragments or piece.fragments
        if records - written >= _BATCH_WORKS:
            yield from _joined(waiting)
            waiting, written = [], records
    yield from _joined(waiting)
    if left_out[_FRAGMENTS] >= max(_ENOUGH_TO_JUDGE, 3 * references):
        raise InputError(
            f"{origin}: the references are not understood. {left_out[_FRAGMENTS]:,} of "
            f"{left_out[_FRAGMENTS] + references:,} have neither a title nor a DOI, such as {fragments}. "
            "Name their column with --references-column, or what parts them with --list-separator."
        )
    yield "omissions", _table("omissions", list(left_out.items()))


def _renumbered(table: pa.Table, first: int) -> pa.Table:
    if "record" not in table.column_names:
        return table
    return table.set_column(table.column_names.index("record"), "record", pc.add(table["record"], first))


def _joined(pieces: list[dict[str, pa.Table]]) -> Batches:
    for name in pieces[0] if pieces else ():
        yield name, pa.concat_tables([piece[name] for piece in pieces], promote_options="default")


def piece_of(batch: list[Work]) -> Piece:
    left_out: Counter[str] = Counter()
    keys = pa.table({"paper": _short_ids([work.id for work in batch]), "record": np.arange(len(batch))})
    tables = _described(batch, keys) | _authorships(batch, keys, left_out)
    tables["paper_attributes"] = _attributes(batch, keys)
    tables["aliases"] = _table("aliases", list(dict.fromkeys(alias for work in batch for alias in work.aliases)))

    by_id = _repeated(keys, [work.references or () for work in batch], _short_ids, "cited")
    is_deleted = pc.equal(by_id["cited"], _DELETED_WORK)
    left_out["references to OpenAlex's placeholder for deleted works"] = pc.sum(is_deleted).as_py() or 0
    by_id = by_id.filter(pc.and_not(pc.not_equal(by_id["cited"], ""), is_deleted))

    in_text = _repeated(keys, [work.citations for work in batch], _tidy_texts, "cited")
    citations = parse_citations(pc.unique(in_text["cited"]))
    tables["citations"] = citations.filter(pc.or_(citations["title"].is_valid(), citations["doi"].is_valid()))
    is_work = pc.is_in(in_text["cited"], tables["citations"]["text"].combine_chunks())
    fragments = in_text["cited"].filter(pc.invert(is_work))
    left_out[_FRAGMENTS] = len(fragments)
    tables["cites"] = pa.concat_tables([by_id, in_text.filter(is_work)]).rename_columns({"paper": "citing"})
    return Piece(tables, left_out, [text[:60] for text in fragments[:3].to_pylist()])


def _described(batch: list[Work], keys: pa.Table) -> dict[str, pa.Table]:
    papers, records = [], []
    for work, paper, record in zip(batch, *(column.to_pylist() for column in keys.columns), strict=True):
        doi = bare_doi(work.doi) or bare_doi(paper)
        title, abstract = (
            None if text in _NO_TEXT else text for text in (_tidy(work.title), without_html(work.abstract))
        )
        papers.append((paper, title, work.year, doi.lower() or None, abstract, record))
        names = [_tidy(name) or None for _, name in (work.authors or ())[:2]]
        first_author, second_author = (*names, None, None)[:2]
        volume, page = _NUMBER.match(work.volume), _NUMBER.search(work.pages)
        locator = f"{volume[0]}:{page[0]}" if volume and page else None
        replaces = (work.corrects and work.authors is not None, work.corrects and work.references is not None)
        cited_as = (first_author, second_author, volume[0] if volume else None, locator)
        records.append((paper, record, *cited_as, work.updated or None, *replaces))
    return {"papers": _table("papers", papers), "records": _table("records", records)}


def _attributes(batch: list[Work], keys: pa.Table) -> pa.Table:
    columns = attribute_columns("paper", by_field([work.attributes for work in batch]))
    return pa.table({"paper": keys["paper"], "record": keys["record"], **columns}) if columns else keys[:0]


def _authorships(batch: list[Work], keys: pa.Table, left_out: Counter[str]) -> dict[str, pa.Table]:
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
    return {"authors": named.rename_columns({"name_last": "name"}), "wrote": wrote.drop_columns("name")}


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

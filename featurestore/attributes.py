"""Attributes: the further columns of `papers` and `authors`, gathered from the sources and given their types.

## Attributes

An attribute is a further column of the SQL table `papers` or `authors`, such as a venue or a country. A table may have
1,000. The name is the column's own in snake case, so `Times Cited` becomes `times_cited`, and a second `note` becomes
`note_2`. A name ends before any `: `. A `Title` beside the column that gives the titles becomes `paper_title`, and the
usual tags of Web of Science and RIS get their long names.

Three attributes have the same name whatever the source. The columns that they come from stay too.

| attribute | type | from the first that is filled of |
|---|---|---|
| `venue` | text | venue, source title, OpenAlex's primary source, container title, journal, booktitle, conference |
| `keywords` | list of text | keywords, author keywords, index keywords, Keywords Plus |
| `institutions` | list of text | the authors' institutions or affiliations, addresses |

A column gets the first of these types that holds all its values, so a later batch can widen it.

| type | if every value is |
|---|---|
| list of text | A list, also as JSON, pandas or R write one |
| BOOLEAN | `true` or `false` |
| BIGINT | A whole number without a leading zero |
| DOUBLE | A number, with a decimal point or comma. `1,234` could be either, and stays text |
| DATE, TIMESTAMP | A date whose day and month can be told apart. Times are in UTC |
| text | Anything else |

- Columns named `keywords`, `tags`, `topics`, `categories`, `genres` or `subjects` are lists, cut at `;` or `|`, or else
  at commas. A cell such as `Business, Finance` stays whole if the file's other cells show that it is one term. In
  `--papers` and `--authors`, any column that holds the `--list-separator` is cut at that alone.
- A value such as `2101.10` stays text under a name that ends in `id`, `code` or `version`.
- Empty cells, `NaN`, `null`, `N/A`, `None`, `-` and spreadsheets' errors are NULL. So is `NA`, except among codes such
  as `EU`.
- Of a nested record its name is kept, or else each of its plain fields. Of a list of records, their names are kept.
- Left out are lists of records without names, OpenAlex's `related_works` and links to its API, Crossref's search
  `score`, and Scopus's numbered funding texts.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from citehop.featurestore.files import Files
from citehop.featurestore.readers.cells import parse_times
from citehop.featurestore.scratch import Connection
from citehop.schemas.manifest import Dataset, Source
from citehop.schemas.tables import LIST_PREFIX, TEXT_PREFIX, check_attribute_count

_ALWAYS_TEXT = ("venue",)
_IDENTIFIER = re.compile(r"(?:\w+_)?(?:id|code|arxiv|eprint|isbn|issn|version)")  # here 1.10 is not 1.1
_MAYBE_MISSING = pa.array(["NA", "None", "-"], pa.large_string())
# No leading zero and no plus sign, which mark a code or a telephone number.
_WHOLE = r"^(0|-?[1-9]\d*)(\.0+)?$"
_DECIMAL = r"^-?((0|[1-9]\d{0,14})(\.\d+)?|\.\d+|\d(\.\d+)?[eE][-+]\d+|inf)$"
_DECIMAL_COMMA = r"^-?(0|[1-9]\d{0,14})(,\d+)?$"
_THOUSANDS = r"^-?([1-9]\d{0,2},\d{3}|[^,]*)$"
_DATE = r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/. ]\w{1,3}[-/. ]\d{4}|[A-Za-z]{3} \d\d?, \d{4})([T ]\d\d?:\d\d.*)?$"
_DAY = 86_400


def with_attributes(
    db: Connection, files: Files, sources: list[Source], side: str, id_type: str, pieces: Iterable[pa.Table]
) -> Iterator[pa.Table]:
    """The `pieces` of `papers` or `authors`, with each attribute as the latest row that says anything gives it."""
    table = f"{side}_attributes"
    parts = [pq.ParquetFile(pa.BufferReader(files.read_bytes(f))) for s in sources for f in s.tables.get(table, ())]
    if not parts:
        yield from pieces
        return
    places = f"SELECT id, row_number() OVER (ORDER BY id::{id_type}) - 1 AS place FROM {side}_ids"
    starts = np.cumsum([0, *(part.metadata.num_rows for part in parts)])
    rows = db.sql(f"SELECT place, part, row_in_part FROM {side}_rows JOIN ({places}) ON id = {side}").fetchnumpy()
    # Most papers of a bibliography are mere references, so values are held only for those that have a row.
    described, owners = np.unique(rows["place"], return_inverse=True)
    positions = starts[rows["part"]] + rows["row_in_part"]
    columns = {}
    for name in _names(side, parts):
        values = _latest(_cells(parts, name), positions, owners, len(described))
        if values.null_count < len(values):
            columns[name] = values if pa.types.is_large_list(values.type) else _typed(name, values)
    del parts
    first = 0
    for piece in pieces:
        start, stop = described.searchsorted([first, first + len(piece)])
        held_at = np.full(len(piece), -1)
        held_at[described[start:stop] - first] = np.arange(start, stop)
        taken = pa.array(held_at, mask=held_at < 0)
        first += len(piece)
        for name, values in columns.items():
            piece = piece.append_column(name, _plain(values.take(taken)))
        yield piece


def hash_attributes(files: Files, dataset: Dataset) -> dict[str, str]:
    """A hash of each column but the ids, as `paper.venue`. It is of the stored bytes, so nothing is decoded."""
    hashes = {}
    for side in ("author", "paper"):
        with pa.OSFile(str(files.root / dataset.tables[f"{side}s"])) as file:
            layout = pq.read_metadata(file)
            for position, field in list(enumerate(layout.schema.to_arrow_schema()))[1:]:
                digest = xxhash.xxh3_64(str(field.type).encode())
                for group in range(layout.num_row_groups):
                    chunk = layout.row_group(group).column(position)
                    digest.update(file.read_at(chunk.total_compressed_size, chunk.data_page_offset))
                hashes[f"{side}.{field.name}"] = digest.hexdigest()
    return hashes


def _names(side: str, parts: list[pq.ParquetFile]) -> list[str]:
    """The usual ones, then the others by name, so that the order of the sources does not matter."""
    stored = {name for part in parts for name in part.schema_arrow.names}
    names = {name.partition(":")[2] for name in stored if name.startswith((TEXT_PREFIX, LIST_PREFIX))}
    check_attribute_count(side, len(names))
    usual = [name for name in ("venue", "keywords", "institutions") if name in names]
    return usual + sorted(names.difference(usual))


def _cells(parts: list[pq.ParquetFile], name: str) -> pa.Array:
    """An attribute's cells in all parts. If any part has lists, a text is a list of one."""
    as_text, as_list = TEXT_PREFIX + name, LIST_PREFIX + name
    stored = [set(part.schema_arrow.names) for part in parts]
    are_lists = any(as_list in names for names in stored)
    kind = pa.large_list(pa.large_string()) if are_lists else pa.large_string()
    chunks = []
    for part, names in zip(parts, stored, strict=True):
        cells = pa.nulls(part.metadata.num_rows, kind)
        for column in names & {as_text, as_list}:
            own = part.read([column], use_threads=False)[column].combine_chunks()
            if are_lists and column == as_text:
                own = without_missing(own.cast(pa.large_string()))
                own = pa.ListArray.from_arrays(np.arange(len(own) + 1, dtype=np.int32), own, mask=own.is_null())
            cells = pc.coalesce(own.cast(kind), cells)
        if are_lists:  # their entries mostly repeat, and as plain text would take most of a build's memory
            entries = cells.values.dictionary_encode()
            cells = pa.LargeListArray.from_arrays(cells.offsets, entries, mask=cells.is_null())
        chunks.append(cells)
    cells = pa.concat_arrays(chunks)
    return cells if are_lists else without_missing(cells)


def without_missing(texts: pa.Array) -> pa.Array:
    """`NA` is a missing value, except among codes of two capitals, where it is Namibia or North America."""
    is_missing = pc.is_in(texts, _MAYBE_MISSING)
    if not pc.any(is_missing).as_py():
        return texts
    others = pc.if_else(is_missing, None, texts)
    if _all_match(pc.unique(others).drop_null(), r"^[A-Z]{2,5}$") and pc.min(pc.binary_length(others)).as_py() == 2:
        return pc.if_else(pc.equal(texts, "NA"), texts, others)
    return others


def _latest(cells: pa.Array, positions: np.ndarray, owners: np.ndarray, count: int) -> pa.Array:
    """For each of `count` owners, the last filled one among its cells, which lie at `positions`."""
    is_filled = cells.is_valid().to_numpy(zero_copy_only=False)[positions]
    last = np.full(count, -1)
    np.maximum.at(last, owners[is_filled], positions[is_filled])
    return cells.take(pa.array(last, mask=last < 0))


def _typed(name: str, texts: pa.Array) -> pa.Array:
    """In the narrowest type that holds every value without loss. Text is held once for each spelling."""
    distinct = texts.dictionary_encode()
    spellings = distinct.dictionary
    for convert in _conversions(name):
        if (values := convert(spellings)) is not None:
            return values.take(distinct.indices)
    return distinct


def _conversions(name: str) -> list[Callable[[pa.Array], pa.Array | None]]:
    """Those to try on the attribute of this name, in order."""
    if name in _ALWAYS_TEXT:
        return []
    if _IDENTIFIER.fullmatch(name):
        return [_as_booleans, _as_integers, _as_dates]
    return [_as_booleans, _as_integers, _as_decimals, _as_dates]


def _all_match(texts: pa.Array, pattern: str) -> bool:
    """A column of text mostly shows it at once, so its start is tried first."""
    return all(pc.all(pc.match_substring_regex(some, pattern)).as_py() for some in (texts[:100], texts))


def _as_booleans(texts: pa.Array) -> pa.Array | None:
    return pc.equal(pc.utf8_lower(texts), "true") if _all_match(texts, r"(?i)^(true|false)$") else None


def _as_integers(texts: pa.Array) -> pa.Array | None:
    """pandas writes 12.0 once a column has held a missing value."""
    if _all_match(texts, _WHOLE):
        with suppress(pa.ArrowInvalid):  # too long for 64 bits
            return pc.replace_substring_regex(texts, r"\.0+$", "").cast(pa.int64())
    return None


def _as_decimals(texts: pa.Array) -> pa.Array | None:
    """A comma is a decimal mark unless every one of them could part thousands, as in 1,234. Then it stays text."""
    if _all_match(texts, _DECIMAL_COMMA) and not _all_match(texts, _THOUSANDS):
        texts = pc.replace_substring(texts, ",", ".")
    return texts.cast(pa.float64()) if _all_match(texts, _DECIMAL) else None


def _as_dates(texts: pa.Array) -> pa.Array | None:
    if not _all_match(texts, _DATE):
        return None
    try:  # the usual spelling, without trying every other
        seconds = texts.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy() / 1e6
    except pa.ArrowInvalid:
        seconds = parse_times(texts)
    if not np.isfinite(seconds).all():
        return None
    if not (seconds % _DAY).any():
        return pa.array((seconds // _DAY).astype(np.int32), pa.date32())
    return pa.array(np.round(seconds * 1e6).astype(np.int64), pa.timestamp("us"))


def _plain(values: pa.Array) -> pa.Array:
    """Some values of a column, in the type that is stored."""
    if pa.types.is_large_list(values.type):
        return pa.ListArray.from_arrays(values.offsets.cast(pa.int32()), _plain(values.values), mask=values.is_null())
    return values.dictionary_decode().cast(pa.string()) if pa.types.is_dictionary(values.type) else values

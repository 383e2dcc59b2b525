"""The fields of records that play no role in the graph, as columns of text or of lists of text under plain names.

Types are found when the dataset is built, since only then are all of a column's values known.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.delimited import plain_name
from citehop.featurestore.readers.fields import first_of
from citehop.featurestore.readers.lists import is_list, is_nested, split_cell, unpacked
from citehop.featurestore.readers.works import without_entities
from citehop.schemas.tables import LIST_PREFIX, SOURCE_TABLES, TEXT_PREFIX, check_attribute_count

Columns = dict[str, pa.Array]
"""By name, cells of text or of lists of text. An empty cell is null."""

# The attributes that have one name in every format, and the plain names of the fields that give them, best first.
_USUAL = {
    "venue": (
        "venue sourcetitle sourcetitleanthologytitle primarylocationsourcedisplayname hostvenuedisplayname hostvenue "
        "containertitle publicationvenue journal journalname journaltitle publicationtitle journalbook booktitle "
        "conference conferencename"
    ),
    "keywords": "keywords keyword authorkeywords keywordsdisplayname indexkeywords keywordsplus manualtags",
    "institutions": (
        "institutions institution authorshipsinstitutionsdisplayname authorsaffiliationsnameofresearchorganization "
        "researchorganizationsstandardized affiliations affiliation authoraffiliations authoraffiliation "
        "firstauthoraffiliation addresses"
    ),
}
_LISTS = re.compile(r"(?:\w+_)?(?:keywords(?:_plus)?|tags|topics|categories|genres|subjects)")
_BETWEEN_TERMS = r"[;|\n]"
_FEW_COMMAS = 0.25  # cells with commas alone, for each cell with a clearer mark, are taken for single terms
# Row numbers as pandas and R save them, and Scopus's funding texts, whose cells do not line up with the header.
_NO_ATTRIBUTE = re.compile(r"\W*|Unnamed: \d+|\.\.\.\d+|(?i:funding.?text.?\d+)")
_NAME_FIELDS = ("display_name", "name", "descriptor_name", "funder_display_name", "category", "raw")
_OF_AUTHORS = ("institutions", "affiliations", "affiliation", "org")
_MAX_NAME_LENGTH = 48
_MAX_SUBFIELDS = 16  # a record with more is keyed by data, as an abstract's index is
_SPREADSHEET_ERRORS = ("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
_BLANK = pa.array(["", "nan", "NaN", "NaT", "<NA>", "#N/A", "N/A", "n/a", "null", "NULL", "\\N", *_SPREADSHEET_ERRORS])
_NO_TERMS = pa.array(["NA", "None", "-"])
_PACKED = r'^(\[|\{|c\("|character\(0\)|NA$)'
_TEXTS = pa.list_(pa.string())
_ARROW_TYPES = {int: pa.int64(), bool: pa.bool_(), float: pa.float64()}  # Arrow is slow to infer them
_NO_TEXT = pa.scalar(None, pa.string())


def attribute_columns(
    side: str, fields: Mapping[str, Sequence[Any] | pa.Array], list_separator: str | None = None
) -> Columns:
    """The `fields` of some papers or authors, as the columns of a source table."""
    own = {"author", "paper", *SOURCE_TABLES[f"{side}s"].names} - {"record"}
    columns: Columns = {}
    for field, cells in fields.items():
        for name, column in _converted(field, cells):
            columns[_free_name(_snake_case(name), side, own, columns)] = column
    check_attribute_count(side, len(columns))
    columns |= {name: _split_terms(own, list_separator) for name, own in columns.items() if _LISTS.fullmatch(name)}
    usual = _usual(columns) if side == "paper" else {}
    columns = {name: _split_at(list_separator, column) for name, column in columns.items()}
    # The usual ones come first, and take the place of a field that has their very name.
    columns = usual | {name: column for name, column in columns.items() if name not in usual}
    return {
        (LIST_PREFIX if column.type == _TEXTS else TEXT_PREFIX) + name: column
        for name, column in columns.items()
        if column.null_count < len(column)
    }


def by_field(records: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Records as columns, with None where a record lacks the field."""
    fields = dict.fromkeys(chain.from_iterable(records))
    return {field: [record.get(field) for record in records] for field in fields}


def attribute_positions(header: Sequence[str]) -> dict[str, int]:
    """The position of each column that can be an attribute. A repeated name gets a number."""
    positions: dict[str, int] = {}
    uses: Counter[str] = Counter()
    for position, name in enumerate(header):
        if not _NO_ATTRIBUTE.fullmatch(name):
            plain = _snake_case(name)
            uses[plain] += 1
            positions[f"{plain} {uses[plain]}" if uses[plain] > 1 else name] = position
    return positions


def record_attributes(fields: Mapping[str, Any], authors: Any, left_out: Collection[str] = ()) -> dict[str, Any]:
    """A record's `fields` without nesting, and the usual attributes that lie deep inside them or in its `authors`."""
    flat = _flattened(fields, left_out)
    if institutions := _institutions_of(authors):
        flat["institutions"] = institutions
    # OpenAlex's journal is the source of the primary location, and Lens's the source itself.
    location = fields.get("primary_location")
    if isinstance(location, str):
        with suppress(ValueError):
            location = unpacked(location)
    source = (location if isinstance(location, dict) else fields).get("source")
    if isinstance(source, dict) and "venue" not in flat:
        flat["venue"] = first_of(source, ("display_name", "title"))
    return flat


def _flattened(fields: Mapping[str, Any], left_out: Collection[str] = ()) -> dict[str, Any]:
    """A nested record becomes its name, or else a field for each of its own. A list becomes its entries' names.

    This is done record by record, since holding a batch of nested ones costs more than parsing them does.
    """
    flat: dict[str, Any] = {}
    for field, value in fields.items():
        kind = type(value)
        if value is None or field in left_out:
            continue
        if kind is list:
            flat[field] = _names_in(value) if value else None
        elif kind is not dict:
            flat[field] = value
        elif name := _name_of(value):
            flat[field] = name
        else:
            for subfield, inner in zip(_subfields(field, tuple(value)), value.values(), strict=True):
                if subfield and inner is not None:
                    if type(inner) is list:
                        inner = _names_in(inner)
                    elif type(inner) is dict:
                        inner = _name_of(inner)
                    flat[subfield] = inner
    return flat


@lru_cache(maxsize=1024)
def _subfields(field: str, keys: tuple[Any, ...]) -> list[str | None]:
    """None for a key that is data, as the words of an abstract's index are, or years."""
    is_few = len(keys) <= _MAX_SUBFIELDS
    return [f"{field}.{key}" if is_few and re.fullmatch(r"\D+", str(key)) else None for key in keys]


def _institutions_of(authors: Any) -> list[str]:
    names: list[str] = []
    for author in authors if isinstance(authors, list) else ():
        if isinstance(author, dict) and (given := first_of(author, _OF_AUTHORS)):
            names += _names_in(given if isinstance(given, list) else [given])
    return list(dict.fromkeys(names))


@lru_cache(maxsize=4096)
def _snake_case(field: str) -> str:
    name = unicodedata.normalize("NFC", field).partition(": ")[0]  # what follows a colon explains the column
    if " " not in name:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    name = re.sub(r"[\W_]+", "_", name.lower()).strip("_") or "unnamed"
    if len(name) > _MAX_NAME_LENGTH:
        name = name[: _MAX_NAME_LENGTH + 1].rsplit("_", 1)[0]
    return f"_{name}" if name[0].isdecimal() else name


def _free_name(name: str, side: str, own: Collection[str], taken: Collection[str]) -> str:
    """`title` beside the column that gives the titles becomes `paper_title`, and a second `note` becomes `note_2`."""
    wanted = f"{side}_{name}" if name in own else name
    free, number = wanted, 1
    while free in taken:
        number += 1
        free = f"{wanted}_{number}"
    return free


def _converted(field: str, cells: Sequence[Any] | pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """The column of a field's Arrow array or flattened cells; or several, if it turns out to hold nested records."""
    if isinstance(cells, pa.Array):
        if pa.types.is_nested(cells.type) or not _has_text_form(cells.type):
            yield from _converted_nested(field, cells.to_pylist())
            return
    else:
        kinds = set(map(type, cells)) - {type(None)}
        if not kinds:
            yield field, pa.nulls(len(cells), pa.string())
            return
        if list in kinds:
            lists = cells if kinds == {list} else [_names_in(c if isinstance(c, list) else [c]) for c in cells]
            yield field, _cleaned_lists(pa.array(lists, _TEXTS))
            return
        if kinds in ({int}, {bool}, {float}):
            with suppress(OverflowError):  # too long for 64 bits
                yield field, pa.array(cells, _ARROW_TYPES[next(iter(kinds))], from_pandas=True).cast(pa.string())
                return
        cells = pa.array(cells if kinds <= {str} else map(_text_of, cells), pa.string())
    texts = cleaned_texts(cells.cast(pa.string()))
    if (nested := _unpacked(texts)) is not None:
        yield from _converted_nested(field, nested)
    else:
        yield field, texts


def _converted_nested(field: str, cells: list[Any]) -> Iterator[tuple[str, pa.Array]]:
    for name, flat in by_field([_flattened({field: cell}) for cell in cells]).items():
        yield from _converted(name, flat)


def _has_text_form(kind: pa.DataType) -> bool:
    return not (pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or isinstance(kind, pa.BaseExtensionType))


def _unpacked(texts: pa.Array) -> list[Any] | None:
    """The lists or records that the cells spell, as pandas, R and JSON save them; None unless all of them do."""
    first = next((cell.as_py() for cell in texts if cell.is_valid), "")  # which spares most columns the search
    if not re.match(_PACKED, first) or pc.match_substring_regex(texts, _PACKED).false_count:
        return None
    cells = [None if cell == "NA" else cell for cell in texts.to_pylist()]
    if not any(cells) or not all(is_nested(cell) or is_list(cell) for cell in filter(None, cells)):
        return None
    try:
        return [cell and (unpacked(cell) if is_nested(cell) else split_cell(cell, re.compile(","))) for cell in cells]
    except ValueError:  # a spreadsheet has cut a long cell short, so the column stays text
        return None


@lru_cache(maxsize=1024)
def _name_field(keys: tuple[Any, ...]) -> str | None:
    return next((field for field in _NAME_FIELDS if field in keys), None)


def _name_of(record: Mapping[str, Any]) -> str | None:
    name = None if record.keys().isdisjoint(_NAME_FIELDS) else first_of(record, _NAME_FIELDS)
    return name if isinstance(name, str) else None


def _text_of(cell: Any) -> str | None:
    if isinstance(cell, dict):
        return _name_of(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return None if cell is None or isinstance(cell, list | tuple) else str(cell)


def _names_in(entries: list[Any]) -> list[str]:
    try:  # the entries of a long list, such as of topics, nearly always have their names in one place
        first = entries[0]
        names = entries if type(first) is str else list(map(itemgetter(_name_field(tuple(first))), entries))
        if "".join(names) and all(names):  # only texts can be joined
            return names
    except (IndexError, KeyError, TypeError):
        pass
    return [text for entry in entries if (text := entry if isinstance(entry, str) else _text_of(entry))]


def cleaned_texts(texts: pa.Array) -> pa.Array:
    """Trimmed, with entities as their characters and one spelling of each accent; null where blank."""
    # Most columns need no mending, and one look at their bytes shows it sooner than a test of each cell.
    characters = bytes(texts.buffers()[2] or b"")
    if b"&" in characters or not characters.isascii():
        is_odd = pc.or_(pc.invert(pc.string_is_ascii(texts)), pc.match_substring(texts, "&")).fill_null(False)
        odd = texts.filter(is_odd).dictionary_encode()
        mended = pa.array(map(_mended, odd.dictionary.to_pylist()), pa.string())
        texts = pc.replace_with_mask(texts, is_odd, mended.take(odd.indices))
    texts = pc.utf8_trim_whitespace(texts)
    is_blank = pc.is_in(texts, _BLANK)
    return pc.if_else(is_blank, _NO_TEXT, texts) if is_blank.true_count else texts


def _mended(text: str) -> str:
    return unicodedata.normalize("NFC", without_entities(text).replace("\xa0", " "))


def _cleaned_lists(lists: pa.Array) -> pa.Array:
    """Without blank entries, and null where none is left."""
    entries = cleaned_texts(lists.flatten())
    is_filled = entries.is_valid()
    filled_before = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(is_filled.cast(pa.int32()))])
    starts = filled_before.take(lists.offsets)
    return pa.ListArray.from_arrays(starts, entries.filter(is_filled), mask=pc.equal(starts[1:], starts[:-1]))


def _split_at(separator: str | None, cells: pa.Array) -> pa.Array:
    """As lists, if any cell holds the user's separator."""
    if separator and cells.type != _TEXTS and pc.match_substring(cells, separator).true_count:
        return _cleaned_lists(pc.split_pattern(cells, separator))
    return cells


def _usual(columns: Columns) -> Columns:
    """Each record's venue, keywords and institutions, from the best of its fields that is filled."""
    by_plain_name = {plain_name(name): column for name, column in reversed(columns.items())}
    usual = {}
    for name, convert in (("venue", _first_entries), ("keywords", _split_terms), ("institutions", _split_addresses)):
        found = [by_plain_name[field] for field in _USUAL[name].split() if field in by_plain_name]
        if found:
            usual[name] = pc.coalesce(*(convert(_without_missing(column)) for column in found))
    return usual


def _without_missing(cells: pa.Array) -> pa.Array:
    """Words for a missing value that `_BLANK` leaves, since in other columns `NA` may be Namibia or North America."""
    return cells if cells.type == _TEXTS else pc.if_else(pc.is_in(cells, _NO_TERMS), None, cells)


def _first_entries(cells: pa.Array) -> pa.Array:
    """Crossref puts the journal in a list."""
    return pc.list_element(cells, 0) if cells.type == _TEXTS else cells


def _split_terms(cells: pa.Array, separator: str | None = None) -> pa.Array:
    """Commas part the terms of a cell that has nothing else to part them, unless the column shows that they do not."""
    cells = _split_at(separator, _without_missing(cells))
    if cells.type == _TEXTS:
        return cells
    lists = _cleaned_lists(pc.split_pattern_regex(cells, _BETWEEN_TERMS))
    is_parted = pc.match_substring_regex(cells, _BETWEEN_TERMS)
    has_commas = pc.and_not(pc.match_substring(cells, ","), is_parted)
    if has_commas.true_count <= _FEW_COMMAS * is_parted.true_count:
        return lists
    # `Business, Finance` is one term if another cell lists it beside others.
    is_one_term = pc.is_in(cells, lists.filter(is_parted).flatten())
    return pc.if_else(pc.and_not(has_commas, is_one_term), _cleaned_lists(pc.split_pattern(cells, ",")), lists)


def _split_addresses(cells: pa.Array) -> pa.Array:
    if cells.type == _TEXTS:
        return cells
    # Web of Science puts the authors before an address in brackets, and IEEE marks the corresponding one with |c|.
    bare = pc.replace_substring_regex(cells, r"\[[^\]]*\]|\|c\|", "")
    lists = _cleaned_lists(pc.split_pattern_regex(bare, _BETWEEN_TERMS)).to_pylist()
    return pa.array([names and list(dict.fromkeys(names)) for names in lists], _TEXTS)

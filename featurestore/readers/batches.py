"""Reading a later table with the column options of the earlier ones.

Without them, tomorrow's file would be guessed anew, and could add its edges the wrong way round.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from citehop.featurestore.files import hash_file
from citehop.featurestore.readers.columns import is_unnamed, named_column
from citehop.featurestore.readers.edges import NO_COLUMN, PAIR_ENDS
from citehop.featurestore.readers.tables import Tabular, open_table, source_name
from citehop.schemas.deferred import DataFrame
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Source
from citehop.schemas.progress import log
from citehop.schemas.tables import Layout


class Batch(NamedTuple):
    """How to read a table, and what its source keeps for the next one."""

    layout: Layout
    header: list[str]  # empty if no option said how to read it
    column_options: dict[str, str]


def as_before(
    source: Tabular, layout: Layout, earlier: Sequence[Source], ends: Sequence[str], others: Sequence[str]
) -> Batch:
    """`earlier` are the sources of its kind. `ends` are the roles that hold ids, and `others` the rest."""
    if _with_headers(earlier):
        # A file that is given again is read as it was, whatever the files after it needed.
        earlier = _same_file(source, earlier) or earlier
    for old in _with_headers(earlier):
        if is_unnamed(old.header):
            _refuse_to_guess(source, layout, old, ends)
        else:
            layout = _with_options(old, old.column_options, source, layout, fits=old.header.__eq__)
    layout = _with_ends(source, layout, earlier, ends)
    options = {role: column for role, column in layout.columns.items() if role in (*ends, *others)}
    return Batch(layout, _header(source, layout) if options or layout.header else [], options)


def as_the_reads(pairs: Tabular, layout: Layout, held: Sequence[Source]) -> Layout:
    """A table of pairs takes its ids from the columns that the user has named for the reads, if it has them."""
    return _with_ends(pairs, layout, [old for old in held if old.kind == "reads"], PAIR_ENDS)


def _with_headers(earlier: Sequence[Source]) -> list[Source]:
    """The latest source of each header that options have explained, latest first."""
    latest: dict[tuple[str, ...], Source] = {}
    for old in reversed(earlier):
        latest.setdefault(tuple(old.header), old)
    return [old for old in latest.values() if old.header]


def _same_file(source: Tabular, earlier: Sequence[Source]) -> list[Source]:
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return []
    own = hash_file(Path(source))
    return [old for old in earlier if old.file_hash == own]


def _with_ends(source: Tabular, layout: Layout, earlier: Sequence[Source], ends: Sequence[str]) -> Layout:
    """Under another header only the ids keep their columns, and not where a column has the role's own name."""
    for old in _with_headers(earlier):
        named = _named_ends(old, ends)

        def fits(header: list[str], named: Mapping[str, str] = named) -> bool:
            return all(column in header and role not in header for role, column in named.items())

        if named.keys() - layout.columns.keys():
            layout = _with_options(old, named, source, layout, fits=fits)
    return layout


def _named_ends(old: Source, ends: Sequence[str]) -> dict[str, str]:
    """By role, the name of each column of ids that an option chose."""
    named = {}
    for role in ends if not is_unnamed(old.header) else ():
        with suppress(KeyError, InputError):  # there was no such option, or it was meant for another file
            named[role] = old.header[named_column("", old.header, len(old.header), role, old.column_options[role])]
    return named


def _with_options(
    old: Source, options: Mapping[str, str], source: Tabular, layout: Layout, *, fits: Callable[[list[str]], bool]
) -> Layout:
    """`layout` with these options of `old`, if the table's header `fits`. The options that are given now come first."""
    taken = set(layout.columns.values()) - {NO_COLUMN}
    kept = {role: column for role, column in options.items() if column not in taken}
    merged = layout.model_copy(update={"columns": kept | layout.columns})
    if layout.header is None and not fits(_header(source, merged)):
        merged = merged.model_copy(update={"header": True})  # unusual names look like data
    if merged == layout or not fits(_header(source, merged)):
        return layout
    name, earlier_name = Path(source_name(source)).name, Path(old.origin).name or "an earlier table"
    log.info("%s: its columns are read as those of %s were.", name, earlier_name)
    return merged


def _refuse_to_guess(source: Tabular, layout: Layout, old: Source, ends: Sequence[str]) -> None:
    """Without a header, nothing shows whether two tables have their columns in the same order."""
    usual = {role: str(number) for number, role in enumerate(ends, 1)}
    unusual = {role: column for role, column in old.column_options.items() if column != usual.get(role, column)}
    if unusual and layout.columns.keys().isdisjoint(ends) and _header(source, layout) == old.header:
        options = " and ".join(f"the column {column} as the {role}" for role, column in unusual.items())
        raise InputError(
            f"{source_name(source)} has no header, and {old.origin or 'an earlier table'} was read with {options}. "
            f"Name the columns of this one too, with --{ends[0]}-column."
        )


def _header(source: Tabular, layout: Layout) -> list[str]:
    """The names of its columns, or else their numbers. What cannot be opened is left for its reader to refuse."""
    without_rows = source[:0] if isinstance(source, DataFrame) else source
    with suppress(InputError):
        header, width, _, _ = open_table(without_rows, layout, announce=False)
        return header or [str(number + 1) for number in range(width)]
    return []

"""Sources: the inputs that a store holds, and what a new input does to them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from citehop.featurestore.files import Files
from citehop.featurestore.readers.inputs import BIBLIOGRAPHY, BY_ROW, IN_FOLDER, Input
from citehop.featurestore.timeaxis import are_dates
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import InputError
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Source
from citehop.schemas.progress import log, progress
from citehop.schemas.tables import SOURCE_TABLES


def merge_sources(
    files: Files, held: Sequence[Source], inputs: Sequence[Input], *, replace: bool, supersede: bool = False
) -> list[Source]:
    """The sources after `inputs` join them, oldest first. Only inputs that the store does not hold yet are read.

    `replace` drops all that is held. `supersede` drops its edges if the inputs bring reads, and its content and
    metadata too unless those reads were held before.
    """
    known = {_identity(source): source for source in held}
    named: dict[tuple[str, str], Source] = {}
    for given in progress(inputs, "read", unit=" files"):
        same = known.get((given.kind, given.digest or ""))
        if same and all(map(files.are_intact, same.tables.values())):
            source = same.model_copy(update={"origin": given.origin})
        else:
            source = _keep(files, given)
        named.setdefault(_identity(source), source)
    if replace:
        return list(named.values())
    by_origin = {source.origin: source for source in named.values() if source.origin}
    sole_kinds = {_family(given.kind) for given in inputs if given.sole}
    has_folder = any(given.kind.startswith(IN_FOLDER) for given in inputs)
    has_reads, is_another = any(map(_makes_reads, named.values())), is_another_graph(held, named.values())

    def is_superseded(old: Source) -> bool:
        if supersede and has_reads and (old.tables.keys() & set(RELATIONS) or is_another):
            return True
        if old.origin in by_origin:
            return not _is_another_batch(files, old, by_origin[old.origin])
        return _family(old.kind) in sole_kinds or (has_folder and old.kind.startswith(IN_FOLDER))

    others = [old for old in held if _identity(old) not in named]
    staying = {_identity(old): old for old in others if not is_superseded(old)}
    _refuse_mixed_numbering(held, list(named.values()), list(staying.values()))
    _note("Replaced what was read from", [old for old in others if _identity(old) not in staying])
    if any(named[new].tables.keys() & set(RELATIONS) for new in named.keys() - known.keys()):
        _note("Adding to (--replace starts afresh) what was read from", list(staying.values()))
    current = staying | named
    return [current[identity] for identity in known | named if identity in current]


def is_another_graph(held: Sequence[Source], new: Iterable[Source]) -> bool:
    """Whether none of the `new` sources of reads is one that is held, or an edit of one."""
    return not any(_is_held(source, held) for source in new if _makes_reads(source))


def _makes_reads(source: Source) -> bool:
    return bool(source.tables.keys() & {"reads", "wrote"})


def _identity(source: Source) -> tuple[str, str]:
    return source.kind, source.digest


def _is_held(source: Source, held: Sequence[Source]) -> bool:
    return any(old.origin == source.origin != "" or _identity(old) == _identity(source) for old in held)


def _family(kind: str) -> str:
    return kind.removeprefix(IN_FOLDER).replace(BY_ROW, "content")


def _keep(files: Files, given: Input) -> Source:
    tables: dict[str, list[str]] = {}
    dated = False
    for name, batch in progress(given.read(), f"read {given.kind}", unit=" batches"):
        dated |= are_dates(batch)
        schema = SOURCE_TABLES[name]
        columns = [batch[f.name] if f.name in batch.column_names else pa.nulls(len(batch), f.type) for f in schema]
        if len(batch):
            tables.setdefault(name, []).append(files.write_table(f"sources/{name}", pa.table(columns, schema=schema)))
    if not tables:
        log.info("%s holds no rows.", given.origin or "The table")
    digest = given.digest or fingerprint(tables)
    return Source(
        origin=given.origin, kind=given.kind, digest=digest, tables=tables, columns=dict(given.columns), dated=dated
    )


def _is_another_batch(files: Files, old: Source, new: Source) -> bool:
    """Vendors give every download the same name, so a file of mostly other papers is no edit of the earlier one."""
    has_other_ids = old.columns and new.columns and old.columns.get("paper") != new.columns.get("paper")
    if has_other_ids or not old.kind == new.kind == BIBLIOGRAPHY:
        return False

    def papers(source: Source) -> set[str]:
        parts = (files.read_table(name, ["paper"]) for name in source.tables.get("papers", ()) if files.is_intact(name))
        return {paper.lower() for part in parts for paper in part["paper"].to_pylist()}

    before, now = papers(old), papers(new)
    return 2 * len(before & now) <= min(len(before), len(now)) and bool(before)


def _refuse_mixed_numbering(held: Sequence[Source], named: Sequence[Source], staying: Sequence[Source]) -> None:
    """A folder's ids are positions within it, so it cannot join data that came before it."""
    for new in named:
        if new.kind == f"{IN_FOLDER}reads" and staying and not _is_held(new, held):
            raise InputError(
                f"The store holds other data ({staying[0].origin or 'a table'}), and the ids in "
                f"{Path(new.origin).parent} would be mixed up with it. Name another --store, or give --replace."
            )


def _note(what: str, sources: Sequence[Source]) -> None:
    if origins := [source.origin or "a table" for source in sources]:
        log.info("%s %s%s.", what, ", ".join(origins[:4]), f" and {len(origins) - 4:,} more" if origins[4:] else "")

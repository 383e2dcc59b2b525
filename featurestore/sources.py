"""Sources: the inputs that a store holds, and what a new input does to them.

## Ingesting again

The store keeps what it read, so the originals may go. Features that depend on what changed become stale. Whatever is
replaced can be brought back: see [Undoing a change].

| you ingest | the store |
|---|---|
| a new file | adds it |
| an unchanged file, also moved or renamed | does nothing |
| an edited file, or the same file in another role or with other options | replaces what it read from that path |
| another batch under an earlier file's name | adds it |
| vectors by row | replaces all earlier vectors. A table with ids replaces those of its papers |
| another folder of numbered ids | replaces the earlier folder, and refuses if it holds other data too |
| anything with `--replace` | drops all earlier data |
| reads or a bibliography through `run` or `topn` | drops the edges of earlier inputs |

With `run` and `topn`, content and attributes stay only if the reads come from a file that the store already holds.
After an upgrade that changes the readers, an unchanged file is read again in place of its earlier reading.

An edge list or a table of attributes that has the header of an earlier one is read with the same `--ROLE-column`
options, unless you give others. Under another header, and in a table of pairs, the ids still come from the columns that
you named, if it has them. Edge lists with no header need their options each time, if their order is unusual.

A source is named after its file, with `@` and a hash where several share that name. The SQL table `sources` lists them.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from citehop.featurestore.files import Files, hash_file
from citehop.featurestore.readers.inputs import BY_ROW, IN_FOLDER, Input
from citehop.featurestore.reissues import edited_by
from citehop.featurestore.timeaxis import are_dates
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import ConfigError, InputError, NotFoundError
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import READER_VERSION, Source
from citehop.schemas.progress import first_few, log, progress
from citehop.schemas.tables import LIST_PREFIX, SOURCE_TABLES, TEXT_PREFIX

Identity = tuple[str, str]
"""What a source was read as, and a hash of what was read. Moving or renaming its file changes neither."""


def merge_sources(
    files: Files, held: Sequence[Source], inputs: Sequence[Input], *, replace: bool, supersede: bool = False
) -> list[Source]:
    """The sources after `inputs` join those that are `held`, oldest first.

    `replace` drops all that is held. `supersede` makes the graph exactly that of the inputs.
    """
    given = _read_inputs(files, held, inputs)
    if replace:
        return list(given.values())

    others = [old for old in held if _identity(old) not in given]
    leaving = _edited(files, held, given) | _displaced(others, inputs)
    if supersede:
        leaving |= _superseded(held, list(given.values()))
    staying = [old for old in others if _identity(old) not in leaving]
    replaced = [old for old in others if _identity(old) in leaving]
    _refuse_mixed_numbering(held, given.values(), staying)

    held_before = set(map(_identity, held))
    added = [source for identity, source in given.items() if identity not in held_before]
    _note("Replaced (`citehop restore` undoes this) what was read from", replaced)
    if any(map(_has_edges, added)):
        _note("Adding to (--replace starts afresh) what was read from", staying)
    read_before = [old for old in staying if old.reader_version != READER_VERSION and old.origin]
    _note("For today's readers, ingest again what an earlier citehop read from", read_before)

    # Later sources have the last word on titles and vectors, so one that is given again keeps its place.
    current = {_identity(source): source for source in (*staying, *given.values())}
    return [current[_identity(old)] for old in held if _identity(old) in current] + added


def is_another_graph(held: Sequence[Source], new: Iterable[Source]) -> bool:
    """Whether none of the `new` sources of reads is one that is held, or comes from the same path as one."""
    return not any(_is_held(source, held) for source in new if _makes_reads(source))


def source_names(sources: Sequence[Source]) -> list[str]:
    """What users call each source: its file's name, followed by a hash where several share that name."""
    names = [Path(source.origin).name or "table" for source in sources]
    uses = Counter(names)
    return [
        name if uses[name] == 1 else f"{name}@{fingerprint(_identity(source))[:8]}"
        for name, source in zip(names, sources, strict=True)
    ]


def find_sources(sources: Sequence[Source], name: str) -> list[Source]:
    """The one source that has this name or path, or all those that were read from this folder."""
    by_name = dict(zip(source_names(sources), sources, strict=True))
    if name in by_name:
        return [by_name[name]]
    path = Path(name).expanduser().resolve()
    of_file = [own for own, source in by_name.items() if source.origin == str(path)]
    fitting = of_file or [own for own in by_name if own.rpartition("@")[0] == name]
    if len(fitting) > 1:
        raise ConfigError(
            f"{name} stands for {len(fitting):,} sources, of which the latest is {fitting[-1]}. "
            'Name one; `citehop sql "FROM sources"` lists them.'
        )
    if fitting:
        return [by_name[fitting[0]]]
    in_folder = [source for source in sources if name and path in Path(source.origin).parents]
    if not in_folder:
        raise NotFoundError("source", name, by_name, '`citehop sql "FROM sources"` lists them.')
    return in_folder


def _read_inputs(files: Files, held: Sequence[Source], inputs: Sequence[Input]) -> dict[Identity, Source]:
    """Each input as a source. One that today's readers have read before is not read again."""
    known = {_identity(source): source for source in held if source.reader_version == READER_VERSION}
    given: dict[Identity, Source] = {}
    for one in progress(inputs, "read", unit="files"):
        same = known.get((one.kind, one.digest or ""))
        if same and all(map(files.are_intact, same.tables.values())):
            source = same.model_copy(update={"origin": one.origin})
        else:
            source = _read(files, one)
        given.setdefault(_identity(source), source)
    return given


def _read(files: Files, given: Input) -> Source:
    tables: dict[str, list[str]] = {}
    rows: Counter[str] = Counter()
    dated = False
    for name, batch in progress(given.read(), f"read {given.kind}", unit="batches"):
        dated |= are_dates(batch)
        attributes = [field for field in batch.schema if field.name.startswith((TEXT_PREFIX, LIST_PREFIX))]
        schema = pa.schema([*SOURCE_TABLES[name], *attributes])
        columns = [batch[f.name] if f.name in batch.column_names else pa.nulls(len(batch), f.type) for f in schema]
        if len(batch):
            tables.setdefault(name, []).append(files.write_table(f"sources/{name}", pa.table(columns, schema=schema)))
            rows[name] += len(batch)
    if not tables:
        log.info("%s holds no rows.", given.origin or "The table")
    return Source(
        origin=given.origin,
        kind=given.kind,
        digest=given.digest or fingerprint(tables),
        tables=tables,
        columns=dict(given.columns),
        header=list(given.header),
        column_options=dict(given.column_options),
        dated=dated,
        file_hash=hash_file(Path(given.origin)) if given.origin else "",
        rows=rows["papers"] or rows.total(),
        reader_version=READER_VERSION,
    )


def _edited(files: Files, held: Sequence[Source], given: dict[Identity, Source]) -> set[Identity]:
    """The sources whose files have been edited since, or are now read in another way."""
    by_origin: dict[str, list[Source]] = {}
    for old in held:
        by_origin.setdefault(old.origin, []).append(old)
    edited: set[Identity] = set()
    for identity, new in given.items():
        earlier = by_origin.get(new.origin, []) if new.origin else []
        if identity in map(_identity, earlier):  # the same file again says nothing of its path's other batches
            earlier = [old for old in earlier if old.kind != new.kind]
        candidates = [old for old in earlier if _identity(old) not in given]
        replaced = edited_by(files, new, candidates, in_series=len(earlier) > 1)
        edited.update(map(_identity, replaced))
        if candidates and not replaced:
            log.info("%s is taken for another batch under the same name (`drop source` removes one).", new.origin)
    return edited


def _displaced(others: Sequence[Source], inputs: Sequence[Input]) -> set[Identity]:
    """The sources of a kind that a store holds only one of: vectors by row, events, or a folder of numbered ids."""
    sole_kinds = {_family(given.kind) for given in inputs if given.sole}
    has_folder = any(given.kind.startswith(IN_FOLDER) for given in inputs)
    return {
        _identity(old)
        for old in others
        if _family(old.kind) in sole_kinds or (has_folder and old.kind.startswith(IN_FOLDER))
    }


def _superseded(held: Sequence[Source], given: Sequence[Source]) -> set[Identity]:
    """The sources that give way to a whole graph. Content and metadata stay if they belong to the same graph."""
    if not any(map(_makes_reads, given)):
        return set()
    if is_another_graph(held, given):
        return set(map(_identity, held))
    return {_identity(old) for old in held if _has_edges(old)}


def _refuse_mixed_numbering(held: Sequence[Source], given: Iterable[Source], staying: Sequence[Source]) -> None:
    """A folder's ids are positions within it, so it cannot join data that came before it."""
    for new in given:
        if new.kind == f"{IN_FOLDER}reads" and staying and not _is_held(new, held):
            raise InputError(
                f"The store holds other data ({staying[0].origin or 'a table'}), and the ids in "
                f"{Path(new.origin).parent} would be mixed up with it. Name another --store, or give --replace."
            )


def _identity(source: Source) -> Identity:
    return source.kind, source.digest


def _is_held(source: Source, held: Sequence[Source]) -> bool:
    return any(old.origin == source.origin != "" or _identity(old) == _identity(source) for old in held)


def _has_edges(source: Source) -> bool:
    return any(relation in source.tables for relation in RELATIONS)


def _makes_reads(source: Source) -> bool:
    return "reads" in source.tables or "wrote" in source.tables


def _family(kind: str) -> str:
    return kind.removeprefix(IN_FOLDER).replace(BY_ROW, "content")


def _note(what: str, sources: Sequence[Source]) -> None:
    if origins := list(dict.fromkeys(source.origin or "a table" for source in sources)):
        log.info("%s %s.", what, first_few(origins, 4))

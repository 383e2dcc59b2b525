"""The edges of a declared relation, from an edge list or from an attribute: a row for each id and node."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.attributes import cleaned_texts
from citehop.featurestore.readers.cells import checked_cells, holds_dates
from citehop.featurestore.readers.columns import USUAL_NAMES, describe_roles, is_filler
from citehop.featurestore.readers.delimited import TextRows, plain_name
from citehop.featurestore.readers.tables import open_table, source_name
from citehop.schemas.errors import InputError
from citehop.schemas.progress import log
from citehop.schemas.relations import RelationSettings, Role
from citehop.schemas.tables import DATES, Layout


def read_relation(symbol: str, settings: RelationSettings) -> pa.Table:
    """The edge list's columns `id` and `node` as text, and `weight` and `time` if it has them."""
    name, usual = source_name(settings.file), _usual_names(settings)
    layout = Layout.of(settings.header, settings.separator, settings.encoding, {**settings.columns})  # type: ignore[dict-item]
    header, _, chunks, unit = open_table(settings.file, layout, [own for names in usual.values() for own in names])
    positions: dict[Role, int] = {}
    pieces, is_dated = [], False
    for rows in chunks:
        if not positions:
            positions = _assign_roles(f"Relation {symbol}: {name}", header, rows, settings)
            log.info("Relation %s: %s.", symbol, describe_roles(positions, header))
        place = f"{name}, {unit}"
        cells = {role: rows.columns[at] for role, at in positions.items()}
        columns = {"id": checked_cells(settings.described, cells["from"], rows.lines, place), "node": cells["to"]}
        for role in ("weight", "time"):
            if role in cells:
                columns[role] = checked_cells(role, cells[role], rows.lines, place)
        is_dated |= "time" in cells and holds_dates(cells["time"])
        pieces.append(one_node_a_row(symbol, pa.table(columns), settings.list_separator))
    if not sum(map(len, pieces)):
        raise InputError(f"Relation {symbol}: {name} holds no edges.")
    return pa.concat_tables(pieces).replace_schema_metadata(DATES if is_dated else None)


def one_node_a_row(symbol: str, rows: pa.Table, list_separator: str | None) -> pa.Table:
    """A row for each entry of the column `node`, which may hold lists. Entries become text, and blank ones go."""

    def spread(rows: pa.Table, lists: pa.Array) -> tuple[pa.Table, pa.Array]:
        return rows.take(pc.list_parent_indices(lists)), pc.list_flatten(lists)

    rows, nodes = rows.drop_columns("node"), rows["node"].combine_chunks()
    if pa.types.is_list(nodes.type) or pa.types.is_large_list(nodes.type):
        rows, nodes = spread(rows, nodes)
    try:
        nodes = nodes.cast(pa.string())
    except pa.ArrowException:
        raise InputError(f"Relation {symbol}: its nodes are of type {nodes.type}, not numbers or text.") from None
    if list_separator:
        rows, nodes = spread(rows, pc.split_pattern(nodes, list_separator))
    nodes = cleaned_texts(nodes)
    return rows.append_column("node", nodes).filter(nodes.is_valid())


def _usual_names(settings: RelationSettings) -> dict[Role, Sequence[str]]:
    kind = plain_name(settings.kind)
    return {
        "to": [kind, f"{kind}s", f"{kind}id", f"{kind}name", "target", "dst", "to"],
        "from": [*USUAL_NAMES[settings.described], "id", "source", "src", "from"],
        "weight": ["weight", "count", "score", "relevance"],
        "time": [*USUAL_NAMES["time"], "year", "since"],
    }


def _assign_roles(where: str, header: list[str] | None, rows: TextRows, settings: RelationSettings) -> dict[Role, int]:
    """Columns are found as the user names them, then by their usual names, and the two ends then by their order."""
    names, width = [plain_name(name) for name in header or ()], len(rows.columns)
    have = ", ".join(header) if header else f"numbered 1 to {width}"
    positions: dict[Role, int] = {}
    for role, chosen in settings.columns.items():
        if plain_name(str(chosen)) in names:
            positions[role] = names.index(plain_name(str(chosen)))
        elif str(chosen).isdecimal() and 1 <= int(chosen) <= width:
            positions[role] = int(chosen) - 1
        else:
            raise InputError(f"{where} has no column {chosen!r}. Its columns are {have}.")
    if len(set(positions.values())) < len(positions):
        raise InputError(f"{where}: `columns` names one column twice.")
    for role, usual in _usual_names(settings).items():
        free = [names.index(name) for name in usual if name in names and names.index(name) not in positions.values()]
        if free:
            positions.setdefault(role, free[0])

    ends: tuple[Role, ...] = ("from", "to")
    missing = [role for role in ends if role not in positions]
    spare = [at for at in range(width) if at not in positions.values() and not is_filler(rows, names, at)]
    # An unnamed column could be a time, and leaving that out would show the future.
    if len(spare) != len(missing) and (missing or not header):
        raise InputError(
            f"{where}: nothing tells which column is the {settings.described} and which the {settings.kind}, or what "
            f"the others are. They are {have}. Say so as in `columns = {{ from = 1, to = 2, weight = 3, time = 4 }}`."
        )
    positions |= dict(zip(missing, spare, strict=False))
    return dict(sorted(positions.items(), key=lambda item: item[1]))

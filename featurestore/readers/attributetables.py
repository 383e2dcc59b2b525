"""Tables that say more of the papers or the authors: a row for each, with its id and any other columns.

## Tables of attributes

`--papers` and `--authors` take a table with a header. It is a source like any other, and adds no paper or author.

- The ids are in a column named `paper`, `author`, `id` or the like, or else they are the DOIs, titles or names.
  `--paper-column` and `--author-column` name another.
- An id is matched as it stands, then in any letter case and with any prefix, and then as a DOI, title or name that fits
  only one.
- A row whose id the graph lacks is kept, and applies once the id arrives. If no id matches, the table is refused.
- `title`, `year`, `doi`, `abstract` and `name` fill those columns. Titles and abstracts then give content, and years
  date the papers.
- Of several rows for one id, the last filled cell of the latest source holds. An empty cell erases nothing.
- To add papers that nobody has read, ingest the table as a bibliography instead.
"""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.attributes import attribute_columns, attribute_positions
from citehop.featurestore.readers.batches import as_before
from citehop.featurestore.readers.bibliography import names_for
from citehop.featurestore.readers.cells import checked_cells
from citehop.featurestore.readers.columns import describe_roles, find_column, named_column
from citehop.featurestore.readers.delimited import TextRows, plain_name
from citehop.featurestore.readers.fields import cell_text
from citehop.featurestore.readers.inputs import Batches, Input, origin_and_digest
from citehop.featurestore.readers.tables import Tabular, open_table, source_name
from citehop.featurestore.readers.works import bare_doi, parse_year, without_html
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Source
from citehop.schemas.progress import log
from citehop.schemas.tables import Layout

_NOUNS = {
    "author": ("author", "user", "reader", "researcher", "customer"),
    "paper": ("paper", "item", "work", "article", "doc", "document", "movie", "book", "product", "business"),
}
# The columns of `papers` and `authors` that every store has, and their usual plain names.
_DETAILS = {
    "author": {"name": ["name", "authorname", "fullname", "displayname"]},
    "paper": {role: names_for(role) for role in ("doi", "title", "year", "abstract")},
}
_BATCH_ROWS = 1 << 17


def attribute_table(side: str, source: Tabular, layout: Layout, held: Sequence[Source] = ()) -> Input:
    """The attributes of `author` or `paper`."""
    kind = f"{side}_attributes"
    earlier = [old for old in held if old.kind == kind]
    layout, own_header, options = as_before(source, layout, earlier, [side], list(_DETAILS[side]))

    def read() -> Batches:
        usual = {*_id_names(side), *(name for names in _DETAILS[side].values() for name in names)}
        # Attributes need names, so there is a header even if only one of its names is a usual one.
        with_header = layout.model_copy(update={"header": True})
        header, _, chunks, unit = open_table(source, with_header, usual, announce=False, batch_rows=_BATCH_ROWS)
        if not header:
            return
        where = source_name(source)
        roles = _roles(where, side, header, layout)
        others = attribute_positions(
            ["" if position in roles.values() else name for position, name in enumerate(header)]
        )
        if not others and len(roles) == 1:
            raise InputError(f"{where} has no column besides the {side}s' ids, so it gives no attributes.")
        log.info("%s: %s.", Path(where).name, describe_roles(roles, header))
        for rows in chunks:
            place = f"{where}, {unit}"
            own = {role: _in_role(role, side, rows, position, place) for role, position in roles.items()}
            fields = {name: rows.columns[position] for name, position in others.items()}
            yield kind, pa.table(own | attribute_columns(side, fields, layout.list_separator))

    origin, digest = origin_and_digest(source, layout)
    return Input(origin, kind, digest, read, header=own_header, column_options=options)


def _id_names(side: str) -> list[str]:
    """Best first."""
    nouns = _NOUNS[side]
    vendors = names_for("paper") if side == "paper" else []
    return [*(f"{noun}id" for noun in nouns), nouns[0], "id", *nouns[1:], *vendors]


def _roles(where: str, side: str, header: Sequence[str], layout: Layout) -> dict[str, int]:
    """The positions of the ids and the details. An option that names no column here may be meant for another file."""
    names = list(map(plain_name, header))
    positions: dict[str, int] = {}
    for role, usual in {side: _id_names(side), **_DETAILS[side]}.items():
        chosen = layout.columns.get(role, "")
        if chosen and (plain_name(chosen) in names or chosen.isdecimal()):
            positions[role] = named_column(where, header, len(header), role, chosen)
        elif (found := find_column(names, usual)) is not None:
            positions[role] = found
    # Without ids, a paper is found by its DOI or title, and an author by name.
    stand_ins = [positions[role] for role in (side, "doi", "title", "name") if role in positions]
    if not stand_ins:
        raise InputError(
            f"{where}: no column holds the {side}s' ids. The first row has {', '.join(header[:12])}. "
            f"Give the table a header, and call that column {side} or name it with --{side}-column."
        )
    # What only finds the row's owner may be spelt loosely, so it replaces nothing.
    return {side: stand_ins[0]} | {role: at for role, at in positions.items() if at != stand_ins[0]}


def _in_role(role: str, side: str, rows: TextRows, position: int, place: str) -> pa.Array:
    cells = rows.columns[position]
    if role == side:
        return checked_cells(side, cells, rows.lines, place)
    texts = [cell_text(cell) for cell in cells.to_pylist()]
    if role == "year":
        years: dict[str, int | None] = {}
        for text in dict.fromkeys(texts):
            try:
                years[text] = parse_year(text)
            except ValueError as error:
                raise InputError(f"{place} {rows.lines[texts.index(text)]}: {error}") from None
        return pa.array(map(years.get, texts), pa.int32())
    tidy = pa.array([bare_doi(text).lower() if role == "doi" else without_html(text) for text in texts], pa.string())
    return pc.if_else(pc.equal(tidy, ""), None, tidy)

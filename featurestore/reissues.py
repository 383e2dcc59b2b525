"""Whether a file under an earlier file's name is an edit of it, or another batch.

## An edit or another batch

Vendors give every download the same name, and so do daily exports. So a changed file is compared with what the store
read from that path. An edit replaces that, and a batch joins it. The first rule that fits decides, and the ingest says
which it was.

1. If the name has brought several batches, the file is another batch. It replaces those that it holds whole, and the
   latest edge list if it corrects at most {_FEW:%} of its rows.
2. An edge list that covers a later or earlier period, and agrees on the time that both cover, is a batch.
3. A file that holds all the earlier papers or edges is an edit.
4. A file that holds nothing new is an edit if half of the papers are left, or most of the edges, or edges in their
   earlier order.
5. A file that lacks some and brings others is an edit if it keeps most edges, or lacks at most a tenth as many papers
   as it keeps. But papers that left at one end while others came in at the other, as in "the latest 500", make a batch.
6. An edge list that shares no id is an edit if it has just as many edges.
7. Anything else is a batch.

A dated event that two batches of one name hold counts once. To overrule the choice, remove the earlier batch with `drop
source`, or `restore` and ingest the new file under another name.
"""

from dataclasses import dataclass
from typing import Any

from citehop.featurestore.files import Files
from citehop.featurestore.readers.inputs import BIBLIOGRAPHY
from citehop.featurestore.scratch import Connection, parquet_source, workbench
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Source
from citehop.schemas.tables import ENDS

_FEW = 0.1  # the share of a file that corrections may touch
# Tables with a row for each id. They are all compared as a bibliography's papers are.
_ID_OF_RECORD = {"papers": "paper", "paper_attributes": "paper", "author_attributes": "author"}


@dataclass(frozen=True)
class Overlap:
    """Counts of distinct papers, or of distinct edges."""

    kept: int  # in both files
    lost: int  # only in the earlier one
    gained: int  # only in the new one

    @property
    def has_lost_few(self) -> bool:
        return self.kept > self.lost and self.lost <= max(_FEW * self.kept, 1)


def edited_by(files: Files, new: Source, earlier: list[Source], *, in_series: bool) -> list[Source]:
    """Those of the `earlier` sources of its path that `new` takes the place of.

    `in_series` says that this name has brought several batches already. The new file is then one more. It
    replaces only the batches that it holds whole, and the latest one if it corrects a few of its edges.
    """
    table = "papers" if new.kind == BIBLIOGRAPHY else new.kind
    if table not in (*_ID_OF_RECORD, *RELATIONS):
        return earlier  # vectors, and the files of a folder, do not come in batches under one name
    edited, doubtful = [], []
    for old in earlier:
        has_rows_to_lose = table in old.tables and files.are_intact(old.tables[table])
        if has_rows_to_lose and not _is_read_another_way(old, new):
            doubtful.append(old)
        else:
            edited.append(old)
    if not doubtful or table not in new.tables:  # a day without any rows replaces nothing
        return edited

    with workbench(files.root) as (db, _):
        _open(db, files, "earlier", doubtful, table)
        _open(db, files, "later", [new], table)
        if in_series:
            replaced = set(_held_whole(db, table))
            _open(db, files, "earlier", doubtful[-1:], table)
            if table in RELATIONS and _are_edges_corrected(db, list(ENDS[table])):
                replaced.add(len(doubtful) - 1)
            return edited + [doubtful[batch] for batch in sorted(replaced)]
        is_edit = _are_records_edited(db) if table in _ID_OF_RECORD else _are_edges_edited(db, list(ENDS[table]))
    return edited + doubtful if is_edit else edited


def without_repeats(rows: str, relation: str, sources: list[Source]) -> str:
    """SQL for a relation's `rows`, in which a dated event that several batches of one name hold counts once."""
    origins = [source.origin if source.kind == relation else "" for source in sources]
    first_of_origin = {origin: batch for batch, origin in reversed(list(enumerate(origins))) if origin}
    series = [first_of_origin.get(origin, batch) for batch, origin in enumerate(origins)]
    if len(set(series)) == len(series):
        return rows
    event = f"{series}[batch + 1], {', '.join(ENDS[relation])}, time"
    return f"FROM ({rows}) QUALIFY time IS NULL OR batch = max(batch) OVER (PARTITION BY {event})"


def _is_read_another_way(old: Source, new: Source) -> bool:
    """In another role, with other options though the bytes are the same, or with another column for papers' ids."""
    has_other_ids = bool(old.columns and new.columns) and old.columns.get("paper") != new.columns.get("paper")
    return old.kind != new.kind or old.file_hash == new.file_hash or has_other_ids


def _open(db: Connection, files: Files, view: str, sources: list[Source], table: str) -> None:
    """A view of these sources' rows, in which `batch` is the position of a row's source, and `place` orders them."""
    batches = [batch for batch, source in enumerate(sources) for _ in source.tables[table]]
    parts = parquet_source([files.root / name for source in sources for name in source.tables[table]])
    batch = f"{batches}[file_index::BIGINT + 1]"
    place = "(file_index::BIGINT << 40) + file_row_number"
    columns = f"{_ID_OF_RECORD[table]} AS paper" if table in _ID_OF_RECORD else "*"
    db.execute(f"CREATE OR REPLACE VIEW {view} AS SELECT {columns}, {batch} AS batch, {place} AS place FROM {parts}")


def _held_whole(db: Connection, table: str) -> list[int]:
    """The earlier batches that have nothing which the new file lacks."""
    if table in _ID_OF_RECORD:
        is_same = "lower(earlier.paper) = lower(later.paper)"
    else:
        columns = (*ENDS[table], "time")
        is_same = " AND ".join(f"earlier.{name} IS NOT DISTINCT FROM later.{name}" for name in columns)
    having_more = f"SELECT batch FROM earlier ANTI JOIN later ON {is_same}"
    return [batch for (batch,) in db.execute(f"SELECT batch FROM earlier EXCEPT {having_more}").fetchall()]


def _are_records_edited(db: Connection) -> bool:
    papers = _overlap(db, "lower(paper)")
    if not papers.lost:
        return True
    if not papers.gained:  # cut down, unless so little is left that it is a top-up with nothing new
        return papers.kept >= papers.lost
    # Two downloads may overlap by any amount, so only a few papers may go in exchange for others.
    return papers.has_lost_few and not _has_slid(db, "lower(paper)")


def _has_slid(db: Connection, key: str) -> bool:
    """Whether rows have left at one end of the file and come in at the other, as in "the latest 500 records"."""
    old = f"SELECT {key} AS key, min(place) AS old FROM earlier GROUP BY 1"
    new = f"SELECT {key} AS key, min(place) AS new FROM later GROUP BY 1"
    lost, gained = "FILTER (new IS NULL)", "FILTER (old IS NULL)"
    kept = "FILTER (old IS NOT NULL AND new IS NOT NULL)"
    oldest_first = f"max(old) {lost} < min(old) {kept} AND min(new) {gained} > max(new) {kept}"
    newest_first = f"min(old) {lost} > max(old) {kept} AND max(new) {gained} < min(new) {kept}"
    query = f"SELECT ({oldest_first}) OR ({newest_first}) FROM ({old}) FULL JOIN ({new}) USING (key)"
    return bool(_single_value(db, query))


def _are_edges_corrected(db: Connection, ends: list[str]) -> bool:
    """Whether the new file is the earlier one but for a few rows, and no window that has moved on."""
    event = f"({', '.join(ends)}, time)"
    events = _overlap(db, event)
    if not events.has_lost_few or events.gained > max(_FEW * events.kept, 1):
        return False
    starts_later = _single_value(db, "SELECT min(time) > (SELECT min(time) FROM earlier) FROM later")
    return not (starts_later or _has_slid(db, event))


def _are_edges_edited(db: Connection, ends: list[str]) -> bool:
    pair = ", ".join(ends)
    edges = _overlap(db, pair)
    is_same_rows = not (edges.lost or edges.gained) and _count(db, "earlier") == _count(db, "later")
    if is_same_rows:
        return True  # at most their order or their times were changed
    if _is_another_period(db, pair):
        return False
    is_mostly_kept = edges.kept > edges.lost
    # A quiet day may bring only repeats too, but not in the earlier file's order.
    is_cut = not edges.gained and _keeps_order(db, pair)
    if is_mostly_kept or is_cut:
        return True
    # As many edges as before, and no id in common: the ids have been rewritten.
    return edges.gained == edges.lost and not any(_overlap(db, end).kept for end in ends)


def _keeps_order(db: Connection, pair: str) -> bool:
    """Whether the edges that the earlier file holds just once follow each other as they did there."""
    old = f"SELECT {pair}, min(place) AS old FROM earlier GROUP BY ALL HAVING count(*) = 1"
    steps = f"SELECT old < lag(old) OVER (ORDER BY place) AS goes_back FROM later JOIN ({old}) USING ({pair})"
    return not _single_value(db, f"SELECT bool_or(goes_back) FROM ({steps})")


def _is_another_period(db: Connection, pair: str) -> bool:
    """Whether each file covers some time that the other does not, and they agree on the time that both cover."""
    (old_start, old_end), (new_start, new_end) = (
        db.execute(f"SELECT min(time), max(time) FROM {view}").fetchall()[0] for view in ("earlier", "later")
    )
    if old_start is None or new_start is None:
        return False
    is_later = new_start > old_start and new_end > old_end
    is_earlier = new_start < old_start and new_end < old_end
    if not (is_later or is_earlier):
        return False
    both_cover = f"time > {max(old_start, new_start)!r} AND time < {min(old_end, new_end)!r}"
    events = _overlap(db, f"{pair}, time", both_cover)
    return events.lost <= _FEW * events.kept


def _overlap(db: Connection, key: str, where: str = "true") -> Overlap:
    rows = "SELECT *, 1 AS side FROM earlier UNION ALL SELECT *, 2 FROM later"
    sides = f"SELECT bit_or(side) AS sides FROM ({rows}) WHERE {where} GROUP BY {key}"
    counts = dict(db.execute(f"SELECT sides, count(*) FROM ({sides}) GROUP BY 1").fetchall())
    return Overlap(kept=counts.get(3, 0), lost=counts.get(1, 0), gained=counts.get(2, 0))


def _count(db: Connection, view: str) -> int:
    return int(_single_value(db, f"SELECT count(*) FROM {view}"))


def _single_value(db: Connection, query: str) -> Any:
    [(value,)] = db.execute(query).fetchall()
    return value

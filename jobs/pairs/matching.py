"""Finding each label's prediction, in files of any length."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore import Store
from citehop.featurestore.files import hash_table
from citehop.featurestore.scratch import Connection, workbench
from citehop.featurestore.spools import RowStream, Spool
from citehop.jobs.pairs.standing import known_rows
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import InputError

_PAIR = ["author", "paper"]
_PIECE_ROWS = 1 << 17
_SAID = ("label", "score", "known")


class AnswerRows:
    """Predictions or labels, in even pieces. Each row has its `position`, and an `index` that by default equals it."""

    def __init__(self, name: str, pieces: Iterable[pa.Table]) -> None:
        self.name, self._spool = name, Spool()
        rows = RowStream(pieces)
        while len(piece := rows.take(_PIECE_ROWS)):
            self._spool.add(piece)
        self.columns = self._spool[0].column_names
        self.said = [name for name in _SAID if name in self.columns]
        self.is_keyed = set(_PAIR) <= set(self.columns)

    def __len__(self) -> int:
        return self._spool.rows

    def __iter__(self) -> Iterator[pa.Table]:
        for number, piece in enumerate(self._spool):
            position = np.arange(len(piece)) + number * _PIECE_ROWS
            piece = piece.append_column("position", pa.array(position))
            yield piece if "index" in self.columns else piece.append_column("index", pa.array(position.astype(float)))

    def row(self, position: int) -> pa.Table:
        return self._spool[position // _PIECE_ROWS].slice(position % _PIECE_ROWS, 1)

    def digest(self) -> str:
        """A hash of what the rows say."""
        return fingerprint([hash_table(piece.select(self.said)) for piece in self._spool])


def with_pairs(made: AnswerRows, store: Store, pairs: str) -> AnswerRows:
    """Numbered predictions with the pairs of a pair set's rows, and with whether each was known."""
    pair_set = store.manifest.pair_set(pairs)
    is_numbered = np.zeros(pair_set.rows, bool)
    for piece in made:
        index = piece["index"].to_numpy()
        is_numbered[index[(index >= 0) & (index < pair_set.rows) & (index % 1 == 0)].astype(np.int64)] = True
    if len(made) != pair_set.rows or not is_numbered.all():
        raise InputError(
            f"The predictions are not the {pair_set.rows:,} rows of the pair set {pairs!r}, numbered from 0. "
            "Name the one that was scored with --pairs."
        )
    known = known_rows(store, pairs)
    parts = (store.files.read_table(part, ["row", *_PAIR]) for part in pair_set.parts)
    with workbench() as (db, _):
        _load(db, "made", made)
        _load(db, "pairs", (rows.append_column("known", pa.array(known[rows["row"].to_numpy()])) for rows in parts))
        said = ", ".join(f"made.{name}" for name in made.said if name != "known")
        db.execute(
            f"CREATE TABLE joined AS SELECT position, pairs.author::TEXT AS author, pairs.paper::TEXT AS paper, "
            f'{said}, pairs.known FROM made JOIN pairs ON "index"::BIGINT = "row"'
        )
        return AnswerRows(made.name, _pieces(db, "SELECT * EXCLUDE (position) FROM joined ORDER BY position"))


def matched(made: AnswerRows, truth: AnswerRows) -> Iterator[pa.Table]:
    """In pieces and in any order, each label as `true`, beside what the prediction of its pair or index says."""
    by_pair = made.is_keyed and truth.is_keyed
    key = _PAIR if by_pair else ["index"]
    if len(made) == len(truth) and all(a.select(key).equals(b.select(key)) for a, b in zip(made, truth, strict=True)):
        for predictions, labels in zip(made, truth, strict=True):
            yield predictions.select(made.said).append_column("true", labels["label"])
        return
    if not by_pair and "index" not in truth.columns and len(made) != len(truth):
        raise InputError(
            f"{made.name} has {len(made):,} rows and {truth.name} {len(truth):,}, so they cannot be matched by "
            "position. Give the labels a column `Index`, or `author` and `paper`."
        )
    unmatched, first_unmatched = 0, len(truth)
    for piece in _joined(made, truth, key):
        lacking = piece["position"].filter(piece["label"].is_null())
        if len(disputed := piece["position"].filter(piece["is_disputed"])):
            raise InputError(
                f"{made.name} has predictions that differ for {_named(truth, disputed[0].as_py(), by_pair)}, as a "
                "pair at several times may. Give both files the same rows in the same order, or remove the repeats."
            )
        if len(lacking):
            unmatched, first_unmatched = unmatched + len(lacking), min(first_unmatched, pc.min(lacking).as_py())
        elif not unmatched:
            yield piece
    if unmatched:
        raise InputError(
            f"{unmatched:,} rows of {truth.name} have no prediction in {made.name}, such as "
            f"{_named(truth, first_unmatched, by_pair)}. "
            + ("Score them too, or remove them." if by_pair else "Both must count the same rows from 0.")
        )


def _named(truth: AnswerRows, position: int, by_pair: bool) -> str:
    [row] = truth.row(position).to_pylist()
    return f"({row['author']}, {row['paper']})" if by_pair else f"index {row.get('index', position):.0f}"


def _joined(made: AnswerRows, truth: AnswerRows, key: list[str]) -> Spool:
    """One step at a time, since DuckDB spills best so. It has given its memory back before the rows are used."""
    names = ", ".join(f'"{name}"' for name in key)
    values = ", ".join(f"min({name}) AS {name}" for name in made.said)
    differ = " OR ".join(f"min({name}) != max({name})" for name in made.said)
    pa.default_memory_pool().release_unused()
    with workbench() as (db, _):
        _load(db, "made", (piece.select([*key, *made.said]) for piece in made))
        db.execute(f"CREATE TABLE once AS SELECT {names}, {values}, {differ} AS is_disputed FROM made GROUP BY ALL")
        db.execute("DROP TABLE made")
        _load(db, "truth", (piece.select([*key, "position", "label"]) for piece in truth))
        said = ", ".join(f"once.{name}" for name in made.said)
        query = f'SELECT position, truth.label AS "true", {said}, is_disputed FROM truth LEFT JOIN once USING ({names})'
        return Spool(_pieces(db, query))


def _load(db: Connection, table: str, pieces: Iterable[pa.Table]) -> None:
    for number, piece in enumerate(pieces):
        db.register("piece", piece)
        db.execute(f"INSERT INTO {table} FROM piece" if number else f"CREATE TABLE {table} AS FROM piece")


def _pieces(db: Connection, query: str) -> Iterator[pa.Table]:
    return (pa.table(batch) for batch in db.sql(query).to_arrow_reader(_PIECE_ROWS))

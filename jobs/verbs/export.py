import logging
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.budgets import require_room
from citehop.featurestore.features import FeatureReader, Selection
from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.jobs.features.catalog import Catalog, current_manifest
from citehop.jobs.pairs.asked import AskedPairs, asked_pairs
from citehop.jobs.pairs.labelled import training_table
from citehop.jobs.pairs.lessons import Standing, sees_events, standing_of
from citehop.jobs.pairs.standing import known_rows, stranger_rows
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, job_threads, open_store
from citehop.jobs.verbs.materialize import materialize
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError
from citehop.schemas.frames import Table, TableKind, TableSource, check_batch_rows, check_kind
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Manifest, Snapshot
from citehop.schemas.progress import log
from citehop.schemas.tables import Layout

_BYTES_PER_WEIGHED_ROW = 160


@public()
def export(
    features: str = "default",
    *,
    pairs: TableSource = "test",
    training: bool = False,
    out: FilePath | None = None,
    to: TableKind = "arrow",
    store: StoreLike = DEFAULT_STORE,
    period: str | float | None = None,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    batch_rows: int = 65_536,
    threads: int | None = None,
) -> Table | None:
    """A feature set with the pairs' keys and labels, in the input's row order. It is written to `out`, or returned.

    `pairs` names a pair set, whose features are materialized first if need be. Or it is a file or a table, which is
    read as by `add_pairs` and comes back with all its columns, while nothing of it is stored.

    To train on labelled pairs, pass `training=True`. That gives the rows that `train` learns from, with its weights in
    the column `weight`. The others have an author or paper with no edges, which mostly gives their label away.

    Args:
        features: A feature set, a view or `view.column`.
        batch_rows: How many rows are written to `out` at a time.

    >>> features = citehop.export("highorder", pairs="test", to="pandas")
    >>> len(features), list(features.columns[:2])
    (300, ['author', 'paper'])
    >>> import pandas as pd
    >>> mine = pd.DataFrame({"author": [2, 1], "paper": [9, 7], "note": ["a", "b"]})
    >>> citehop.export("counts.aap", pairs=mine).column_names
    ['author', 'paper', 'note', 'aap']
    """
    check_kind(to)
    check_batch_rows(batch_rows)
    opened, layout = open_store(store), Layout.of(header, separator, encoding, columns)
    if out is not None:
        check_output(out)
        guard_outputs(opened, out, inputs=[pairs])
    selection = Catalog(opened).select(features)
    with job_threads(threads), asked_pairs(opened, pairs, layout, period) as asked:
        if training and not asked.store.manifest.pairs[asked.name].labelled:
            raise ConfigError(f"--training needs a column `label`, and {asked.name!r} has none.")
        # With everything in place this is a plain read, which need not wait for a writer.
        if not current_manifest(asked.store, selection).holds(asked.name, selection):
            materialize(features, pairs=asked.name, store=asked.store)
        return asked.store.read(lambda manifest: _deliver(asked, manifest, selection, training, out, to, batch_rows))


def _deliver(
    asked: AskedPairs,
    manifest: Manifest,
    selection: Selection,
    training: bool,
    out: FilePath | None,
    to: TableKind,
    batch_rows: int,
) -> Table | None:
    reader = FeatureReader(asked.store.files, manifest, asked.name, selection)
    pieces = [reader.table()] if out is None else reader.batches(batch_rows)
    keys = list(reader.pair_set.columns)
    kept: np.ndarray | slice
    if training:
        standing = _standing(asked.store, asked.name, selection)
        kept = standing.weights > 0
        log.info("%s of %s rows are left out, as by `citehop train`.", f"{np.sum(~kept):,}", f"{len(kept):,}")
        keys = [name for name in keys if name != "weight"]
        pieces = _with_weights(pieces, standing.weights, len(keys))
        pieces = (piece.filter(piece["weight"].to_numpy() > 0) for piece in asked.with_own_columns(pieces, keys))
    else:
        kept = slice(None)
        _warn_of_strangers(asked.store, asked.name, selection)
        _warn_of_reads(asked)
        pieces = asked.with_own_columns(pieces, keys)
    if out is None:
        return asked.convert(pa.concat_tables(pieces), to, kept)
    write_output(out, pieces)
    return None


def _standing(store: Store, pairs: str, selection: Selection) -> Standing:
    require_room(_BYTES_PER_WEIGHED_ROW * store.manifest.pairs[pairs].rows, "Weighing this many rows for --training")
    rows, _ = training_table(store, {}, [pairs])
    return standing_of(store, Catalog(store), selection, rows)


def _with_weights(pieces: Iterable[pa.Table], weights: np.ndarray, position: int) -> Iterator[pa.Table]:
    """In place of the pair set's own, which they include."""
    start = 0
    for piece in pieces:
        others = piece.select([name for name in piece.column_names if name != "weight"])
        yield others.add_column(position, "weight", pa.array(weights[start : start + len(piece)]))
        start += len(piece)


def _warn_of_strangers(store: Store, pairs: str, selection: Selection) -> None:
    pair_set = store.manifest.pairs[pairs]
    is_heard = log.isEnabledFor(logging.INFO)  # counting them loads every snapshot again
    if is_heard and pair_set.labelled and not pair_set.drawn and not sees_events(Catalog(store), selection):
        strangers = stranger_rows(store, pairs).sum()
        if strangers:
            log.warning(
                "In %s rows the author or the paper has no edge in the snapshot, which tends to give the label away. "
                "To train on these features, export them with --training.",
                f"{strangers:,}",
            )


def _warn_of_reads(asked: AskedPairs) -> None:
    sees_whole_graph = asked.store.manifest.pairs[asked.name].snapshot == Snapshot()
    is_heard = log.isEnabledFor(logging.INFO)
    if not (is_heard and sees_whole_graph) or asked.source is None:
        return
    if reads := known_rows(asked.store, asked.name).sum():
        log.warning(
            "In %s rows the author has already read the paper, and the features show it. "
            "To train on these pairs, give them a column `label`, which hides them from the graph.",
            f"{reads:,}",
        )

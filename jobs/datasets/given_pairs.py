"""Pair sets that users give, as files or as tables."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.files import Files
from citehop.featurestore.finder import Finder
from citehop.featurestore.groups import Periods, load_groups
from citehop.featurestore.pairsets import write_pair_set
from citehop.featurestore.periods import Period, parse_period
from citehop.featurestore.readers.batches import as_the_reads
from citehop.featurestore.readers.edges import PAIR_ENDS, PAIR_EXTRAS, read_edges
from citehop.featurestore.readers.inputs import digest_files
from citehop.featurestore.readers.tables import Tabular, source_name
from citehop.featurestore.sql import RESERVED_SCHEMAS
from citehop.featurestore.vocabulary import Vocabularies
from citehop.jobs.datasets.unread_columns import UnreadColumns
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.manifest import READER_VERSION, Dataset, Manifest, PairSet
from citehop.schemas.names import check_name
from citehop.schemas.progress import log
from citehop.schemas.tables import Layout


def read_pair_set(
    store: Store,
    manifest: Manifest,
    ids: Vocabularies,
    name: str,
    source: Tabular,
    layout: Layout,
    period: Period | None = None,
) -> PairSet:
    period = parse_period(period)  # so that a bad one is refused before the rows are read
    layout = as_the_reads(source, layout, manifest.dataset.sources)
    pair_set = _read_rows(store, manifest, ids, name, source, layout)
    return with_period(store.files, manifest, ids, name, pair_set, period)


def with_period(
    files: Files, manifest: Manifest, ids: Vocabularies, name: str, pair_set: PairSet, period: Period | None
) -> PairSet:
    """The pair set with its times rounded down to `period`. One that does not suit the data is refused."""
    if "time" not in pair_set.key_columns:
        if period is not None:
            raise ConfigError(f"--period rounds the rows' times, and the pair set {name!r} has no column `time`.")
        return pair_set
    pair_set = pair_set.model_copy(update={"period": parse_period(period)})
    groups = load_groups(files, manifest.model_copy(update={"pairs": {**manifest.pairs, name: pair_set}}), ids, name)
    if isinstance(groups, Periods):
        log.info("Its rows see the graph as it was at %s different times.", f"{len(groups.starts):,}")
    elif manifest.dataset.times == () and not any(own.times for own in manifest.dataset.relations.values()):
        log.warning("The pairs have times but the data has none, so no edge is hidden for coming after a row.")
    return pair_set


def _read_rows(
    store: Store, manifest: Manifest, ids: Vocabularies, name: str, source: Tabular, layout: Layout
) -> PairSet:
    check_name("pair set", name, manifest.pairs, RESERVED_SCHEMAS)
    files = store.files
    origin = file = ""
    if isinstance(source, str | os.PathLike):
        file = str(Path(source).resolve())
        origin = digest_files([Path(source)], [READER_VERSION, layout, [str(side.ids.type) for side in ids.values()]])
        stored = manifest.pairs.get(name)
        unchanged = (origin, _with_names(origin, manifest.dataset))
        if stored and stored.origin in unchanged and files.are_intact(stored.parts):
            return stored.model_copy(update={"file": file})
    finders = {side: Finder(store, manifest.dataset, side, ids[side]) for side in ("author", "paper")}
    strangers = 0

    def surveyed() -> Iterator[pa.Table]:
        nonlocal strangers
        unread = UnreadColumns(files, manifest, ids, finders, source, layout)
        for rows in read_edges(source, PAIR_ENDS, PAIR_EXTRAS, layout, third="label", check_others=unread.check):
            is_stranger = np.zeros(len(rows), bool)
            for side, finder in finders.items():
                # Stored under the dataset's own ids, a labelled pair leaves the snapshot however it was spelt.
                respelt, indices = finder.respell(rows[side])
                rows = rows.set_column(rows.column_names.index(side), side, respelt)
                is_stranger |= indices == UNKNOWN
            strangers += int(is_stranger.sum())
            yield rows

    pair_set = write_pair_set(files, manifest.dataset, name, surveyed(), ids)
    of_strangers = f" {strangers:,} name an author or paper that the dataset lacks, and get cold-start features."
    log.info(
        "Pair set %s: %s %s rows, %s distinct, from %s.%s",
        name,
        f"{pair_set.rows:,}",
        "labelled" if pair_set.labelled else "unlabelled",
        f"{pair_set.distinct:,}",
        source_name(source),
        of_strangers if strangers else "",
    )
    if origin and any(finder.has_met_names for finder in finders.values()):
        origin = _with_names(origin, manifest.dataset)
    return pair_set.model_copy(update={"origin": origin, "file": file})


def _with_names(origin: str, dataset: Dataset) -> str:
    """A file with more than known ids is read again when the dataset changes, since a name may then find someone."""
    return fingerprint(origin, dataset.tables["authors"], dataset.tables["papers"])

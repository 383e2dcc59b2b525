import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from citehop.featurestore.files import Files
from citehop.featurestore.pairsets import write_pair_set
from citehop.featurestore.readers.edges import Tabular, read_edges, source_name
from citehop.featurestore.readers.inputs import digest_files
from citehop.featurestore.sql import RESERVED_SCHEMAS
from citehop.featurestore.vocabulary import Vocabularies
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.opening import StoreLike, writing_job
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.manifest import Manifest, PairSet, check_name
from citehop.schemas.progress import log
from citehop.schemas.tables import Layout


def add_pairs(
    name: str,
    source: Tabular,
    *,
    store: StoreLike = DEFAULT_STORE,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """Store a file or table of author and paper, and any of label, weight, time and query, as the pair set `name`.

    A labelled set sees the graph without its positives.
    """
    layout = Layout.of(header, separator, encoding, columns)
    with writing_job(store, threads) as opened, opened.editing() as draft, opened.files.undoing_on_error():
        added = draft.pairs[name] = read_pair_set(opened.files, draft, opened.ids, name, source, layout)
    return {"pairs": name, "rows": added.rows, "distinct": added.distinct, "labelled": added.labelled}


def read_pair_set(
    files: Files, manifest: Manifest, ids: Vocabularies, name: str, source: Tabular, layout: Layout
) -> PairSet:
    check_name("pair set", name, manifest.pairs, RESERVED_SCHEMAS)
    origin = ""
    if isinstance(source, str | os.PathLike):
        origin = digest_files([Path(source)], [layout, [str(side.ids.type) for side in ids.values()]])
        stored = manifest.pairs.get(name)
        if stored and stored.origin == origin and all(map(files.is_intact, stored.parts)):
            return stored
    strangers = 0

    def counted() -> Iterator[pa.Table]:
        nonlocal strangers
        for rows in read_edges(
            source, ("author", "paper"), ("time", "query", "label", "weight"), layout, third="label"
        ):
            author, paper = (ids[side].encode(rows[side]) for side in ("author", "paper"))
            strangers += int(((author == UNKNOWN) | (paper == UNKNOWN)).sum())
            yield rows

    pair_set = write_pair_set(files, name, counted(), ids)
    log.info(
        "Pair set %s: %s %s rows, %s distinct, from %s.%s",
        name,
        f"{pair_set.rows:,}",
        "labelled" if pair_set.labelled else "unlabelled",
        f"{pair_set.distinct:,}",
        source_name(source),
        f" {strangers:,} name an author or paper that the dataset lacks, and get cold-start features."
        if strangers
        else "",
    )
    return pair_set.model_copy(update={"origin": origin})

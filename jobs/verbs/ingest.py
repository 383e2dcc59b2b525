from collections.abc import Mapping
from pathlib import Path
from typing import Any

from citehop.featurestore.dataset import build_dataset, merge_sources, tally
from citehop.featurestore.outputs import FilePath
from citehop.featurestore.readers.course import course_files, course_inputs
from citehop.featurestore.readers.edges import Tabular
from citehop.featurestore.readers.inputs import Input, edge_list
from citehop.featurestore.vocabulary import load_vocabularies
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.opening import StoreLike, writing_job
from citehop.jobs.verbs.add_pairs import read_pair_set
from citehop.schemas.errors import InputError
from citehop.schemas.progress import log
from citehop.schemas.tables import Layout


def ingest(
    *paths: FilePath,
    store: StoreLike = DEFAULT_STORE,
    reads: Tabular | None = None,
    cites: Tabular | None = None,
    coauthors: Tabular | None = None,
    wrote: Tabular | None = None,
    test: Tabular | None = None,
    replace: bool = False,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """Add files or tables to the dataset, and return its sizes.

    A file that was ingested before takes the place of its earlier self; `replace` drops all earlier data.
    `test` becomes the pair set of that name. `columns` maps a role, such as `author`, to a name or number.
    Nothing changes unless everything can be read.
    """
    layout = Layout.of(header, separator, encoding, columns)
    named = {"reads": reads, "cites": cites, "coauthors": coauthors, "wrote": wrote}
    inputs = [edge_list(relation, source, layout) for relation, source in named.items() if source is not None]
    for path in map(Path, paths):
        found, pairs = _recognise(path, layout)
        inputs += found
        test = pairs if test is None else test
    if not inputs:
        raise InputError("There is nothing to ingest. Name a folder or a file, or give --reads.")
    return ingest_inputs(inputs, store=store, test=test, layout=layout, replace=replace, threads=threads)


def ingest_inputs(
    inputs: list[Input],
    *,
    store: StoreLike,
    test: Tabular | None = None,
    layout: Layout | None = None,
    replace: bool = False,
    shared_ids: bool | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    with (
        writing_job(store, threads, create=True) as opened,
        opened.editing() as draft,
        opened.files.undoing_on_error(),
    ):
        files, old = opened.files, draft.dataset
        sources = merge_sources(files, old.sources, inputs, replace=replace)
        shared = (old.shared_ids and not replace) if shared_ids is None else shared_ids
        unchanged = shared == old.shared_ids and [s.tables for s in sources] == [s.tables for s in old.sources]
        if unchanged and all(map(files.is_intact, old.tables.values())):
            old.sources = sources
            log.info("The dataset is up to date.")
        else:
            draft.dataset = build_dataset(files, sources, shared_ids=shared)
        if test is not None:
            ids = load_vocabularies(files, draft.dataset)
            draft.pairs["test"] = read_pair_set(files, draft, ids, "test", test, layout or Layout())
        summary: dict[str, Any] = {side: draft.dataset.rows[side] for side in ("authors", "papers")}
        log.info("%s authors, %s papers.", f"{summary['authors']:,}", f"{summary['papers']:,}")
        for relation, counted in tally(files, draft.dataset).items():
            repeats = counted.rows - counted.distinct
            summary[relation] = {
                "rows": counted.rows,
                "distinct": counted.distinct,
                "repeats": repeats,
                "loops": counted.loops,
            }
            how = "derived" if relation in draft.dataset.derived else f"{repeats:,} repeated rows collapsed"
            loops = f"; {counted.loops:,} self-loops, which features ignore" if counted.loops else ""
            log.info("%s: %s edges (%s%s).", relation, f"{counted.distinct:,}", how, loops)
        stale = [
            f"{pairs}.{view}"
            for pairs, views in draft.features.items()
            for view in views
            if not draft.is_fresh(pairs, view)
        ]
        if stale:
            log.info("Stale until materialized again: %s.", ", ".join(stale))
        return {**summary, "stale": stale}


def _recognise(path: Path, layout: Layout) -> tuple[list[Input], Path | None]:
    """What a path holds, and its pairs to score if it has any."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if files := course_files(path):
        return course_inputs(files, layout), files.get("test")
    if path.is_dir():
        raise InputError(
            f"{path} does not hold the course's files. Name its edge lists with --reads, --cites and --coauthors."
        )
    return [edge_list("reads", path, layout)], None

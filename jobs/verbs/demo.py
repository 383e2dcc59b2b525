from pathlib import Path
from typing import Unpack

import numpy as np
import pyarrow as pa

from citehop.data.examples import ABOUT, example_tables
from citehop.data.scholarly import ScholarlyGraph, generate
from citehop.featurestore.outputs import write_output
from citehop.featurestore.readers.inputs import Batches, Input
from citehop.jobs.datasets.ingesting import ingest_inputs
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.verbs._results import DemoSummary
from citehop.jobs.verbs._settings import DemoSettings
from citehop.jobs.verbs.ingest import ingest
from citehop.jobs.verbs.run import run
from citehop.models.metrics import decision_metrics
from citehop.models.tree_settings import require_libomp
from citehop.schemas.errors import ConfigError, StoreError
from citehop.schemas.keywords import public
from citehop.schemas.progress import as_details, conclude, stage
from citehop.schemas.training import DEFAULT_SEED, TrainConfig

_KIND = "demo metadata"
_MAX_PAPERS, _MAX_PAIRS = 20_000_000, 500_000_000


@public(TrainConfig)
def demo(
    *,
    store: StoreLike = "citehop-demo",
    authors: int = 1000,
    papers: int | None = None,
    pairs: int | None = None,
    threads: int | None = None,
    **settings: Unpack[DemoSettings],
) -> DemoSummary:
    """Generate a scholarly graph and run the whole job on it. The data and predictions go in the store's `demo`.

    Returns what `run` reports, and under `truth` the F1 against the generator's own labels.
    The store's folder `examples` gets the small generated files on which the manual's examples run.

    The other functions' examples run on the store that this one makes:

    >>> summary = citehop.demo(store="citehop-store", authors=60, papers=400, pairs=300, trees=20)
    >>> summary.score.rows, summary.truth.f1 > 0.7
    (300, True)
    """
    papers, pairs = 12 * authors if papers is None else papers, 100 * authors if pairs is None else pairs
    if not (20 <= authors <= _MAX_PAPERS and 100 <= papers <= _MAX_PAPERS and 10 <= pairs <= _MAX_PAIRS):
        raise ConfigError(
            f"The demo takes from 20 authors, 100 to {_MAX_PAPERS:,} papers and 10 to {_MAX_PAIRS:,} pairs."
        )
    given = settings.get("seed")
    seed = DEFAULT_SEED if given is None else given
    require_libomp()
    with writing_job(store, threads, create=True) as opened:
        folder = opened.path / "demo"
        held = opened.manifest.dataset.sources
        if any(source.kind != _KIND and Path(source.origin).parent != folder for source in held):
            raise StoreError(f"{opened.path} holds your own data, which the demo would replace. Name another --store.")
        with stage("Generate"):
            graph = generate(authors, papers, abs(seed))
            truth = graph.write_course_layout(folder, pairs)
            write_examples(opened.path / "examples")
            conclude(f"{authors:,} authors, {papers:,} papers and {pairs:,} pairs to score")
        with stage("Ingest"), as_details():  # the account of generated data would tell the user nothing
            sizes = ingest(folder, store=opened)
            ingest_inputs([Input("", _KIND, None, lambda: _metadata(graph), sole=True)], store=opened)
            conclude(f"{sizes['reads']['distinct']:,} reads and {sizes['cites']['distinct']:,} citations")
        settings["seed"] = seed
        scored = run(out=folder / "predictions.csv", store=opened, **settings)
    f1 = decision_metrics(truth, scored.table["predicted"].to_numpy())["f1"]
    return DemoSummary({**scored.summary, "truth": {"f1": f1}})


def write_examples(folder: Path) -> None:
    """A file that is there already stays, since the user may have edited it."""
    folder.mkdir(exist_ok=True)
    (folder / "ABOUT.txt").write_text(ABOUT, "utf-8")
    for name, table in example_tables().items():
        if not (folder / name).exists():
            write_output(folder / name, [table])


def _metadata(graph: ScholarlyGraph) -> Batches:
    ids, content = pa.array(np.arange(graph.n_papers)).cast(pa.string()), graph.content()
    yield "papers", pa.table({"paper": ids, "title": graph.titles(), "year": graph.year})
    vectors = pa.FixedSizeListArray.from_arrays(content.ravel(), content.shape[1])
    yield "content", pa.table({"paper": ids, "vector": vectors})

import pyarrow as pa

from citehop.jobs.judging.kinds import default_models, judge_of
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run
from citehop.jobs.verbs._settings import Device
from citehop.schemas.config import fingerprint
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import NotFoundError
from citehop.schemas.frames import Table, TableKind, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.training import HoldoutConfig


@public()
def compare(
    *models: str,
    pairs: str | None = None,
    to: TableKind = "arrow",
    store: StoreLike = DEFAULT_STORE,
    device: Device = "cpu",
    seed: int | None = None,
    threads: int | None = None,
) -> Table:
    """Models of one kind side by side on rows that none has trained on, a row each, and then their baselines.

    By default, every model that `train` made, on the first one's training pairs, out of fold; each row is cut at its
    best threshold. Without labels, it tells how often they agree. Recommenders and rankers are judged by the ranks
    of true items: on the test split of `topn` or `rank`, or within the lists of `pairs`.
    `gain` is over the first model.

    Args:
        models: Each NAME or NAME@N. They must be of one kind.

    >>> table = citehop.compare("default", to="pandas").set_index("name")
    >>> bool(table.auc["default"] > 0.8)
    True
    """
    check_kind(to)
    seed = HoldoutConfig.parse({"seed": seed}, "compare").seed
    with writing_job(store, threads) as opened:
        watch, names = Stopwatch(), list(dict.fromkeys(models)) or default_models(opened.manifest)
        if not names:
            raise NotFoundError("model", "default", [], "Train one with `citehop train`.")
        judge = judge_of(opened, names, device)
        pairs = judge.default_pairs(opened.manifest.model(names[0])) if pairs is None else pairs
        rows = judge.compare(names, pairs, seed)
        watch.lap("compare")
        manifest = opened.manifest
        if pairs is None:
            inputs = {name: fingerprint(manifest.model(name).fingerprint, manifest.graph_inputs()) for name in names}
        else:
            inputs = {name: manifest.scores[pairs][name].fingerprint for name in names}
        config = {"models": names, "pairs": pairs, "seed": seed}
        record_run(
            opened, "compare", names[0], config=config, inputs=inputs, metrics={"rows": rows}, timings=watch.laps
        )
    return convert(pa.Table.from_pylist(rows), to)

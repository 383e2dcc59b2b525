from citehop.jobs.judging.explaining import Names, Time, explanation, placed_time
from citehop.jobs.judging.kinds import default_model, judge_of
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.training.trained import load_boosters
from citehop.jobs.verbs._results import Explained
from citehop.jobs.verbs._settings import Device
from citehop.models.reasons import Reasons
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Block
from citehop.schemas.keywords import public


@public()
def explain(
    author: str | int,
    paper: str | int,
    *,
    model: str | None = None,
    time: Time | None = None,
    paths: int = 5,
    store: StoreLike = DEFAULT_STORE,
    device: Device = "cpu",
    threads: int | None = None,
) -> Explained:
    """One pair's score on the whole graph, what each view adds to it, and the strongest paths between the two.

    They are named by id, name, DOI or title. With a `time`, the graph is what came before it. A recommender or
    ranker adds the pair's `rank` among its `candidates`. The model is by default `default`, or else the newest.
    Contributions are SHAP values in log-odds, averaged over the folds: `base` and they add up to `log_odds`.

    Args:
        author: An id or a name.
        paper: An id, a DOI or a title.

    >>> why = citehop.explain(17, 42)
    >>> abs(why.base + sum(view.contribution for view in why.views) - why.log_odds) < 1e-6
    True
    """
    if paths < 0:
        raise ConfigError(f"--paths must be 0 or more, not {paths}.")
    with writing_job(store, threads) as opened:
        model = model or default_model(opened.manifest) or "default"
        judge, trained, names = judge_of(opened, [model], device), opened.manifest.model(model), Names(opened)
        times = None if time is None else placed_time(opened, time)
        key = Block(names.find("author", author), names.find("paper", paper), times)
        case = judge.case(trained, key)
        boosters = None if case.features is None else load_boosters(opened, trained)
        return Explained(explanation(names, model, trained, boosters, key, case, Reasons(case.graph), paths))

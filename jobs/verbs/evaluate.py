from collections.abc import Mapping
from typing import Any

from citehop.featurestore.budgets import require_room
from citehop.featurestore.files import MANIFEST
from citehop.featurestore.readers.answers import LABEL_NAMES, PREDICTION_NAMES, read_answers
from citehop.featurestore.readers.tables import source_name
from citehop.jobs.pairs.matching import AnswerRows, matched, with_pairs
from citehop.jobs.runtime.opening import StoreLike, open_store
from citehop.jobs.runtime.runs import Stopwatch, record_run
from citehop.jobs.verbs._results import Evaluated
from citehop.models.metrics import interval
from citehop.models.verdicts import Verdicts
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import InputError
from citehop.schemas.frames import TableSource, as_source
from citehop.schemas.keywords import public
from citehop.schemas.tables import Layout


@public()
def evaluate(
    predictions: TableSource,
    labels: TableSource,
    *,
    pairs: str = "test",
    store: StoreLike = DEFAULT_STORE,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
) -> Evaluated:
    """Judge predictions, such as the files that `score` writes, by labels. The layout options are the labels'.

    Rows are matched by author and paper, or else by index or position. Predictions that are only numbered take their
    pairs from the pair set `pairs`, where that is needed. Pairs that were not known are also reported by themselves.

        precision = hits / predicted        recall = hits / true        f1 = 2·hits / (predicted + true)

    where hits are the rows that are both predicted and true. `f1_low` and `f1_high` bound a 95% bootstrap interval.

    Args:
        predictions: A file or table of predictions. With a column of scores, the figures include AUC and `best_f1`.
        labels: A file or table of the true labels.

    >>> import pandas as pd
    >>> found = citehop.evaluate(pd.DataFrame({"predicted": [1, 1, 1, 0]}), pd.DataFrame({"label": [1, 0, 0, 0]}))
    >>> found.recall, found.f1
    (1.0, 0.5)
    """
    predictions, labels = as_source(predictions), as_source(labels)
    watch, opened = Stopwatch(), open_store(store)
    has_store = (opened.path / MANIFEST).exists()
    layout = Layout.of(header, separator, encoding, columns)
    made = AnswerRows(source_name(predictions), read_answers(predictions, (*PREDICTION_NAMES, *LABEL_NAMES), Layout()))
    truth = AnswerRows(source_name(labels), read_answers(labels, (*LABEL_NAMES, *PREDICTION_NAMES), layout))
    has_scores = "score" in made.said
    require_room(Verdicts.BYTES_PER_SCORE * len(truth) * has_scores, "Ranking this many scores")
    if not made.is_keyed and truth.is_keyed and "index" not in truth.columns:
        if not has_store:
            raise InputError(
                f"{source_name(labels)} names pairs, and {source_name(predictions)} only row numbers. Give the file "
                "that --scores wrote, or the store that was scored with --store."
            )
        made = with_pairs(made, opened, pairs)
    verdicts = Verdicts(len(truth), has_scores=has_scores)
    for piece in matched(made, truth):
        said = {name: piece[name].to_numpy() for name in made.said}
        verdicts.add(piece["true"].to_numpy() == 1, said["label"], said.get("score"), said.get("known"))
    figures = _figures(verdicts, with_known=True)
    if 0 < verdicts.rows(with_known=False) < len(truth):
        figures["unknown"] = _figures(verdicts, with_known=False)
    if has_store:
        watch.lap("evaluate")
        inputs = {"predictions": made.digest(), "labels": truth.digest()}
        config = {"labels": source_name(labels)}
        record_run(
            opened,
            "evaluate",
            source_name(predictions),
            config=config,
            inputs=inputs,
            metrics=figures,
            timings=watch.laps,
        )
    return Evaluated(figures)


def _figures(verdicts: Verdicts, *, with_known: bool) -> dict[str, Any]:
    low, high = interval(verdicts.resampled_f1(with_known=with_known))
    rows, metrics = verdicts.rows(with_known=with_known), verdicts.metrics(with_known=with_known)
    return {"rows": rows, **metrics, "f1_low": low, "f1_high": high}

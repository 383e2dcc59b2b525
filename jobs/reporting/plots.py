"""The report's charts. Each function fills the panels that it is given."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator, PercentFormatter
from numpy import ndarray

from citehop.jobs.reporting.findings import DatasetFindings, Drift, ModelFindings, RankingFindings, Row, StackerFindings
from citehop.models.metrics import roc_corners

BLUE, ORANGE, GREY = "#1f5fa8", "#d9730d", "#8a94a0"
_BASELINE_COLOURS = (GREY, "#2a9d8f", ORANGE)
_CURVE_POINTS, _MIN_COHORT = 400, 20
_LENGTHS = (1, 2, 3, 5, 10, 15, 20)
BARS_SHOWN = 12


def degrees(panels: Sequence[Axes], dataset: DatasetFindings) -> None:
    for panel, (title, own) in zip(panels, dataset.degrees.items(), strict=True):
        values, counts = np.unique(own[own > 0], return_counts=True)
        panel.loglog(values, counts[::-1].cumsum()[::-1] / len(own), color=BLUE, marker="." if len(values) < 9 else "")
        panel.set(title=title, xlabel="degree")
        _plain_ticks(panel.xaxis, panel.yaxis)
    panels[0].set_ylabel("share with at least that")


def curves(panels: Sequence[Axes], found: StackerFindings) -> None:
    lines = zip({"model": found.scores, **found.baselines}.items(), (BLUE, *_BASELINE_COLOURS), strict=True)
    for (name, scores), colour in lines:
        _, false, true = roc_corners(found.labels, scores)
        recall, precision = true[1:] / true[-1], true[1:] / (true + false)[1:]
        panels[0].plot(*_thinned(recall, precision), color=colour, label=name)
        panels[1].plot(*_thinned(false / false[-1], true / true[-1]), color=colour, label=name)
    panels[0].set(title="Precision and recall", xlabel="recall", ylabel="precision")
    panels[1].set(title="ROC", xlabel="false positive rate", ylabel="true positive rate")
    panels[1].legend(loc="lower right")
    band = (found.scores * 12).astype(int)
    means = [(found.scores[band == b].mean(), found.labels[band == b].mean()) for b in np.unique(band)]
    panels[2].plot([0, 1], [0, 1], color=GREY, linestyle=":")
    panels[2].plot(*zip(*means, strict=True), color=BLUE, marker="o", markersize=4)
    panels[2].set(title="Calibration", xlabel="mean score", ylabel="share that is positive")


def f1_by_rate(panels: Sequence[Axes], found: StackerFindings) -> None:
    thresholds, false, true = roc_corners(found.labels, found.scores)
    false_rate, true_rate = false / false[-1], true / true[-1]

    def f1(share: float) -> tuple[ndarray, ndarray]:
        called = share * true_rate + (1 - share) * false_rate
        return called, 2 * share * true_rate / (called + share)

    for share, colour in zip((0.5, 0.2, 0.05), (BLUE, _BASELINE_COLOURS[1], ORANGE), strict=True):
        panels[0].plot(*_thinned(*f1(share)), color=colour, label=f"{share:.0%} true")
    panels[0].set(
        title="F1 against positive rate", xlabel="share called positive", ylabel="F1", xlim=(0, 1.0), ylim=(0, 1)
    )
    shares, fixed = np.linspace(0.02, 0.9, 45), np.flatnonzero(thresholds >= found.model.metrics["threshold"])[-1]
    panels[1].plot(shares, [f1(share)[1].max() for share in shares], color=BLUE, label="the best cut for that share")
    panels[1].plot(shares, [f1(share)[1][fixed] for share in shares], color=ORANGE, label="the training threshold")
    panels[1].set(title="Why the cut moves", xlabel="share that is positive", ylabel="F1")
    for panel in panels:
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    panels[0].legend(loc="lower center", ncols=3, borderaxespad=0)
    panels[1].legend(loc="lower right")


def ablation(panels: Sequence[Axes], variants: list[Row], metric: str) -> None:
    without, alone = ([row for row in variants if row["variant"].startswith(word)] for word in ("without ", "only "))
    names = [row["variant"].removeprefix("without ") for row in without]
    _bars(panels[0], names, [-row["gain"] for row in without])
    lows, highs = ([-row[end] for row in without] for end in ("gain_high", "gain_low"))
    panels[0].hlines(range(len(without)), lows, highs, color="black", linewidth=1)
    panels[0].set(title=f"{metric_name(metric)} lost without the view")
    panels[0].locator_params("x", nbins=5)
    whole, each = variants[0][metric], np.array([row[metric] for row in alone])
    # F1 is near 1 for every view, so what it lacks shows more.
    is_error = metric == "f1"
    _bars(panels[1], names, list(1 - each if is_error else each))
    panels[1].axvline(1 - whole if is_error else whole, color=ORANGE)
    panels[1].set(title=f"{'Error (1 − F1)' if is_error else metric_name(metric)} of the view alone, and of all")


def rankings(panels: Sequence[Axes], found: RankingFindings) -> None:
    standings, metric = found.standings, found.standings.metrics[0]
    truth, entries = standings.truth, [("model", standings.models[found.name]), *standings.baselines.items()]
    cohorts = {"all": np.ones(len(truth.owners), bool)}
    cohorts |= {name: among for name, among in standings.cohorts.items() if among.any()}
    width = 0.8 / len(entries)
    for number, ((name, ranks), colour) in enumerate(zip(entries, (BLUE, *_BASELINE_COLOURS), strict=False)):
        recalls = np.array([truth.mean(ranks, f"recall@{top}") for top in _LENGTHS])
        panels[0].plot(_LENGTHS, recalls, color=colour, marker="o", markersize=3, label=name)
        means = np.array([truth.mean(ranks, metric, among) for among in cohorts.values()])
        panels[1].bar(np.arange(len(cohorts)) - 0.4 + (number + 0.5) * width, means, width, color=colour)
    panels[0].set(title="Recall by the length of the list", xlabel="length", ylabel="recall", ylim=(0, None))
    panels[0].set_xticks(_LENGTHS)
    panels[0].legend()
    labels = [f"{textwrap.fill(name, 12)}\n({truth.weights[among].sum():,.0f})" for name, among in cohorts.items()]
    panels[1].set_xticks(range(len(cohorts)), labels)
    panels[1].set(title=f"{metric_name(metric)} by kind of list (and how many there are)")
    panels[1].grid(axis="x", visible=False)


def metric_name(metric: str) -> str:
    return metric.capitalize() if metric.startswith("recall") else metric.upper()


def importance(panels: Sequence[Axes], found: ModelFindings) -> None:
    views: dict[str, float] = defaultdict(float)
    for row in found.importance:
        views[row["view"]] += row["share"]
    names, top = sorted(views, key=lambda view: -views[view]), found.importance[:BARS_SHOWN]
    _bars(panels[0], names, [views[name] for name in names])
    _bars(panels[1], [row["column"] for row in top], [row["share"] for row in top])
    for panel, title in zip(panels, ("By view", "Leading columns"), strict=True):
        panel.set(title=title, xlabel="share of the trees' gain")
        panel.xaxis.set_major_formatter(PercentFormatter(1))


def errors(panels: Sequence[Axes], found: StackerFindings) -> None:
    wrong = (found.scores >= found.model.metrics["threshold"]) != found.labels
    kinds = ((found.labels, ORANGE, "positives missed"), (~found.labels, BLUE, "negatives called"))
    for panel, (title, counts) in zip(panels, found.cohorts.items(), strict=False):
        octave = np.frexp(counts)[1]  # 0, 1, 2–3, 4–7, …
        for rows, colour, name in kinds:
            sizes = np.bincount(octave[rows])
            shown = np.flatnonzero(sizes >= min(_MIN_COHORT, sizes.max()))
            rates = np.bincount(octave[rows], wrong[rows])[shown] / sizes[shown]
            panel.plot(shown, rates, color=colour, marker="o", markersize=4, label=name)
        ticks = np.arange(octave.min(), octave.max() + 1, 1 + np.ptp(octave) // 12)
        panel.set_xticks(ticks, [f"{2**tick // 2:,}" for tick in ticks.tolist()])
        panel.set(title=title, xlabel="from this count to its double", ylim=(0, None))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].legend()
    for rows, colour, _ in kinds:
        panels[-1].hist(found.scores[rows & wrong], bins=20, range=(0, 1), color=colour)
    panels[-1].set(title="Errors by score band", xlabel="score", ylabel="pairs")


def drift(panels: Sequence[Axes], found: StackerFindings, seen: Drift) -> None:
    edges, share = np.linspace(0, 1, 41), seen.rule["estimated_share"]
    weights = np.where(found.labels, share / found.labels.sum(), (1 - share) / (~found.labels).sum())
    panels[0].stairs(np.histogram(seen.scores, edges)[0] / len(seen.scores), edges, color=BLUE, label="scored pairs")
    trained = np.histogram(found.scores, edges, weights=weights)[0]
    panels[0].stairs(trained, edges, color=ORANGE, label="training pairs at that share")
    panels[0].axvline(seen.rule["threshold"], color=GREY, linestyle=":", label="the cut")
    panels[0].set(title="Scores", xlabel="score", ylabel="share of pairs", yscale="log")
    _plain_ticks(panels[0].yaxis)
    panels[0].legend()
    top = seen.columns[:BARS_SHOWN]
    _bars(panels[1], [row["column"] for row in top], [row["distance"] for row in top])
    panels[1].set(title="Columns that differ most", xlabel="Kolmogorov–Smirnov distance")


def _plain_ticks(*logarithmic: Axis) -> None:
    """Typesetting powers of ten, and drawing the ticks between them, would be a third of the report's time."""
    for axis in logarithmic:
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1,) if high > 30 * low else (1, 2, 5), numticks=9))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(NullLocator())


def _bars(panel: Axes, names: list[str], values: list[float]) -> None:
    panel.barh(range(len(names)), values, height=0.6, color=BLUE, alpha=0.85)
    # Names are users' text, in which a dollar sign is not mathematics.
    panel.set_yticks(range(len(names)), [n if len(n) <= 32 else f"{n[:31]}…" for n in names], parse_math=False)
    panel.set_ylim(max(len(names), 6) - 0.5, -0.5)
    panel.grid(axis="y", visible=False)


def _thinned(x: ndarray, y: ndarray) -> tuple[ndarray, ndarray]:
    """Points evenly spaced along the curve, so that the page does not grow with the rows."""
    length = np.r_[0, np.hypot(np.diff(x), np.diff(y)).cumsum()]
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _CURVE_POINTS)))
    return x[kept], y[kept]

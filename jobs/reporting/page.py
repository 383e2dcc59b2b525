"""The report as one HTML text. Jinja escapes users' text, and charts are images, in which nothing can run."""

import base64
import io
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from citehop.jobs.reporting import plots
from citehop.jobs.reporting.findings import DatasetFindings, ModelFindings, RankingFindings, Row, StackerFindings

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1,  # or each drawing would measure the whole panel to place it
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "svg.hashsalt": "citehop",  # the same findings give the same bytes
    "svg.fonttype": "none",
}
_WIDTH, _HEIGHT, _BAR_HEIGHT = 10.5, 2.9, 0.22  # inches
_POINTS_PER_INCH = 72
_ABOVE, _GAP = 22, 6  # points: for a title, and around the labels


def render(dataset: DatasetFindings, found: ModelFindings | None, variants: list[Row]) -> str:
    charts = {"degrees": _chart(plots.degrees, dataset, across=len(dataset.degrees))} if dataset.degrees else {}
    if found:
        views = len(found.model.columns)
        if found.importance:
            charts["importance"] = _chart(plots.importance, found, bars=views)
        if sum(row["variant"].startswith("only ") for row in variants) > 1:
            charts["ablation"] = _chart(plots.ablation, variants, found.metrics[0], bars=views)
    if isinstance(found, RankingFindings):
        charts["rankings"] = _chart(plots.rankings, found)
    if isinstance(found, StackerFindings):
        charts["curves"] = _chart(plots.curves, found, across=3)
        charts["rate"] = _chart(plots.f1_by_rate, found)
        charts["errors"] = _chart(plots.errors, found, down=2)
        if found.drift:
            charts["drift"] = _chart(plots.drift, found, found.drift)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"as": format, "metric_name": plots.metric_name}
    template = environment.from_string(files("citehop.jobs.reporting").joinpath("page.html").read_text("utf-8"))
    return template.render(dataset=dataset, found=found, variants=variants, charts=charts)


def _chart(draw: Callable[..., None], *findings: Any, across: int = 2, down: int = 1, bars: int = 0) -> str:
    """A data URL of what `draw` puts on a grid of panels."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        figure = Figure((_WIDTH, max(_HEIGHT * down, 0.8 + _BAR_HEIGHT * bars)), dpi=_POINTS_PER_INCH)
        FigureCanvasSVG(figure)  # which measures text without drawing it
        draw(list(figure.subplots(down, across, squeeze=False).flat), *findings)
        _lay_out(figure, across, down)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _lay_out(figure: Figure, across: int, down: int) -> None:
    """Equal cells, each with room for its axes' labels. matplotlib's own layouts take longer than the drawing."""
    width, height = figure.bbox.size
    for number, panel in enumerate(figure.axes):
        row, column = divmod(number, across)
        left = _GAP + panel.bbox.x0 - (panel.yaxis.get_tightbbox() or panel.bbox).x0
        below = _GAP + panel.bbox.y0 - (panel.xaxis.get_tightbbox() or panel.bbox).y0
        x, y = column / across + left / width, 1 - (row + 1) / down + below / height
        panel.set_position((x, y, 1 / across - (left + 3 * _GAP) / width, 1 / down - (_ABOVE + below) / height))

"""Render charts as SVG. Only this module needs the `study` extra."""

from base64 import b64encode
from io import BytesIO
from itertools import cycle

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from cqa_insights.evaluation.report import Chart


def render_data_url(chart: Chart) -> str:
    image = BytesIO()
    with rc_context({"svg.hashsalt": "cqa"}):  # makes the output reproducible
        _build_figure(chart).savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def _build_figure(chart: Chart) -> Figure:
    legend_rows = (len(chart.series) + 2) // 3 * (len(chart.series) > 1)
    figure = Figure((5.4, 3.1 + 0.22 * legend_rows), layout="constrained")
    axes = figure.subplots()
    for (name, y), marker in zip(chart.series.items(), cycle("os^Dv<>PX")):
        axes.errorbar(chart.x, y, chart.errors.get(name), marker=marker, markersize=4, label=name)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.set(xscale="log" if chart.log_x else "linear", yscale="log" if chart.log_y else "linear")
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            low, high = axis.get_data_interval()
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if legend_rows:
        figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    return figure

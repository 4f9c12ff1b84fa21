"""Render a report as one self-contained HTML file without scripts."""

from importlib.resources import files
from math import isfinite
from typing import Any

from django.template import Context, Engine

from cqa_insights.evaluation.intervals import Estimate
from cqa_insights.evaluation.report import Cell, Chart, Column, Report, Table


def render_html(report: Report) -> str:
    sections = [(s, [_get_figure_context(figure) for figure in s.figures]) for s in report.sections]
    template = Engine().from_string((files(__package__) / "report.html").read_text("utf-8"))
    return template.render(Context({"report": report, "sections": sections}))


def _get_figure_context(figure: Table | Chart) -> dict[str, Any]:
    if isinstance(figure, Chart):
        # Imported here because a report without charts must not need matplotlib.
        from cqa_insights.evaluation.rendering.charts import render_data_url

        return {"chart": figure, "image": render_data_url(figure)}
    columns = zip(figure.columns, zip(*figure.rows, strict=True), strict=True)
    contexts = [[_get_cell_context(c, column, cells) for c in cells] for column, cells in columns]
    return {"table": figure, "rows": list(zip(*contexts, strict=True))}


def _get_cell_context(cell: Cell, column: Column, column_cells: tuple[Cell, ...]) -> dict[str, Any]:
    if isinstance(cell, str):
        return {"text": cell}
    if (value := _get_finite_value(cell)) is None:
        return {"text": "\N{EN DASH}"}
    values = [other for other in map(_get_finite_value, column_cells) if other is not None]
    best = {"low": min(values), "high": max(values), "": None}[column.best]
    context: dict[str, Any] = {"text": format(value, column.format), "best": value == best}
    if isinstance(cell, Estimate) and isfinite(cell.low + cell.high):
        context["interval"] = f"{cell.low:{column.format}} to {cell.high:{column.format}}"
        if column.bar:
            context["bar"] = f"--value:{value:.1%};--low:{cell.low:.1%};--high:{cell.high:.1%}"
    return context


def _get_finite_value(cell: Cell) -> float | None:
    value = cell.value if isinstance(cell, Estimate) else cell
    return None if value is None or isinstance(value, str) or not isfinite(value) else value

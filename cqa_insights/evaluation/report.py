"""Define a report as plain data, which is rendered as HTML and serialized as JSON."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from cqa_insights.evaluation.intervals import Estimate

Cell = str | float | Estimate | None


class SkipAnalysis(Exception):
    """Signal that the history lacks data for an analysis. The message names what is missing."""


class Column(Struct, frozen=True, omit_defaults=True):
    name: str
    format: str = ".3f"
    best: Literal["low", "high", ""] = ""  # which value to set in bold
    bar: bool = False  # also draw each value, a proportion, as a bar


class Table(Struct, frozen=True, tag="table"):
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]


class Chart(Struct, frozen=True, tag="chart", omit_defaults=True):
    title: str
    x_label: str
    y_label: str
    x: Sequence[float]
    series: dict[str, Sequence[float]]
    errors: dict[str, Sequence[float]] = {}  # half the width of a series' 95% interval
    log_x: bool = False
    log_y: bool = False


class Section(Struct, frozen=True, omit_defaults=True):
    title: str
    summary: str = field(default="", name="gist")
    method: str = ""
    figures: Sequence[Table | Chart] = ()
    skip_reason: str = field(default="", name="skipped")


class Report(Struct, frozen=True):
    title: str
    description: str = field(name="about")
    sections: Sequence[Section]

    def format_summary(self) -> str:
        lines = [
            f"{s.title}: {s.summary or f'skipped, as {s.skip_reason}.'}" for s in self.sections
        ]
        return "\n\n".join([self.description, *lines])


class Result(NamedTuple):
    summary: str
    method: str
    figures: Sequence[Table | Chart]


def run_analysis(title: str, analysis: Callable[..., Result], *args: Any) -> Section:
    """Return the section for `analysis(*args)`, marked as skipped if data is missing."""
    try:
        return Section(title, *analysis(*args))
    except SkipAnalysis as reason:
        return Section(title, skip_reason=str(reason))


def require_count(count: int, minimum: int, noun: str) -> None:
    if count < minimum:
        raise SkipAnalysis(f"it needs {minimum:,} {noun}, and the history has {count:,}")

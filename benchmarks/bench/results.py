"""Compare measurements with their targets, and format them as a table."""

from typing import NamedTuple


class Measurement(NamedTuple):
    workload: str
    value: str
    baseline: str
    result: str
    target: str
    is_met: bool | None  # None if there is no target

    def get_cells(self) -> list[str]:
        return [*self[:5], {True: "met", False: "MISS", None: ""}[self.is_met]]


def check_ratio(
    workload: str, unit: str, value: float, baseline: float, maximum: float = 0, minimum: float = 0
) -> Measurement:
    ratio = value / baseline
    target = f"at most {maximum:g}x" if maximum else f"at least {minimum:g}x" if minimum else ""
    is_met = ratio <= maximum if maximum else ratio >= minimum if minimum else None
    return Measurement(
        workload,
        _format_value(value, unit),
        _format_value(baseline, unit),
        f"{ratio:.2f}x",
        target,
        is_met,
    )


def check_difference(
    workload: str, unit: str, value: float, baseline: float, maximum: float
) -> Measurement:
    cells, difference = (
        (_format_value(value, unit), _format_value(baseline, unit)),
        value - baseline,
    )
    return Measurement(
        workload,
        *cells,
        f"{round(difference, 1):+g}",
        f"at most +{maximum:g}",
        difference <= maximum,
    )


def check_limit(
    workload: str, unit: str, value: float, maximum: float, baseline: float | None = None
) -> Measurement:
    baseline_cell = "" if baseline is None else _format_value(baseline, unit)
    return Measurement(
        workload,
        _format_value(value, unit),
        baseline_cell,
        "",
        f"at most {maximum:,g}",
        value <= maximum,
    )


def format_table(measurements: list[tuple[str, Measurement]]) -> str:
    """Format `measurements`, each with its row name, as a Markdown table."""
    header = ["Row", "Work", "Ours", "Baseline", "Result", "Target", ""]
    rows = [header, *([name, *measurement.get_cells()] for name, measurement in measurements)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _format_value(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"

"""Chart geometry, which `chart.html` renders as SVG without scripts or inline styles.

Coordinates are percentages, so a chart fills any width while its text keeps its size.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import Literal, NamedTuple

Point = tuple[float, float]
Color = Literal["primary", "success", "warning", "danger", "muted"]  # classes in base.css
Formatter = Callable[[float], str]

AXIS_STEPS = 4


class Tick(NamedTuple):
    position: str
    label: str


class Shape(NamedTuple):
    kind: Literal["line", "dashed", "band", "bar"]
    color: Color
    path: str  # SVG path data, in a 100 by 100 box
    tooltip: str = ""


class Marker(NamedTuple):
    x: str
    y: str
    radius: str
    color: Color
    tooltip: str


@dataclass
class Chart:
    """A chart whose axes start at zero. `description` is its text alternative."""

    description: str
    x_max: float
    y_max: float
    x_title: str = ""
    x_ticks: list[Tick] = field(default_factory=list)
    y_ticks: list[Tick] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)  # CSS classes by label

    def set_ticks(self, format_x: Formatter, format_y: Formatter, x: Iterable[float] = ()) -> None:
        """Label both axes in `AXIS_STEPS` equal steps, or the x axis at the values in `x`."""
        fractions = [step / AXIS_STEPS for step in range(AXIS_STEPS + 1)]
        x_values = x or [self.x_max * fraction for fraction in fractions]
        y_values = [self.y_max * fraction for fraction in fractions]
        self.x_ticks = [Tick(self._scale_x(value), format_x(value)) for value in x_values]
        self.y_ticks = [Tick(self._scale_y(value), format_y(value)) for value in y_values]

    def add_line(
        self, points: Sequence[Point], color: Color, label: str, dashed: bool = False
    ) -> None:
        self._add_shape(Shape("dashed" if dashed else "line", color, self._to_path(points)), label)

    def add_band(
        self, low: Sequence[Point], high: Sequence[Point], color: Color, label: str
    ) -> None:
        self._add_shape(Shape("band", color, self._to_path([*low, *reversed(high)])), label)

    def add_bar(
        self, index: int, bottom: float, height: float, color: Color, label: str, tooltip: str
    ) -> None:
        left, right, top = index + 0.15, index + 0.85, bottom + height
        corners = [(left, bottom), (left, top), (right, top), (right, bottom)]
        self._add_shape(Shape("bar", color, self._to_path(corners), tooltip), label)

    def add_marker(self, point: Point, color: Color, tooltip: str, radius: float) -> None:
        x, y = self._scale_x(point[0]), self._scale_y(point[1])
        self.markers.append(Marker(x, y, f"{radius:.1f}", color, tooltip))

    def _add_shape(self, shape: Shape, label: str) -> None:
        self.shapes.append(shape)
        self.legend[label] = f"{shape.kind} {shape.color}"

    def _to_path(self, points: Sequence[Point]) -> str:
        return "M" + " ".join(f"{self._scale_x(x)},{self._scale_y(y)}" for x, y in points)

    def _scale_x(self, x: float) -> str:
        return f"{100 * x / self.x_max:.2f}"

    def _scale_y(self, y: float) -> str:
        return f"{100 - 100 * y / self.y_max:.2f}"


def compute_axis_max(max_value: float, min_step: float = 1) -> float:
    """Return an axis limit of at least `max_value` that divides into `AXIS_STEPS` round steps."""
    step = max(max_value / AXIS_STEPS, min_step)
    magnitude = 10.0 ** floor(log10(step))
    return AXIS_STEPS * magnitude * ceil(round(step / magnitude, 6))

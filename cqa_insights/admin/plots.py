"""One function for each chart on the moderators' pages."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from django.utils.formats import date_format, number_format
from django.utils.translation import gettext as _

from cqa_insights.admin.charts import Chart, Color, Formatter, Point, compute_axis_max
from cqa_insights.admin.formatting import format_percent
from cqa_insights.ml.predictions import Forecast
from cqa_insights.models import ReviewItem
from cqa_insights.models.base import now
from cqa_insights.review import thresholds
from cqa_insights.review.accuracy import CalibrationBin
from cqa_insights.review.thresholds import ScoreWindow, ThresholdPreview

State = ReviewItem.State

HOUR = timedelta(hours=1)
THRESHOLD_STEPS = 88
STATE_COLORS: dict[str, Color] = {  # in stacking order, from the bottom
    State.REMOVED: "danger",
    State.APPROVED: "success",
    State.WITHDRAWN: "muted",
    State.OPEN: "primary",
}


def plot_activity(days: Sequence[date], counts: Counter[tuple[date, str]]) -> Chart:
    """Plot a stacked bar for each of `days`, from `counts` by day and item state."""
    max_count = max(sum(counts[day, state] for state in State.values) for day in days)
    description = _("Posts that entered the queue each day, by outcome")
    chart = Chart(description, len(days), compute_axis_max(max_count))
    day_labels = [date_format(day, _("M j")) for day in days]
    tick_values = [index + 0.5 for index in range(len(days) - 1, -1, -4)]
    chart.set_ticks(lambda x: day_labels[int(x)], _format_number, tick_values)
    for index, day in enumerate(days):
        bottom = 0
        for state, color in STATE_COLORS.items():
            if count := counts[day, state]:
                label = str(State(state).label)
                tooltip = f"{day_labels[index]} · {label}: {count}"
                chart.add_bar(index, bottom, count, color, label, tooltip)
                bottom += count
    return chart


def plot_risk_calibration(bins: Sequence[CalibrationBin]) -> Chart:
    chart = Chart(_("Share removed, against predicted risk"), 1, 1, _("Predicted risk"))
    return _add_calibration_curve(chart, bins, format_percent, _("Share removed"))


def plot_forecast_calibration(bins: Sequence[CalibrationBin]) -> Chart:
    axis_max = compute_axis_max(max(max(b.predicted, b.observed) for b in bins), 0.5)
    description = _("Answers in the first day, against the forecast")
    chart = Chart(description, axis_max, axis_max, _("Answers forecast"))
    return _add_calibration_curve(chart, bins, _format_number, _("Answers received"))


def plot_threshold_tradeoff(window: ScoreWindow, selected: ThresholdPreview) -> Chart:
    """Plot recall and precision in `window` against daily workload, with `selected` marked."""
    step = (thresholds.MAX_THRESHOLD - thresholds.MIN_THRESHOLD) / THRESHOLD_STEPS
    grid = (thresholds.MAX_THRESHOLD - index * step for index in range(THRESHOLD_STEPS + 1))
    previews = [*map(window.preview_threshold, grid), selected]
    previews.sort(key=lambda preview: preview.flagged)
    x_max = compute_axis_max(3 * max(selected.per_day, window.removed / window.days), 0.25)
    previews = [preview for preview in previews if preview.flagged and preview.per_day <= x_max]
    description = _("Removals caught and precision, as more posts are flagged")
    chart = Chart(description, x_max, 1, _("Posts to review a day"))
    chart.set_ticks(_format_number, format_percent)
    recall = [(preview.per_day, preview.caught / window.removed) for preview in previews]
    chart.add_line([(0, 0), *recall], "primary", _("Removals caught"))
    tooltip = _("This setting")
    chart.add_marker((selected.per_day, selected.caught / window.removed), "primary", tooltip, 6)
    if selected.flagged:
        precision = [(preview.per_day, preview.precision) for preview in previews]
        chart.add_line(precision, "success", _("Flags that were real"))
        chart.add_marker((selected.per_day, selected.precision), "success", tooltip, 6)
    return chart


def plot_thread(
    asked_at: datetime, answers: Sequence[tuple[datetime, float]], forecast: Forecast | None
) -> Chart:
    """Plot the cumulative answer count by hour, followed by `forecast`.

    `answers` has the time and the influence of each answer. Influence sets its marker's size.
    """
    current_time, answer_count = now(), len(answers)
    age = max((current_time - asked_at) / HOUR, 0)
    unit = 1 if age < 24 else 24
    x_max = compute_axis_max((age + min(max(age, 24), 168)) / unit) * unit
    horizons = [(x_max - age) * (step / 24) ** 2 for step in range(25)]
    outlooks = [(age + h, forecast.get_outlook(h, current_time)) for h in horizons if forecast]
    max_count = answer_count + max((max(o.high, o.expected) for _x, o in outlooks), default=0)
    x_title = _("Hours since it was asked") if unit == 1 else _("Days since it was asked")
    description = _("Answers so far, and the forecast")
    chart = Chart(description, x_max, compute_axis_max(max_count), x_title)
    chart.set_ticks(lambda hours: _format_number(hours / unit), _format_number)

    points: list[Point] = [(0, 0)]
    for count, (posted_at, influence) in enumerate(answers, 1):
        hours = min((posted_at - asked_at) / HOUR, age)
        points += [(hours, count - 1), (hours, count)]
        tooltip = _("Influence: %s") % format_percent(influence)
        chart.add_marker((hours, count), "primary", tooltip, 3 + 9 * influence**0.5)
    chart.add_line([*points, (age, answer_count)], "primary", _("Answers so far"))
    if outlooks:
        expected = [(x, answer_count + outlook.expected) for x, outlook in outlooks]
        low = [(x, answer_count + outlook.low) for x, outlook in outlooks]
        high = [(x, answer_count + outlook.high) for x, outlook in outlooks]
        chart.add_line(expected, "primary", _("Forecast"), dashed=True)
        chart.add_band(low, high, "primary", _("Likely range"))
    return chart


def _add_calibration_curve(
    chart: Chart, bins: Sequence[CalibrationBin], format_value: Formatter, label: str
) -> Chart:
    chart.set_ticks(format_value, format_value)
    chart.add_line([(b.predicted, b.observed) for b in bins], "primary", label)
    chart.add_line([(0, 0), (chart.x_max, chart.y_max)], "muted", _("A perfect model"), dashed=True)
    for b in bins:
        tooltip = _("Predicted %(said)s, came to %(happened)s (posts: %(posts)d)") % {
            "said": format_value(b.predicted),
            "happened": format_value(b.observed),
            "posts": b.post_count,
        }
        chart.add_marker((b.predicted, b.observed), "primary", tooltip, 5)
        chart.description += f". {tooltip}"
    return chart


def _format_number(value: float) -> str:
    return number_format(f"{round(value, 2):g}")

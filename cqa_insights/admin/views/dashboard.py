"""The dashboard: health, measured accuracy, and threads that need attention."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django.utils import timezone

from cqa_insights.admin import plots
from cqa_insights.admin.formatting import format_age, format_model_name, format_probability
from cqa_insights.admin.views.base import ModerationView
from cqa_insights.insights import InsightReader
from cqa_insights.models import ReviewItem, TrainingRun
from cqa_insights.models.base import now
from cqa_insights.review import accuracy, queue
from cqa_insights.review.accuracy import MIN_SAMPLE_SIZE, Proportion

State = ReviewItem.State

ACTIVITY_DAYS = 14
MAX_LIST_LENGTH = 5
MIN_CHART_POSTS = 5 * MIN_SAMPLE_SIZE  # with fewer, a calibration chart is mostly noise


class DashboardView(ModerationView):
    template_name = "cqa_insights/admin/dashboard.html"
    active_tab = "dashboard/"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        reader, health = InsightReader(self.request.user), self.health
        outcome_labels = dict(TrainingRun.Outcome.choices)
        return super().get_context_data(
            backlog_age=format_age(health.oldest_unscored_at),
            sweep_age=format_age(health.last_sweep_at),
            training_age=format_age(health.last_training_at),
            training_outcome=outcome_labels.get(health.last_training_outcome, ""),
            model_name=format_model_name(health.live_version),
            trending=[
                (question, format_probability(question.popularity))
                for question in reader.list_trending(MAX_LIST_LENGTH)
            ],
            unanswered=[
                (question, format_probability(outlook.chance))
                for question in reader.list_unanswered(MAX_LIST_LENGTH)
                if (outlook := question.outlook)
            ],
            overlooked=reader.list_overlooked(MAX_LIST_LENGTH),
            **self._get_activity_context(),
            **_get_accuracy_context(),
        )

    def _get_activity_context(self) -> dict[str, Any]:
        """Summarize the current states of the user's newest `queue.COUNT_LIMIT` items."""
        items = queue.get_items(self.request.user).order_by("-flagged_at")
        rows = list(items.values_list("flagged_at", "state", "source")[: queue.COUNT_LIMIT])
        zone = timezone.get_current_timezone()
        counts = Counter((at.astimezone(zone).date(), state) for at, state, _source in rows)
        today = now().astimezone(zone).date()
        days = [today - timedelta(offset) for offset in reversed(range(ACTIVITY_DAYS))]
        return {
            "activity_chart": plots.plot_activity(days, counts) if rows else None,
            "truncated_count": len(rows) if len(rows) == queue.COUNT_LIMIT else 0,
            "upheld_rate": Proportion.from_trials(
                state == State.REMOVED
                for _at, state, source in rows
                if source == ReviewItem.Source.RISK and state in (State.APPROVED, State.REMOVED)
            ),
        }


def _get_accuracy_context() -> dict[str, Any]:
    report = accuracy.load_report()
    missing_live_count = report.live.overall.recall.missing_count
    is_replayed = missing_live_count > 0 and not report.replayed.overall.recall.missing_count
    metrics = report.replayed if is_replayed else report.live
    missing_removal_count = metrics.overall.recall.missing_count
    missing_post_count = MIN_CHART_POSTS - sum(b.post_count for b in metrics.calibration)
    missing_forecast_count = MIN_CHART_POSTS - int(report.interval_coverage.total)
    risk_chart = forecast_chart = None
    if missing_post_count <= 0 and not missing_removal_count:
        risk_chart = plots.plot_risk_calibration(metrics.calibration)
    if missing_forecast_count <= 0:
        forecast_chart = plots.plot_forecast_calibration(report.forecast_calibration)
    return {
        "report": report,
        "report_age": format_age(report.measured_at),
        "is_replayed": is_replayed,
        "group_metrics": (metrics.overall, metrics.newcomers, metrics.regulars),
        "risk_chart": risk_chart,
        "forecast_chart": forecast_chart,
        "missing_live_count": missing_live_count,
        "missing_removal_count": missing_removal_count,
        "missing_post_count": missing_post_count,
        "missing_forecast_count": missing_forecast_count,
    }

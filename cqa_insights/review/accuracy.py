"""The live accuracy of the predictions. A worker stores the report, and the dashboard loads it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from math import sqrt
from statistics import fmean
from typing import NamedTuple, Self

import msgspec
from django.db.models import OuterRef, QuerySet, Subquery
from msgspec import Struct, field

from cqa_insights.history.labels import Label
from cqa_insights.models import Checkpoint, FirstScore, ReviewItem, ReviewPolicy, versions
from cqa_insights.models.base import now
from cqa_insights.review import thresholds
from cqa_insights.review.labels import annotate_labels

CHECKPOINT_NAME = "accuracy"
WINDOW = timedelta(days=180)
MAX_POSTS = 20_000
HIGH_RISK = 0.9
MIN_SAMPLE_SIZE = 20  # of any figure that is displayed
RISK_EDGES = (0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)
COUNT_EDGES = (0.25, 0.5, 1, 1.5, 2, 3, 5, 8, 15, 30)


class Proportion(Struct, frozen=True):
    successes: float = field(default=0, name="hits")
    total: float = field(default=0, name="outcomes")

    @classmethod
    def from_trials(cls, trials: Iterable[bool]) -> Self:
        results = list(trials)
        return cls(sum(results), len(results))

    @property
    def value(self) -> float:
        return self.successes / self.total if self.total else 0

    @property
    def missing_count(self) -> int:
        """The number of further trials needed to reach `MIN_SAMPLE_SIZE`."""
        return max(MIN_SAMPLE_SIZE - int(self.total), 0)

    @property
    def lower_bound(self) -> float:
        """The lower bound of the 95% Wilson score interval."""
        z, n = 1.96, self.total
        margin = z * sqrt(self.successes * (1 - self.value) + z * z / 4)
        return (self.successes + z * z / 2 - margin) / (n + z * z)


class CalibrationBin(Struct, frozen=True):
    predicted: float = field(name="said")
    observed: float = field(name="happened")
    post_count: int = field(name="posts")


class FlaggingMetrics(Struct, frozen=True):
    precision: Proportion = Proportion()
    recall: Proportion = Proportion()
    false_positive_rate: Proportion = field(default=Proportion(), name="false_flags")


class RemovalMetrics(Struct, frozen=True):
    overall: FlaggingMetrics = field(default=FlaggingMetrics(), name="everyone")
    newcomers: FlaggingMetrics = FlaggingMetrics()
    regulars: FlaggingMetrics = FlaggingMetrics()
    calibration: tuple[CalibrationBin, ...] = ()


class AccuracyReport(Struct, frozen=True):
    measured_at: datetime | None = field(default=None, name="at")
    live: RemovalMetrics = RemovalMetrics()
    # For a forum with few live outcomes: the starter's scores of its history, which are held out.
    replayed: RemovalMetrics = RemovalMetrics()
    high_risk_precision: Proportion = field(default=Proportion(), name="very_risky")
    sample_removal_rate: Proportion = field(default=Proportion(), name="spot_checks")
    # Of the number of answers in a question's first day, and of its 80% interval.
    forecast_calibration: tuple[CalibrationBin, ...] = field(default=(), name="forecasts")
    interval_coverage: Proportion = field(default=Proportion(), name="covered")


class LabeledScore(NamedTuple):
    risk: float
    on_merit: float
    is_newcomer: bool
    is_removed: bool
    is_flagged: bool
    is_sampled: bool


def load_report() -> AccuracyReport:
    """Return the stored report, or an empty one."""
    data = Checkpoint.objects.get_value(CHECKPOINT_NAME)
    return msgspec.json.decode(data or "{}", type=AccuracyReport)


def update_report() -> AccuracyReport:
    """Compute and store the report. A post of either label counts only after the label delay."""
    card = versions.get_live_card()
    threshold = thresholds.get_active_threshold(ReviewPolicy.get_current())
    label_delay = timedelta(hours=card.waiting_hours if card else 0)
    scores = FirstScore.objects.filter(posted_at__gte=now() - WINDOW).order_by("-posted_at")
    mature = scores.filter(posted_at__lte=now() - label_delay)
    live = _load_labeled_scores(mature.filter(live=True))
    replayed = [
        score._replace(is_flagged=score.on_merit >= threshold, is_sampled=False)
        for score in _load_labeled_scores(mature.filter(live=False, version=None))
    ]
    forecasts = scores.filter(
        live=True,
        posted_at__lte=now() - timedelta(days=1),
        answers_in_a_day__isnull=False,
        post__deleted=False,
        post__question_insight__isnull=False,
    ).values_list(
        "answers_in_a_day",
        "post__question_insight__first_day_answers",
        "answers_low",
        "answers_high",
    )[:MAX_POSTS]
    report = AccuracyReport(
        measured_at=now(),
        live=_compute_removal_metrics(live),
        replayed=_compute_removal_metrics(replayed),
        high_risk_precision=_get_removal_rate(s for s in live if s.on_merit >= HIGH_RISK),
        sample_removal_rate=_get_removal_rate(s for s in live if s.is_sampled),
        forecast_calibration=_compute_calibration(
            ((predicted or 0, observed) for predicted, observed, *_ in forecasts), COUNT_EDGES
        ),
        interval_coverage=Proportion.from_trials(
            (low or 0) <= observed <= (high or 0) for _, observed, low, high in forecasts
        ),
    )
    Checkpoint.objects.set_value(CHECKPOINT_NAME, msgspec.json.encode(report).decode())
    return report


def _load_labeled_scores(scores: QuerySet[FirstScore]) -> list[LabeledScore]:
    """Join `scores` with their labels and items, and omit the posts whose label is unknown."""
    item = ReviewItem.objects.filter(post=OuterRef("pk")).order_by()
    rows = (
        annotate_labels(scores)
        .annotate(source=Subquery(item.values("source")), state=Subquery(item.values("state")))
        .values_list("risk", "risk_on_merit", "newcomer", "label", "source", "state")
    )
    decided = (ReviewItem.State.APPROVED, ReviewItem.State.REMOVED)
    return [
        LabeledScore(
            risk,
            on_merit,
            is_newcomer,
            is_removed=label == Label.REMOVED,
            is_flagged=source == ReviewItem.Source.RISK,
            is_sampled=source == ReviewItem.Source.SAMPLE and state in decided,
        )
        for risk, on_merit, is_newcomer, label, source, state in rows[:MAX_POSTS]
        if label != Label.UNKNOWN
    ]


def _get_removal_rate(scores: Iterable[LabeledScore]) -> Proportion:
    return Proportion.from_trials(score.is_removed for score in scores)


def _compute_removal_metrics(scores: Sequence[LabeledScore]) -> RemovalMetrics:
    return RemovalMetrics(
        overall=_compute_flagging_metrics(scores),
        newcomers=_compute_flagging_metrics([s for s in scores if s.is_newcomer]),
        regulars=_compute_flagging_metrics([s for s in scores if not s.is_newcomer]),
        calibration=_compute_calibration(((s.risk, s.is_removed) for s in scores), RISK_EDGES),
    )


def _compute_flagging_metrics(scores: Sequence[LabeledScore]) -> FlaggingMetrics:
    flagged = _get_removal_rate(s for s in scores if s.is_flagged)
    unflagged = _get_removal_rate(s for s in scores if not s.is_flagged)
    # A bad post that nobody reviews is never removed, so estimate their number from spot checks.
    sampled = _get_removal_rate(s for s in scores if s.is_sampled)
    estimate = 0 if sampled.missing_count else sampled.value * unflagged.total
    false_negatives = max(unflagged.successes, estimate)
    return FlaggingMetrics(
        flagged,
        Proportion(flagged.successes, flagged.successes + false_negatives),
        Proportion.from_trials(s.is_flagged for s in scores if not s.is_removed),
    )


def _compute_calibration(
    pairs: Iterable[tuple[float, float]], edges: Sequence[float]
) -> tuple[CalibrationBin, ...]:
    """Bin (predicted, observed) `pairs` by `edges`, merging bins up to `MIN_SAMPLE_SIZE`."""
    by_index: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for pair in pairs:
        by_index[bisect_right(edges, pair[0])].append(pair)
    bins: list[list[tuple[float, float]]] = [[]]
    for _, members in sorted(by_index.items(), reverse=True):
        bins[-1] += members
        if len(bins[-1]) >= MIN_SAMPLE_SIZE:
            bins.append([])
    if len(bins) > 1:
        bins[-2] += bins[-1]
    return tuple(
        CalibrationBin(fmean(x for x, _ in members), fmean(y for _, y in members), len(members))
        for members in reversed(bins[:-1])
    )

from datetime import timedelta

import pytest
from django.utils import timezone

from cqa_insights.models import FirstScore, LedgerPost, LedgerThread, ReviewItem
from cqa_insights.review import accuracy
from cqa_insights.review.accuracy import Proportion

pytestmark = pytest.mark.django_db


def create_scores(count, risk, removed=False, item=None, days=20, **fields):
    """Store `count` scored posts. `item` is the source and the state of their items, if any."""
    at, start = timezone.now() - timedelta(days=days), LedgerPost.objects.count()
    thread = LedgerThread.objects.get_or_create(key="past")[0]
    posts = LedgerPost.objects.bulk_create(
        LedgerPost(
            f"past{n}", thread.pk, "question", posted_at=at, label="removed" if removed else "kept"
        )
        for n in range(start, start + count)
    )
    score = {"risk": risk, "risk_on_merit": risk, "newcomer": False, "live": True, **fields}
    FirstScore.objects.bulk_create(
        FirstScore(post=post, posted_at=at, scored_at=at, **score) for post in posts
    )
    ReviewItem.objects.bulk_create(
        ReviewItem(post=post.pk, source=item[0], state=item[1], risk=risk, priority=risk)
        for post in (posts if item else ())
    )


def test_metrics_for_newcomers_and_regulars():
    create_scores(30, 0.95, True, ("risk", "removed"))
    create_scores(10, 0.5, False, ("risk", "approved"), newcomer=True)
    create_scores(10, 0.05, True)
    create_scores(40, 0.05, newcomer=True)
    create_scores(7, 0.9, False, ("risk", "open"))  # no outcome yet
    create_scores(9, 0.9, True, live=False, version=3)  # a model that may have learned from them
    report = accuracy.update_report()
    assert report == accuracy.load_report()
    assert report.live.overall.precision == report.live.overall.recall == Proportion(30, 40)
    assert report.live.newcomers.false_positive_rate == Proportion(10, 50)
    assert report.live.regulars.false_positive_rate.missing_count == 20
    assert report.high_risk_precision == Proportion(30, 30)
    assert report.replayed.overall.recall == Proportion()
    assert [(b.post_count, b.observed) for b in report.live.calibration] == [(60, 1 / 6), (30, 1)]


def test_recall_estimates_false_negatives_from_samples():
    create_scores(20, 0.9, True, ("risk", "removed"))
    create_scores(2, 0.05, True, ("sample", "removed"))
    create_scores(18, 0.05, False, ("sample", "approved"))
    create_scores(180, 0.05)
    assert accuracy.update_report().live.overall.recall.value == pytest.approx(20 / (20 + 20))


def test_posts_within_label_delay_are_excluded(flag_question):
    flag_question()
    LedgerPost.objects.update(label="removed")
    ReviewItem.objects.update(state="removed")
    assert accuracy.update_report().live.overall.precision == Proportion()
    FirstScore.objects.update(posted_at=timezone.now() - timedelta(days=90))
    report = accuracy.update_report()
    assert report.live.overall.precision == Proportion(1, 1)
    assert report.interval_coverage.total == 1


def test_wilson_lower_bound():
    assert Proportion(81, 263).lower_bound == pytest.approx(0.2553, abs=1e-4)
    assert Proportion().lower_bound == 0

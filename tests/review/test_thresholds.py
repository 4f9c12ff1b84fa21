from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from cqa_insights.models import FirstScore, ReviewPolicy, versions
from cqa_insights.review import thresholds
from cqa_insights.review.thresholds import PostScore, ScoreWindow
from tests.helpers import create_question, create_topic

OUTCOMES = st.sampled_from([(True, True), (False, True), (False, False)])
POSTS = st.lists(
    st.builds(lambda n, outcome: PostScore(n / 20, *outcome), st.integers(0, 20), OUTCOMES)
)


def build_window(*groups):
    scores = [PostScore(risk, removed) for count, risk, removed in groups for _ in range(count)]
    return ScoreWindow(sorted(scores, reverse=True), 30)


@given(POSTS, st.integers(0, 30))
def test_workload_is_never_exceeded(posts, count):
    window = ScoreWindow(sorted(posts, reverse=True), 30)
    assert window.preview_threshold(window.find_threshold_for_count(count)).flagged <= count


@given(POSTS, st.floats(0.05, 0.95))
def test_precision_is_met_at_the_lowest_threshold_that_can(posts, precision):
    window = ScoreWindow(sorted(posts, reverse=True), 30)
    labeled = [post for post in posts if post.is_labeled]
    candidates = [
        post.risk for post in labeled if window.preview_threshold(post.risk).precision >= precision
    ]
    assert window.find_threshold_for_precision(precision) == min(candidates, default=1)


def test_threshold_meets_each_strategy(db):
    window = build_window((30, 0.8, True), (30, 0.4, False), (60, 0.2, False), (900, 0.01, False))

    def count_flags(**fields):
        return window.preview_threshold(
            thresholds.compute_threshold(ReviewPolicy(**fields), window)
        ).flagged

    for per_day, percent, expected in [(1, 90, 30), (2, 50, 60)]:
        assert count_flags(strategy="workload", per_day=per_day) == expected
        assert count_flags(strategy="precision", precision_percent=percent) == expected
    assert count_flags(strategy="workload", per_day=500) == 120  # harmless posts never fill a quota
    small_window = build_window((3, 0.8, True), (3, 0.1, False))
    assert thresholds.compute_threshold(ReviewPolicy(strategy="precision"), small_window) is None


def test_automatic_threshold_is_bounded(flag_question):
    flag_question()
    above = (versions.get_live_card().threshold + thresholds.MAX_AUTOMATIC_THRESHOLD) / 2
    overestimated = build_window((10, 0.95, True), (290, above, False))
    assert (
        overestimated.preview_threshold(
            thresholds.compute_threshold(ReviewPolicy(), overestimated)
        ).flagged
        == 10
    )
    spam_window = build_window((900, 0.95, True), (100, 0.01, False))
    for policy in (ReviewPolicy(), ReviewPolicy(strategy="workload", per_day=1)):
        policy.threshold = thresholds.compute_threshold(policy, spam_window)
        assert spam_window.preview_threshold(thresholds.get_active_threshold(policy)).flagged == 900


def test_flagging_uses_updated_threshold(flag_question, work):
    for risk in (70, 80):
        create_question(body=f"risk={risk}")
    create_question(body="risk=99", topic=create_topic("chat"))
    work(sweeping=False)
    FirstScore.objects.update(posted_at=timezone.now() - timedelta(hours=1))
    ReviewPolicy.objects.update(strategy="workload", per_day=1, exempt_topics=["chat"])
    thresholds.update_threshold()
    assert ReviewPolicy.get_current().threshold == pytest.approx(0.7)
    assert not flag_question(65)[1]
    assert flag_question(75)[1]

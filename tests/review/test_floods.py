"""A flood of spam makes the queue no less sensitive, and is clustered."""

from datetime import timedelta
from random import Random
from string import ascii_lowercase

import pytest
from django.utils import timezone

from cqa_insights.history.events import PostKind
from cqa_insights.models import FirstScore, LedgerPost, LedgerThread, ReviewItem, ReviewPolicy
from cqa_insights.review import clusters, thresholds
from tests.helpers import create_question


def create_scores(name, count, risk, period, label="kept"):
    """Store `count` scored posts, evenly spread over the last `period`."""
    thread, end = LedgerThread.objects.create(key=name), timezone.now()
    posts = LedgerPost.objects.bulk_create(
        LedgerPost(
            key=f"{name}{index}",
            thread=thread,
            kind=PostKind.ANSWER,
            posted_at=end - period * (index + 1) / count,
            label=label,
        )
        for index in range(count)
    )
    score = {"risk": risk, "risk_on_merit": risk, "newcomer": False, "live": True}
    FirstScore.objects.bulk_create(
        FirstScore(post=post, posted_at=post.posted_at, scored_at=end, **score) for post in posts
    )


def get_threshold():
    thresholds.update_threshold()
    return thresholds.get_active_threshold(ReviewPolicy.get_current())


@pytest.mark.parametrize("strategy", ReviewPolicy.Strategy.values)
@pytest.mark.parametrize(
    ("risk", "label", "period"),
    [
        (0.99, "removed", timedelta(minutes=3)),
        (0.45, "kept", timedelta(minutes=3)),
        (0.7, "kept", timedelta(hours=10)),
    ],
)
def test_flood_does_not_raise_the_threshold(flag_question, strategy, risk, label, period):
    flag_question(1)
    ReviewPolicy.objects.update(strategy=strategy, per_day=2)
    month = timedelta(days=29)
    create_scores("bad", 20, 0.35, month, "removed")
    create_scores("borderline", 60, 0.1, month)
    create_scores("good", 100, 0.01, month)
    before = get_threshold()
    assert before <= 0.35
    create_scores("flood", 500, risk, period, label)
    assert get_threshold() <= before


def test_steady_spam_does_not_raise_the_automatic_threshold(flag_question):
    flag_question(1)
    before = get_threshold()
    create_scores("spam", 300, 0.95, timedelta(days=29))
    assert get_threshold() == before


def test_steady_traffic_is_not_a_flood():
    random, start = Random(0), timezone.now()
    times = [start + timedelta(days=30 * random.random()) for _ in range(10_000)]
    assert thresholds.find_floods(times, 30) == set()


@pytest.mark.parametrize("shared", ["link", "text"])
def test_flood_from_many_accounts_is_clustered(forum, work, monkeypatch, shared):
    monkeypatch.setattr(clusters, "MAX_CLUSTER_SIZE", 4)
    random = Random(0)

    def create_body(host):
        words = ("".join(random.choices(ascii_lowercase, k=6)) for _ in range(40))
        return f"{' '.join(words)} https://{host}/{random.random()} cheap pills risk=90"

    for index in range(6):
        body = create_body("shop.example") if shared == "link" else "cheap pills risk=90"
        create_question("Hi", f"spammer{index}", body=body)
    create_question("Hi", "unrelated", body=create_body("other.example"))
    work(sweeping=False)
    keys = list(ReviewItem.objects.values_list("cluster", flat=True))
    assert sorted(map(keys.count, set(keys))) == [1, 2, 4]

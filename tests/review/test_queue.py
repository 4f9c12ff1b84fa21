from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.django import TestCase

from cqa_insights.history.events import PostKind
from cqa_insights.models import ReviewItem
from cqa_insights.review import queue, wording
from tests.helpers import create_answer, create_question, create_topic, get_key
from tests.review.fixtures import SPAM

ITEM_SPECS = st.lists(st.tuples(st.sampled_from([0.2, 0.5, 0.9]), st.integers(0, 8)), max_size=12)


def create_items(specs):
    start = ReviewItem.objects.count()
    return [
        ReviewItem.objects.create(post=f"q{n}", cluster=f"r{cluster}", priority=risk, risk=risk)
        for n, (risk, cluster) in enumerate(specs, start)
    ]


class TestPaging(TestCase):
    @settings(max_examples=25)
    @given(ITEM_SPECS, ITEM_SPECS)
    def test_inserts_neither_repeat_nor_skip_rows(self, before, during):
        existing = create_items(before)
        clusters, after = [], None
        pending = queue.filter_items(ReviewItem.objects.all())
        while page := queue.get_pending_clusters(pending, after, 2):
            clusters, after = clusters + page, page[-1][0].pk
            create_items([during.pop()] if during else [])
        listed = [item for cluster in clusters for item in cluster]
        assert len(listed) == len(set(listed))
        assert set(existing) <= set(listed)
        assert [cluster[0].priority for cluster in clusters] == sorted(
            r[0].priority for r in clusters
        )[::-1]


def test_each_post_kind_has_a_label():
    assert ReviewItem.Kind.values == list(PostKind)


def test_filters(forum, work, moderator):
    spam = create_question("Pills", body=f"{SPAM} risk=90", topic=create_topic("Äpfel"))
    vague = create_question("100% rye?", body="risk=70")
    answer = create_answer(vague, "risk=60", "Jürgen")
    work()
    ReviewItem.objects.filter(post=get_key(vague)).update(
        posted_at=timezone.now() - timedelta(days=8)
    )
    for filters, posts in [
        ({}, [spam, vague, answer]),
        ({"state": "removed"}, []),
        ({"kind": "answer"}, [answer]),
        ({"topic": "bread"}, [vague, answer]),
        ({"topic": "BREAD"}, [vague, answer]),
        ({"topic": "äpfel"}, [spam]),
        ({"topic": "missing"}, []),
        ({"search": "JÜRG"}, [answer]),
        ({"search": "asker rye"}, [vague]),
        ({"reason": "spam"}, [spam]),
        ({"reason": "report"}, []),
        ({"age": "hour"}, [spam, answer]),
        ({"age": "older"}, [vague]),
        ({"search": "PHARMACY pills"}, [spam]),
        ({"search": "%"}, [vague]),
    ]:
        matches = queue.search_items(moderator, queue.get_items(moderator), **filters)
        assert [item.post for item in matches] == [get_key(post) for post in posts], filters


@pytest.mark.parametrize(("item_count", "expected"), [(999, "999"), (1200, "999+")])
def test_counting_stops_at_a_limit(moderator, item_count, expected):
    ReviewItem.objects.bulk_create(
        ReviewItem(post=n, priority=1, risk=1) for n in range(item_count)
    )
    assert wording.format_count(queue.count_pending_items(moderator)) == expected

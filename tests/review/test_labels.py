"""The stored labels, and their use by live accuracy and training."""

from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.db.models import Value
from django.db.models.functions import Replace

from cqa_insights.history.events import Close, Delete
from cqa_insights.models import FirstScore, LedgerEvent, LedgerPost, LedgerThread
from cqa_insights.models.base import now
from cqa_insights.review import accuracy, decisions
from cqa_insights.review.accuracy import Proportion
from cqa_insights.review.labels import get_pending_posts
from cqa_insights.sync.reconciliation import ObservedState, reconcile_events
from example_site.forum.models import Question
from tests.helpers import create_question
from tests.ml.factories import hour, question


def test_unknown_deletion_is_neither_true_nor_false_flag(flag_question, work):
    flag_question()
    assert get_pending_posts().count() == 1
    Question._base_manager.all().delete()
    work()
    FirstScore.objects.update(posted_at=now() - timedelta(days=90))
    assert LedgerPost.objects.get().label == "unknown"
    flagging = accuracy.update_report().live.overall
    assert flagging.precision == flagging.false_positive_rate == Proportion(0, 0)


@pytest.mark.parametrize("action", ["close", "remove"])
@pytest.mark.parametrize("reason", ["solved", "Resolved", " merged", "unknown"])
def test_free_text_reason_does_not_cancel_removal(flag_question, work, moderator, action, reason):
    _, item = flag_question()
    assert decisions.decide_items(moderator, {item.pk: item.revision}, action, reason).succeeded
    work()
    assert LedgerPost.objects.get().label == "removed"


def test_deletion_by_moderator_replaces_ended_hold():
    hold = Delete(at=hour(1), post="q", by="system", reason="unknown")
    forum_events = [question(), Delete(at=hour(2), post="q", reason="unknown")]
    observed = ObservedState(
        forum_events, attribute_deletion=lambda post, unknown: Delete(at=unknown.at, post=post.id)
    )
    assert reconcile_events([question(), hold], observed, hour(3))[2:] == [
        Delete(at=hour(2), post="q")
    ]


def test_migration_labels_stored_posts(work):
    for _ in range(4):
        create_question()
    work()
    keys = sorted(LedgerPost.objects.values_list("key", flat=True))
    events = [
        Close(at=now(), post=keys[0], reason="spam"),
        Close(at=now(), post=keys[1], reason="solved"),
        Delete(at=now(), post=keys[2], reason="unknown"),
    ]
    LedgerEvent.objects.bulk_create(
        LedgerEvent.from_event(event.post, event, now()) for event in events
    )
    LedgerEvent.objects.update(data=Replace("data", Value('"solved"'), Value('" Solved"')))
    LedgerPost.objects.filter(key__in=keys[:2]).update(closed=True, removed_at=now())
    LedgerPost.objects.filter(key=keys[2]).update(deleted=True)

    migration = import_module("cqa_insights.migrations.0003_fill_new_columns")
    migration.fill_post_labels(apps, SimpleNamespace(connection=connection))

    posts = LedgerPost.objects.in_bulk()
    assert [posts[key].label for key in keys] == ["removed", "kept", "unknown", "kept"]
    assert [bool(posts[key].removed_at) for key in keys] == [True, False, False, False]
    assert LedgerThread.objects.get(stage=LedgerThread.Stage.UNREAD).key == keys[1]

from datetime import timedelta

import pytest
from django.core import serializers
from django.utils import timezone

from cqa_insights import review
from cqa_insights.models import AuditEntry, ReviewItem, Subscription
from cqa_insights.privacy import erase_user
from cqa_insights.review import claims, digest, holds
from cqa_insights.workers import retention
from example_site.forum.models import Question
from tests.helpers import create_user, create_vote
from tests.review.fixtures import SPAM, decide_item, edit_post, undo_item


def serialize_queue():
    models = (ReviewItem, AuditEntry, Subscription)
    return serializers.serialize("json", [row for m in models for row in m.objects.all()])


def test_erased_text_is_not_stored_again(flag_question, work, moderator):
    pending, _ = flag_question(title="Secret one", by="gone")
    edit_post(pending, "Secret two, risk=90")
    _, removed = flag_question(title="Secret three", by="gone")
    decide_item(moderator, removed, "remove", "Secret four")
    assert len(review.export_user(str(create_user("gone").pk))["review_items"]) == 2

    erase_user(create_user("gone"))
    create_vote(pending)
    work()
    assert "Secret" not in serialize_queue()
    assert set(ReviewItem.objects.values_list("author", "state")) == {("", "open"), ("", "removed")}
    assert undo_item(moderator, removed).succeeded
    work()
    assert "Secret" not in serialize_queue()


def test_erased_moderators_decisions_are_anonymized(flag_question, moderator):
    decide_item(moderator, flag_question()[1], reason="Secret")
    claims.claim_items(moderator, [flag_question()[1].pk])
    digest.subscribe(moderator, "https://forum.example/moderate/")
    entries = review.export_user(str(moderator.pk))["moderation"]
    assert [entry["event"] for entry in entries] == ["approve"]
    review.erase_user(str(moderator.pk))
    rows = ReviewItem.objects.values_list("state", "decided_by", "claimed_by")
    assert list(rows) == [("approved", "", ""), ("open", "", "")]
    assert (AuditEntry.objects.get().actor, Subscription.objects.count()) == ("", 0)
    assert "Secret" not in serialize_queue()


@pytest.mark.parametrize("action", ["hold", "remove"])
def test_erasure_removes_user_id_from_snapshots(flag_question, moderator, action):
    erased, other = create_user("erased"), create_user("other")
    for user in (erased, other):
        question, item = flag_question(body=f"risk=80 {user}")
        Question.objects.filter(pk=question.pk).update(deleted_by=user)  # deleted, then restored
        if action == "hold":
            holds.apply_hold(item, timezone.now())
        else:
            decide_item(moderator, item, action)
    review.erase_user(str(erased.pk))
    items = ReviewItem.objects.order_by("pk")
    snapshots = [item.hold_data.get("snapshot") or item.undo_data["action"] for item in items]
    assert [snapshot["fields_before"] for snapshot in snapshots] == [
        {"deleted_at": None},
        {"deleted_at": None, "deleted_by": other.pk},
    ]
    holds.expire_holds()
    undo_item(moderator, items[0])
    assert Question.objects.earliest("pk").deleted_at is None


def test_pruning_drops_the_text_of_old_decisions_only(flag_question, moderator):
    decide_item(moderator, flag_question(body=f"{SPAM} risk=90")[1], "remove")
    flag_question(title="Still waiting")
    retention.prune_review_items(timezone.now() - timedelta(days=1))
    assert "pharmacy" in serialize_queue()
    retention.prune_review_items(timezone.now())
    assert "pharmacy" not in serialize_queue()
    assert "Still waiting" in serialize_queue()

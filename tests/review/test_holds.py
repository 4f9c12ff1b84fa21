from datetime import timedelta

import msgspec
import pytest
from django.utils import timezone

from cqa_insights import capture
from cqa_insights.forums.base import ActionError
from cqa_insights.models import AuditEntry, Checkpoint, LedgerPost, ReviewItem, ReviewPolicy
from cqa_insights.review import accuracy, holds
from cqa_insights.review.accuracy import AccuracyReport, Proportion
from example_site.forum.models import Answer, Question
from tests.helpers import create_answer, create_question, create_user, get_key, run_commit_hooks
from tests.review.fixtures import decide_item, get_conflict_codes, get_item, undo_item


def store_high_risk_precision(successes, total):
    precision = Proportion(successes, total)
    report = AccuracyReport(measured_at=timezone.now(), high_risk_precision=precision)
    Checkpoint.objects.set_value(accuracy.CHECKPOINT_NAME, msgspec.json.encode(report).decode())


def is_hidden(question):
    return Question.objects.get(pk=question.pk).deleted_at is not None


@pytest.fixture
def held_question(flag_question, work):
    store_high_risk_precision(99, 100)
    ReviewPolicy.objects.update(hold=True)
    question, _ = flag_question(97)
    work()
    assert is_hidden(question)
    return question


@pytest.mark.parametrize(
    ("opted_in", "successes", "total", "risk"),
    [(False, 99, 100, 97), (True, 5, 5, 97), (True, 85, 100, 97), (True, 99, 100, 80)],
)
def test_hold_needs_opt_in_precision_and_high_risk(flag_question, opted_in, successes, total, risk):
    store_high_risk_precision(successes, total)
    ReviewPolicy.objects.update(hold=opted_in)
    assert not is_hidden(flag_question(risk)[0])


@pytest.mark.parametrize("action", ["approve", "remove"])
def test_only_the_decision_sets_the_label(held_question, work, moderator, action):
    assert get_item(held_question).state == "open"
    assert LedgerPost.objects.get().removed_at is None
    assert decide_item(moderator, get_item(held_question), action).succeeded
    work()
    assert (
        is_hidden(held_question)
        == bool(LedgerPost.objects.get().removed_at)
        == (action == "remove")
    )
    assert get_item(held_question).held_until is None


def test_expired_hold_leaves_item_pending(held_question, work):
    holds.expire_holds()
    assert is_hidden(held_question)
    ReviewItem.objects.update(held_until=timezone.now() - timedelta(seconds=1))
    work()
    assert not is_hidden(held_question)
    assert (get_item(held_question).state, get_item(held_question).held_until) == ("open", None)


def test_restore_and_removal_in_forum_end_hold(held_question, work, moderator):
    for change in ({"deleted_at": None}, {"deleted_at": timezone.now(), "deleted_by": moderator}):
        Question.objects.update(**change)
        work()
    assert (get_item(held_question).state, get_item(held_question).held_until) == ("removed", None)


def test_post_deleted_during_scoring_is_not_held(flag_question, work, moderator):
    question, item = flag_question(97)
    Question.objects.update(deleted_at=timezone.now(), deleted_by=moderator)
    holds.apply_hold(item, timezone.now())
    holds.expire_holds()
    assert is_hidden(question)


def test_hard_deletion_of_held_post_resolves_item(held_question, work):
    held_question.delete()
    work()
    assert not ReviewItem.objects.filter(state="open")


def expire_holds():
    ReviewItem.objects.exclude(held_until=None).update(held_until=timezone.now())
    holds.expire_holds()


def save_in_request(rf, post, user, update_fields=None, **values):
    """Save `values` to `post` as a request by `user` would, under our middleware."""
    request = rf.post("/")
    request.user = user
    post.refresh_from_db()
    vars(post).update(values)
    with capture.buffer_changes(request) as changes:
        post.save(update_fields=update_fields)
        run_commit_hooks()
    capture.save_changes(changes)


@pytest.mark.parametrize("forum", ["FullForum", "FieldlessForum", "BooleanForum"], indirect=True)
@pytest.mark.parametrize(
    ("deleter", "is_synced", "trigger"),
    [
        ("mod", False, "expiry"),
        ("mod", True, "expiry"),
        ("asker", False, "approval"),
        ("asker", True, "approval"),
    ],
)
def test_held_post_deleted_in_the_forum_stays_deleted(
    forum, held_question, work, moderator, rf, deleter, is_synced, trigger
):
    item, user = get_item(held_question), create_user(deleter)
    save_in_request(rf, held_question, user, deleted_at=timezone.now(), deleted_by_id=user.pk)
    if is_synced:
        work(sweeping=False)
    if trigger == "expiry":
        expire_holds()
    else:
        assert get_conflict_codes(decide_item(moderator, item)) == ["decided"]
    work(sweeping=False)
    assert Question.objects.get().deleted_by == user
    assert is_hidden(held_question)
    assert get_item(held_question).state != "open"
    assert not AuditEntry.objects.filter(event="lapse")


def test_deletion_without_signal_overrides_hold(held_question, moderator):
    Question.objects.update(deleted_at=timezone.now(), deleted_by=moderator)
    expire_holds()
    assert is_hidden(held_question)


@pytest.mark.parametrize("forum", ["BooleanForum"], indirect=True)
@pytest.mark.parametrize("is_synced", [False, True])
def test_other_saves_do_not_count_as_a_deletion(
    forum, held_question, work, moderator, rf, is_synced
):
    save_in_request(rf, held_question, create_user("asker"), body="Reworded, risk=97")
    save_in_request(rf, held_question, create_user("bystander"))
    save_in_request(rf, held_question, moderator, update_fields=["edited_at"])
    if is_synced:
        work(sweeping=False)
    expire_holds()
    assert not is_hidden(held_question)


@pytest.mark.parametrize("forum", ["BooleanForum"], indirect=True)
@pytest.mark.parametrize("edit_fields", [None, ["body"]])
@pytest.mark.parametrize("deletion_fields", [None, ["deleted_at"]])
def test_edit_does_not_mask_a_later_deletion(
    forum, held_question, moderator, rf, edit_fields, deletion_fields
):
    save_in_request(rf, held_question, create_user("asker"), edit_fields, body="Reworded, risk=97")
    save_in_request(rf, held_question, moderator, deletion_fields)
    expire_holds()
    assert is_hidden(held_question)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_migrated_hold_has_no_snapshot_but_detects_a_deletion(held_question, is_deleted):
    ReviewItem.objects.update(hold_data={"checked_at": timezone.now().isoformat()})
    if is_deleted:
        Question.objects.update(deleted_at=timezone.now())
    expire_holds()
    assert is_hidden(held_question) == is_deleted


@pytest.mark.parametrize("action", ["approve", "close", "remove", "delete"])
def test_undo_resumes_the_hold(held_question, work, moderator, action):
    item = get_item(held_question)
    assert decide_item(moderator, item, action).succeeded
    work(sweeping=False)
    assert undo_item(moderator, item).succeeded
    work(sweeping=False)
    assert is_hidden(held_question)
    assert (get_item(held_question).state, get_item(held_question).held_until) == (
        "open",
        item.held_until,
    )
    assert LedgerPost.objects.get().removed_at is None
    expire_holds()
    assert not is_hidden(held_question)


@pytest.mark.parametrize("forum", ["FullForum", "FieldlessForum", "BooleanForum"], indirect=True)
@pytest.mark.parametrize("first_step", ["expiry", "old thread", "new thread"])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_hold_follows_an_answer_moved_without_signal(
    forum, work, moderator, rf, first_step, is_deleted
):
    store_high_risk_precision(99, 100)
    ReviewPolicy.objects.update(hold=True)
    old, new = create_question(), create_question()
    answer = create_answer(old, "risk=97")
    work(sweeping=False)
    assert get_item(answer).held_until
    Answer.objects.update(question=new)
    if first_step == "expiry":
        expire_holds()
    elif first_step == "old thread":
        capture.record_change(get_key(old))
    else:
        capture.record_change(get_key(new))
    work(sweeping=False)
    if is_deleted:
        save_in_request(rf, answer, moderator, deleted_at=timezone.now())
    work()
    expire_holds()
    work(sweeping=False)
    assert bool(Answer.objects.get().deleted_at) == is_deleted
    assert (get_item(answer).state == "open") != is_deleted
    assert (get_item(answer).thread, get_item(answer).hold_data) == (get_key(new), {})
    assert is_deleted or LedgerPost.objects.get(pk=get_key(answer)).removed_at is None


def test_item_stays_pending_if_hiding_fails(forum, flag_question, monkeypatch, caplog):
    def raise_error(*args):
        raise ActionError("It is the best answer.")

    store_high_risk_precision(99, 100)
    ReviewPolicy.objects.update(hold=True)
    monkeypatch.setattr(forum, "perform", raise_error)
    _, item = flag_question(97)
    assert (item.state, item.held_until) == ("open", None)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]

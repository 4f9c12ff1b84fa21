from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from threading import Barrier
from uuid import uuid4

import pytest
from django.db import connections
from django.utils import timezone

from cqa_insights import review, signals
from cqa_insights.forums.base import ActionError
from cqa_insights.models import AuditEntry, LedgerPost, ReviewItem
from cqa_insights.review import claims, decisions, queue
from example_site.forum.models import Question
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    create_user,
    get_key,
    run_commit_hooks,
)
from tests.review.fixtures import decide_item, edit_post, get_conflict_codes, get_item, undo_item


def get_label(question):
    post = LedgerPost.objects.get(pk=get_key(question))
    return "removed" if post.removed_at else "kept" if post.approved else None


def is_open(question):
    return Question.objects.filter(pk=question.pk, deleted_at=None, closed_at=None).exists()


@pytest.mark.parametrize("action", ["approve", "close", "remove"])
def test_decision_sets_label_and_undo_clears_it(flag_question, work, moderator, action):
    question, item = flag_question()
    assert decide_item(moderator, item, action, "off topic").succeeded == [item]
    work()
    assert get_label(question) == ("kept" if action == "approve" else "removed")
    assert is_open(question) == (action == "approve")

    assert undo_item(moderator, item).succeeded == [item]
    work()
    assert (get_label(question), is_open(question)) == (None, True)
    assert get_item(question).state == "open"
    log = AuditEntry.objects.order_by("pk").values_list("actor", "action", "note", "risk")
    assert list(log) == [(str(moderator.pk), action, "off topic", 0.8)] * 2
    assert get_conflict_codes(undo_item(moderator, item)) == ["final"]


def test_signal_is_sent_on_commit_and_errors_are_ignored(flag_question, moderator):
    received = []

    def receive_signal(item, user, action, reason, **kwargs):
        received.append((item.state, user, action, reason))
        raise RuntimeError

    signals.post_decided.connect(receive_signal)
    assert decide_item(moderator, flag_question()[1], "remove", "spam").succeeded
    assert not received
    run_commit_hooks()
    assert received == [("removed", moderator, "remove", "spam")]


def test_conflict_names_the_earlier_decision(flag_question, moderator):
    question, item = flag_question()
    decide_item(create_moderator("ana"), item, "close")
    (conflict,) = decide_item(moderator, item, "remove").conflicts
    assert conflict.code == "decided"
    assert "Closed by ana" in conflict.message
    assert Question.objects.get(pk=question.pk).deleted_at is None


@pytest.mark.django_db(transaction=True)
def test_one_of_concurrent_decisions_succeeds(flag_question):
    question, item = flag_question()
    actions = ["approve", "remove", "close", "approve"]
    moderators, barrier = [create_moderator(f"mod{n}") for n in range(4)], Barrier(4)

    def send_decision(user, action):
        barrier.wait()
        with closing(connections["default"]):
            return get_conflict_codes(decide_item(user, item, action))

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(send_decision, moderators, actions))
    assert sorted(results) == [[], ["decided"], ["decided"], ["decided"]]
    applied_action = actions[results.index([])]
    assert AuditEntry.objects.get().action == applied_action
    assert is_open(question) == (applied_action == "approve")


def test_claim_is_exclusive_until_it_expires(flag_question, moderator):
    _, item = flag_question()
    assert claims.claim_items(create_moderator("ana"), [item.pk]).succeeded
    for result in (
        decide_item(moderator, item),
        claims.claim_items(moderator, [item.pk]),
        claims.release_items(moderator, [item.pk]),
    ):
        assert get_conflict_codes(result) == ["claimed"]
    ReviewItem.objects.update(claimed_until=timezone.now() - timedelta(seconds=1))
    assert decide_item(moderator, item).succeeded


@pytest.mark.parametrize("is_synced", [True, False])
def test_edit_after_reading_is_a_conflict(flag_question, work, moderator, is_synced):
    question, item = flag_question()
    edit_post(question, "New words, risk=90")
    if is_synced:
        work()
    assert get_conflict_codes(decide_item(moderator, item)) == ["edited"]
    work()
    item = get_item(question)
    assert (item.text, item.risk) == ("New words, risk=90", 0.9)
    assert item.earlier_text.endswith("risk=80")
    assert decide_item(moderator, item).succeeded


def test_batch_reports_conflicts_and_continues(forum, work, moderator, monkeypatch):
    questions = [create_question(f"Question {n}", body=f"risk={90 - n}") for n in range(5)]
    answer = create_answer(questions[4], "risk=60")
    work()
    items = list(ReviewItem.objects.all())
    decide_item(create_moderator("ana"), items[0])
    edit_post(questions[1], "risk=99")
    perform = forum.perform

    def perform_and_raise(action, post, *rest):
        perform(action, post, *rest)
        if post in (items[2].post, items[3].post):
            raise ActionError("It is pinned.") if post == items[2].post else KeyError()

    monkeypatch.setattr(forum, "perform", perform_and_raise)
    result = decisions.decide_items(
        moderator, {i.pk: i.revision for i in items} | {10**6: ""}, "close"
    )
    assert result.succeeded == [items[4]]
    expected_codes = ["decided", "edited", "failed", "failed", "not_offered", "missing"]
    assert get_conflict_codes(result) == expected_codes
    assert "“Question 2”. It is pinned." in result.conflicts[2].message
    assert [is_open(question) for question in questions] == [True] * 4 + [False]
    assert get_item(questions[3]).state == get_item(answer).state == "open"


def test_only_a_sole_moderator_approves_own_post(flag_question, moderator):
    (_, first), (_, second) = flag_question(by="mod"), flag_question(by="mod")
    assert decide_item(moderator, first).succeeded
    ana = create_moderator("ana")
    assert get_conflict_codes(decide_item(moderator, second)) == ["own_post"]
    assert get_conflict_codes(claims.claim_items(moderator, [second.pk])) == ["own_post"]
    decide_item(ana, second, "remove")
    assert get_conflict_codes(undo_item(moderator, second)) == ["own_post"]


def test_permissions_use_the_current_topic(flag_question):
    baker = create_user("baker")
    create_topic("bread").members.add(baker)
    (moved, moved_item), (_, kept) = flag_question(), flag_question()
    _, unmoderated = flag_question(topic=create_topic("cakes"))
    assert set(queue.get_items(baker)) == {moved_item, kept}
    assert queue.count_pending_items(create_user("asker")) == 0
    Question.objects.filter(pk=moved.pk).update(topic=create_topic("secret", is_private=True))
    assert queue.filter_readable(baker, [moved_item, kept]) == [kept]
    for user, item in ((baker, unmoderated), (baker, moved_item), (create_user("asker"), kept)):
        (conflict,) = decide_item(user, item).conflicts
        assert conflict.code == "missing"
        assert item.title not in conflict.message
    assert decide_item(baker, kept).succeeded


def test_removed_private_post_stays_unreadable(forum, flag_question, work, moderator, monkeypatch):
    (_, private), (deleted, public) = flag_question(topic=create_topic("secret")), flag_question()
    decide_item(moderator, private, "remove")
    deleted.delete()
    work()
    # As in a forum that keeps some areas even from the moderators of everything.
    visible = forum.visible
    monkeypatch.setattr(forum, "visible", lambda *args: visible(*args) - {private.post})
    assert queue.filter_readable(moderator, ReviewItem.objects.all()) == [public]
    items = ReviewItem.objects.all()
    assert private not in queue.search_items(moderator, items, private.title, state="")
    assert public in queue.search_items(moderator, items, public.title, state="")
    assert get_conflict_codes(undo_item(moderator, private)) == ["missing"]


def test_unsynced_deletion_prevents_approval(flag_question, moderator):
    question, item = flag_question()
    Question.objects.filter(pk=question.pk).update(deleted_at=timezone.now())
    assert get_conflict_codes(decide_item(moderator, item)) == ["decided"]


def expire_undo_window():
    ReviewItem.objects.exclude(due_at=None).update(due_at=timezone.now())
    review.run_due_actions()


def test_irreversible_action_runs_after_undo_window(flag_question, work, moderator):
    question, item = flag_question()
    decide_item(moderator, item, "delete")
    work()
    assert (is_open(question), get_label(question)) == (True, None)
    assert undo_item(moderator, item).succeeded

    decide_item(moderator, item, "delete")
    expire_undo_window()
    work()
    assert not Question.objects.exists()
    assert (get_label(question), get_item(question).state) == ("removed", "removed")
    assert get_conflict_codes(undo_item(moderator, item)) == ["final"]


def test_edit_in_the_undo_window_cancels_the_action(flag_question, work, moderator):
    question, item = flag_question()
    decide_item(moderator, item, "delete")
    edit_post(question, "Better, risk=70")
    expire_undo_window()
    work()
    assert is_open(question)
    assert (get_item(question).state, get_item(question).text) == ("open", "Better, risk=70")


def test_irreversible_action_needs_confirmation_and_logs_text(flag_question, moderator):
    _, item = flag_question()
    decision_id = uuid4()
    result = decide_item(moderator, item, "delete", decision_id=decision_id, confirmed=False)
    assert (get_conflict_codes(result), result.decision) == (["unconfirmed"], "")
    assert not AuditEntry.objects.exists()

    assert decide_item(moderator, item, "delete", decision_id=decision_id, confirmed=True).succeeded
    expire_undo_window()
    assert not Question.objects.exists()
    assert AuditEntry.objects.get().text == "A risky question\nrisk=80"


def test_repeated_decision_has_no_effect_even_after_undo(flag_question, moderator):
    question, item = flag_question()
    decision_id = uuid4()
    for _ in range(2):
        result = decide_item(moderator, item, "remove", decision_id=decision_id)
        assert (result.succeeded, result.decision) == ([item], str(decision_id))
    assert decisions.undo_decision(moderator, result.decision).succeeded == [item]

    result = decide_item(moderator, item, "remove", decision_id=decision_id)
    assert get_conflict_codes(result) == ["repeated"]
    assert is_open(question)
    assert [entry.event for entry in AuditEntry.objects.order_by("pk")] == ["remove", "undo"]


@pytest.mark.django_db(transaction=True)
def test_concurrent_repeats_of_a_decision_apply_it_once(flag_question, moderator):
    _, item = flag_question()
    decision_id, barrier = uuid4(), Barrier(4)

    def send_decision(_):
        barrier.wait()
        with closing(connections["default"]):
            return decide_item(moderator, item, "remove", decision_id=decision_id).succeeded

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(send_decision, range(4))) == [[item]] * 4
    assert AuditEntry.objects.get().decision == str(decision_id)


def test_decision_id_is_bound_to_one_request(flag_question, moderator):
    (_, first), (unread, second) = flag_question(), flag_question()
    decision_id = uuid4()
    assert decide_item(moderator, first, "remove", decision_id=decision_id).succeeded
    for user, item, action in (
        (moderator, second, "remove"),
        (moderator, first, "approve"),
        (create_moderator("ana"), first, "remove"),
    ):
        result = decide_item(user, item, action, decision_id=decision_id)
        assert (get_conflict_codes(result), result.decision) == (["repeated"], "")
    assert is_open(unread)


def test_retry_after_undo_skips_items_that_conflicted(flag_question, moderator):
    (_, free), (question, claimed) = flag_question(), flag_question()
    ana, decision_id = create_moderator("ana"), uuid4()
    revisions = {item.pk: item.revision for item in (free, claimed)}
    claims.claim_items(ana, [claimed.pk])
    result = decisions.decide_items(moderator, revisions, "remove", decision_id=decision_id)
    assert result.succeeded == [free]
    undo_item(moderator, free)
    claims.release_items(ana, [claimed.pk])
    repeated = decisions.decide_items(moderator, revisions, "remove", decision_id=decision_id)
    assert get_conflict_codes(repeated) == ["repeated"] * 2
    assert is_open(question)


def test_undoing_the_last_decision_leaves_earlier_ones(flag_question, moderator):
    first, *rest = (flag_question()[1] for _ in range(3))
    decide_item(moderator, first, "remove")
    decisions.decide_items(moderator, {item.pk: item.revision for item in rest}, "remove")
    result = decisions.undo_decision(moderator, decisions.get_last_decision(moderator))
    assert set(result.succeeded) == set(rest)
    assert decisions.get_last_decision(moderator) == ""
    assert decisions.undo_decision(moderator, "").succeeded == []
    assert ReviewItem.objects.get(state="removed") == first


def test_conflicting_decision_cannot_undo_another(flag_question, moderator):
    question, item = flag_question()
    decision_id = uuid4()
    decide_item(create_moderator("ana"), item, "remove")
    assert decide_item(moderator, item, "remove", decision_id=decision_id).decision == ""
    assert decisions.get_last_decision(moderator) == ""
    for decision in ("", str(decision_id)):
        assert get_conflict_codes(decisions.undo_items(moderator, {item.pk: decision})) == [
            "decided"
        ]
        assert decisions.undo_decision(moderator, decision).succeeded == []
    assert not is_open(question)


def test_undo_restores_an_earlier_closure(flag_question, work, moderator):
    question, item = flag_question()
    Question.objects.update(closed_at=timezone.now() - timedelta(days=3), close_reason="solved")
    expected = Question.objects.values().get()
    assert decide_item(moderator, item, "close", "off topic").succeeded
    assert Question.objects.get().close_reason == "off topic"
    assert undo_item(moderator, item).succeeded
    assert Question.objects.values().get() == expected
    work()
    assert get_label(question) is None


@pytest.mark.parametrize("forum", ["FieldlessForum"], indirect=True)
def test_undo_without_action_fields_keeps_closure(forum, flag_question, moderator):
    question, item = flag_question()
    Question.objects.update(closed_at=timezone.now())
    assert decide_item(moderator, item, "close").succeeded
    assert undo_item(moderator, item).succeeded
    assert not is_open(question)


@pytest.mark.parametrize("forum", ["FullForum", "FieldlessForum"], indirect=True)
@pytest.mark.parametrize(("action", "field"), [("close", "closed_at"), ("remove", "deleted_at")])
def test_undo_conflicts_if_fields_changed(forum, flag_question, moderator, action, field):
    question, item = flag_question()
    decide_item(moderator, item, action)
    Question.objects.update(**{field: timezone.now()})
    expected = Question.objects.values().get()
    assert get_conflict_codes(undo_item(moderator, item)) == ["changed"]
    assert Question.objects.values().get() == expected
    assert get_item(question).state == "removed"


def test_undo_keeps_changes_to_other_fields(flag_question, moderator):
    question, item = flag_question()
    decide_item(moderator, item, "close")
    edit_post(question, "Reworded")
    assert undo_item(moderator, item).succeeded
    assert Question.objects.values_list("body", "closed_at").get() == ("Reworded", None)


def test_moderator_cannot_approve_own_anonymous_post(flag_question, moderator):
    _, item = flag_question(by="mod")
    ReviewItem.objects.update(author="")
    ana = create_moderator("ana")
    assert get_conflict_codes(decide_item(moderator, item)) == ["own_post"]
    assert decide_item(ana, item).succeeded

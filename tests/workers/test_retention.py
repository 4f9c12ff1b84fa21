from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from cqa_insights import privacy, tasks
from cqa_insights.history.text import compute_text_key
from cqa_insights.models import (
    AuditEntry,
    ChangeRecord,
    Draft,
    LedgerEvent,
    LedgerPost,
    ReviewItem,
    TrainingRun,
    Vector,
)
from cqa_insights.workers import retention
from cqa_insights.workers.leases import acquire_leases
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    get_key,
    run_commit_hooks,
)
from tests.test_privacy import dump_tables


@pytest.fixture
def prune(monkeypatch):
    """Return a function that prunes as if `days` had passed."""

    def prune_text(days=366):
        with monkeypatch.context() as patch:
            patch.setattr(retention, "now", lambda: timezone.now() + timedelta(days=days))
            retention.prune_text()

    return prune_text


def update_post(post, **fields):
    for name, value in fields.items():
        setattr(post, name, value)
    post.save()


def soft_delete_post(post, days_ago=0):
    update_post(
        post, deleted_at=timezone.now() - timedelta(days=days_ago), deleted_by=create_moderator()
    )


def create_item(post, **fields):
    return ReviewItem.objects.create(
        post=get_key(post),
        thread=get_key(post),
        priority=1,
        risk=1,
        cluster=get_key(post),
        **fields,
    )


def test_superseded_text_and_its_vectors_expire_and_do_not_return(work, prune):
    question = create_question("Secret title", body="My password is Secret")
    answer = create_answer(question, "Call Secret")
    work()
    update_post(question, title="Public title", body="Public body")
    update_post(answer, body="Public answer")
    work()
    create_item(question, text="Public body", earlier_text="My password is Secret")

    prune(days=364)
    assert (dump_tables().count("Secret"), Vector.objects.count()) == (4, 4)
    prune()
    for _ in range(2):
        assert "Secret" not in dump_tables()
        current = {
            (post.key, compute_text_key(post.as_post())) for post in LedgerPost.objects.all()
        }
        assert set(Vector.objects.values_list("post", "text_key")) == current
        [thread] = LedgerEvent.objects.load_threads([get_key(question)]).values()
        assert [s.post.body for s in thread.states.values()] == ["Public body", "Public answer"]
        assert (thread.question.body, len(thread.events)) == ("", 4)
        question.save()
        work()


def test_the_retention_period_starts_when_the_text_is_replaced(work):
    question = create_question("Old title", created_at=timezone.now() - timedelta(days=900))
    work()
    update_post(question, title="New title")
    work()
    retention.prune_text()
    assert "Old title" in dump_tables()


def test_a_change_of_topic_supersedes_no_text(work, prune):
    question = create_question("Unchanged")
    work()
    update_post(question, topic=create_topic("cakes"))
    work()
    prune()
    assert [row.event.title for row in LedgerEvent.objects.all()] == ["Unchanged"] * 2


@pytest.mark.parametrize("then_hard_delete", [False, True])
def test_answers_are_pruned_with_their_question(work, prune, then_hard_delete):
    question = create_question("Secret question")
    answer = create_answer(question, "Secret answer")
    work()
    soft_delete_post(question)
    work()
    prune()
    assert "Secret" not in dump_tables()
    answer.delete() if then_hard_delete else answer.save()
    work()
    assert "Secret" not in dump_tables()
    assert not Vector.objects.exists()


def test_restoring_a_question_restores_its_pruned_answers(work, prune):
    answer = create_answer(question := create_question(), "Back again")
    soft_delete_post(question)
    work()
    prune()
    update_post(question, deleted_at=None)
    work()
    assert LedgerPost.objects.filter(pk=get_key(answer), body="Back again", pruned=False).exists()


def test_a_post_on_hold_keeps_its_text(work, prune):
    soft_delete_post(question := create_question("Awaiting review"))
    work()
    create_item(question, held_until=timezone.now() + timedelta(days=1))
    prune()
    assert LedgerPost.objects.get().title == "Awaiting review"


def test_every_other_copy_expires(work, prune):
    question = create_question("Secret and never read")
    decided = {"state": "removed", "decided_at": timezone.now(), "undo_data": {"a": "Secret"}}
    AuditEntry.objects.create(item=create_item(question, text="Secret", **decided), text="Secret")
    Draft.objects.create(body="Secret", sent_at=timezone.now() - timedelta(days=1))
    question.delete()
    run_commit_hooks()
    prune(days=364)
    assert dump_tables().count("Secret") == 4
    prune()
    assert "Secret" not in dump_tables()
    assert ChangeRecord.objects.exclude(data="").exists()


def test_each_call_prunes_the_next_page_of_posts(work, prune, monkeypatch):
    for _ in range(3):
        soft_delete_post(create_question())
    work()
    monkeypatch.setattr(retention, "PAGE_SIZE", 2)
    for expected in (2, 3):
        prune()
        assert LedgerPost.objects.filter(pruned=True).count() == expected


def raise_error(*arguments):
    raise ZeroDivisionError


@pytest.mark.parametrize("entry_point", ["cron", "celery"])
@pytest.mark.parametrize("is_locked", [False, True])
def test_pruning_depends_on_no_other_step(work, configure, monkeypatch, entry_point, is_locked):
    soft_delete_post(create_question("Secret"))
    work()
    assert "Secret" in dump_tables()
    configure(REMOVED_TEXT_DAYS=0)
    TrainingRun.objects.create(outcome="kept", finished_at=timezone.now())
    monkeypatch.setattr(tasks.catch_up, "delay", lambda until: None)
    monkeypatch.setattr(privacy, "repeat_pending_erasures", raise_error)
    monkeypatch.setattr(retention, "prune_revisions", raise_error)
    with (
        acquire_leases(["cqa_run", "sweep"] if is_locked else []),
        pytest.raises((ExceptionGroup, ZeroDivisionError)),
    ):
        call_command("cqa_run") if entry_point == "cron" else tasks.sweep()
    assert "Secret" not in dump_tables()

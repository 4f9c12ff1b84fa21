from datetime import timedelta

import msgspec
import pytest
from django.db import connection, transaction
from django.utils import timezone

from cqa_insights.insights.health import check_health
from cqa_insights.models import (
    ChangeRecord,
    LedgerEvent,
    LedgerThread,
    ModelVersion,
    QuestionInsight,
    TrainingRun,
    versions,
)
from cqa_insights.workers.leases import get_active_leases
from example_site.forum.models import Answer, Question, QuestionVote
from tests.faults.adapter import FATAL, POISON
from tests.helpers import create_answer, create_question, create_topic, get_key
from tests.stack import kill_process_group

pytestmark = pytest.mark.faults

PAUSE_SCORING = "LOCK cqa_insights_questioninsight IN EXCLUSIVE MODE"  # reads are not blocked


def is_scored(question, **fields):
    return QuestionInsight.objects.filter(pk=get_key(question), **fields).exists()


def get_problem_codes():
    return [problem.code for problem in check_health().problems]


def test_worker_killed_during_scoring(deployment):
    with deployment.hold_locks(PAUSE_SCORING) as is_blocking:
        deployment.wait_until(is_blocking)
        kill_process_group(deployment.worker)
    assert ChangeRecord.objects.exists()
    deployment.start_worker()


def test_a_post_changes_while_it_is_scored(deployment):
    deployment.disable_sweep()
    question = create_question("As first written")
    deployment.wait_until(lambda: is_scored(question))
    row = "SELECT 1 FROM cqa_insights_questioninsight WHERE post_id = %s FOR UPDATE"
    with deployment.hold_locks(row, get_key(question)) as is_blocking:
        question.votes.create(value=1)
        deployment.wait_until(is_blocking)
        question.title = "As rewritten"
        question.save()
    deployment.wait_until(lambda: is_scored(question, post__title="As rewritten"))


def start_training(deployment):
    """Send the nightly task twice, as on a later night, and return the run that begins."""
    deployment.wait_until(
        lambda: not get_active_leases().filter(name=TrainingRun.LEASE_NAME).exists()
    )
    TrainingRun.objects.update(started_at=timezone.now() - timedelta(days=1))
    for _ in range(2):
        deployment.send_task("train", "cqa_training")
    return deployment.wait_until(TrainingRun.objects.filter(outcome="running").first)


def test_worker_killed_during_training_and_during_promotion(deployment):
    start_training(deployment)
    deployment.replace_worker()
    deployment.wait_until(lambda: "training_failed" in get_problem_codes())

    # A promotion's last statement writes the run's row.
    row = "SELECT 1 FROM cqa_insights_trainingrun WHERE id = %s FOR UPDATE"
    with deployment.hold_locks(row, start_training(deployment).pk) as is_blocking:
        deployment.wait_until(is_blocking, 300)
        kill_process_group(deployment.worker)
    assert not ModelVersion.objects.exists()
    deployment.start_worker()
    deployment.wait_until(lambda: not TrainingRun.objects.filter(outcome="running").exists())

    start_training(deployment)
    question = create_question()
    deployment.wait_until(lambda: is_scored(question))
    live = deployment.wait_until(versions.get_live_version, 300)
    outcomes = TrainingRun.objects.order_by("pk").values_list("outcome", flat=True)
    assert list(outcomes) == ["failed", "failed", "promoted"]
    deployment.wait_until(lambda: is_scored(question, version=live.pk))


def test_worker_killed_during_backfill(deployment):
    """It follows the training test, whose validation split its empty threads would fill."""
    kill_process_group(deployment.worker)
    old = timezone.now() - timedelta(days=90)
    rows = (
        Question(title=f"Imported {n}", topic=create_topic(), created_at=old) for n in range(300)
    )
    imported = [get_key(question) for question in Question.objects.bulk_create(rows)]
    events = LedgerEvent.objects.filter(post__in=imported)
    with deployment.hold_locks("LOCK cqa_insights_vector IN EXCLUSIVE MODE") as is_blocking:
        command = deployment.stack.start_command("cqa_backfill")
        deployment.wait_until(is_blocking)
        kill_process_group(command)
    event_ids = set(events.values_list("pk", flat=True))
    assert 0 < len(event_ids) < len(imported)

    assert deployment.stack.start_command("cqa_backfill").wait() == 0, deployment.stack.read_logs()
    assert QuestionInsight.objects.filter(pk__in=imported).count() == len(imported)
    assert event_ids < set(events.values_list("pk", flat=True))
    deployment.start_worker()


def test_duplicate_tasks_contend_for_one_thread(deployment):
    question = create_question()
    for number in range(15):
        create_answer(question, f"Answer {number}").votes.create(value=1)
        for task in ("refresh", "sweep", "refresh"):
            deployment.send_task(task)
    deployment.wait_until(lambda: is_scored(question, answers=15))


def test_changes_that_send_no_signal(deployment):
    edited, emptied, dropped = (
        create_question("Edited"),
        create_question("Emptied"),
        create_question("Dropped"),
    )
    create_answer(emptied)
    create_answer(dropped, by="other").votes.create(value=1)
    deployment.wait_until(lambda: is_scored(emptied, answers=1) and is_scored(dropped, answers=1))
    Question.objects.filter(pk=edited.pk).update(body="By update()")
    Answer.objects.bulk_create([Answer(question=edited, body="By bulk_create()")])
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM forum_answer WHERE question_id = %s", [emptied.pk])
    dropped.delete()
    deployment.wait_until(lambda: is_scored(edited, answers=1) and is_scored(emptied, answers=0))


def test_an_adapter_that_raises(deployment):
    switch = deployment.stack.log_directory / "broken"
    switch.touch()
    try:
        deployment.wait_until(lambda: "failing" in get_problem_codes())
        deployment.wait_for_requests(5)
    finally:
        switch.unlink()


@pytest.mark.parametrize("title", [POISON, FATAL])
def test_a_poison_post_blocks_no_other(deployment, title):
    poison_question = create_question(title)
    deployment.wait_until(
        LedgerThread.objects.filter(key=get_key(poison_question), failures__gte=2).exists
    )
    later = create_question()
    deployment.wait_until(lambda: is_scored(later))
    assert not is_scored(poison_question)
    poison_question.title = "Fixed"
    poison_question.save()


def test_a_corrupt_bundle(deployment):
    card = msgspec.to_builtins(deployment.wait_until(versions.get_live_card))
    corrupt = ModelVersion.objects.create(card_data=card, weights=b"\0" * 100)
    versions.promote_version(corrupt)
    deployment.wait_until(lambda: "bundle" in get_problem_codes())
    question = create_question()
    deployment.wait_until(lambda: is_scored(question))
    assert not QuestionInsight.objects.filter(version=corrupt.pk).exists()


def test_an_encoder_that_cannot_be_loaded(deployment):
    encoder = deployment.stack.log_directory / "encoder"
    hidden = encoder.rename(encoder.with_name("hidden"))
    try:
        deployment.replace_worker()
        deployment.wait_until(lambda: "fault" in get_problem_codes())
        deployment.wait_for_requests(5)
    finally:
        hidden.rename(encoder)
    deployment.wait_until(lambda: "fault" not in get_problem_codes())


def test_a_huge_thread_is_scored(shared_deployment):
    """Keep this test last, since every later sweep would read it."""
    with transaction.atomic():
        question = create_question("Huge", created_at=timezone.now() - timedelta(days=1))
        replies = (Answer(question=question, body=f"Wait {n} minutes.") for n in range(10_000))
        Answer.objects.bulk_create(replies)
        votes = (QuestionVote(post=question, value=1) for _ in range(100_000))
        QuestionVote.objects.bulk_create(votes, batch_size=5000)
    shared_deployment.wait_until(
        lambda: is_scored(question, answers=10_000, post__score=100_000), 300
    )

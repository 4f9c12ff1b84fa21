"""Time the app's background work."""

import time

from benchmarks.bench.probes import forum
from benchmarks.bench.probes.process import poll_until, time_call, time_command
from cqa_insights import sync
from cqa_insights.history.text import get_plain_text
from cqa_insights.models import ChangeRecord, LedgerPost, QuestionInsight, TrainingRun
from cqa_insights.workers import scheduler
from example_site.forum.models import Answer, Question, QuestionVote


def load_model() -> None:
    from cqa_insights.inference.serving import load_live_model

    load_live_model()


def measure_backfill_rate() -> float:
    """Return the posts per second of `cqa_backfill`, excluding the model's load time."""
    load_model()
    elapsed = time_command("cqa_backfill")
    assert QuestionInsight.objects.count() == Question.objects.count()
    return LedgerPost.objects.count() / elapsed


def measure_stock_rate() -> float:
    """Return the posts per second of the stock encoder, given plain text."""
    from benchmarks.bench.worker import load_stock_encoder

    texts = [get_plain_text(post.as_post()).full for post in LedgerPost.objects.all()]
    encoder = load_stock_encoder()
    return len(texts) / time_call(lambda: encoder.encode(texts))


def sync_all_threads() -> None:
    from cqa_insights.workers import backfill

    backfill.sync_all_threads()


def discover_all_threads() -> None:
    cursor = sync.discover_threads("")
    while cursor:
        cursor = sync.discover_threads(cursor)


def count_pending_threads() -> int:
    return scheduler.get_pending_backfill_threads().count()


def is_complete() -> bool:
    scored = QuestionInsight.objects.count() == Question.objects.count()
    outcomes = (TrainingRun.Outcome.PROMOTED, TrainingRun.Outcome.KEPT)
    return scored and TrainingRun.objects.filter(outcome__in=outcomes).exists()


def send_catch_up(duration: float) -> None:
    """Send the task that a sweep sends."""
    from cqa_insights import tasks

    tasks.catch_up.delay(time.time() + duration)


def time_question_to_insight() -> float:
    def ask_and_wait() -> None:
        poll_until(QuestionInsight.objects.filter(pk=f"q{forum.create_question().pk}").exists)

    return 1000 * time_call(ask_and_wait)


def cast_votes(question: int, count: int, duration: float) -> None:
    """Cast `count` votes evenly over `duration` seconds, and wait until all are in the ledger."""
    voters, started = forum.create_users(count, f"voter-{count}"), time.monotonic()
    for index, voter in enumerate(voters):
        time.sleep(max(started + duration * index / count - time.monotonic(), 0))
        QuestionVote.objects.create(post_id=question, user=voter, value=1)
    wait_until_idle()
    total = QuestionVote.objects.filter(post=question).count()
    assert LedgerPost.objects.get(pk=f"q{question}").score == total


def wait_until_idle() -> None:
    poll_until(lambda: not ChangeRecord.objects.exists(), 0.1)
    time.sleep(3)  # for deferred refreshes


def time_new_question() -> float:
    pk = forum.create_question().pk
    elapsed = time_call(scheduler.process_changed_batch)
    assert QuestionInsight.objects.filter(pk=f"q{pk}").exists()
    return 1000 * elapsed


def time_new_answer(question: int) -> float:
    Answer.objects.create(question_id=question, body=next(forum.get_sample_questions()).body)
    elapsed = time_call(scheduler.process_changed_batch)
    answers = Answer.objects.filter(question=question).count()
    assert QuestionInsight.objects.get(pk=f"q{question}").answers == answers
    return 1000 * elapsed

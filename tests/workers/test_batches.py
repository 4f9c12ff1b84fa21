from datetime import timedelta

import pytest
from django.db.models import F

from cqa_insights import inference, sync, tasks
from cqa_insights.forums import get_forum
from cqa_insights.insights.health import check_health
from cqa_insights.models import ChangeRecord, Lease, LedgerPost, LedgerThread, QuestionInsight
from cqa_insights.models.base import now
from cqa_insights.workers import batches
from cqa_insights.workers.leases import LeaseLost, acquire_leases
from tests.helpers import create_question, get_key, run_commit_hooks


def get_scored_keys():
    return set(QuestionInsight.objects.values_list("pk", flat=True))


def test_a_failing_thread_blocks_no_other_and_is_retried(work, monkeypatch):
    good, bad, also_good = (get_key(create_question()) for _ in range(3))
    read = get_forum().read

    def read_or_fail(threads):
        if bad in threads:
            raise ValueError("cannot read this")
        return read(threads)

    with monkeypatch.context() as patch:
        patch.setattr(get_forum(), "read", read_or_fail)
        work(strict=False)
    assert get_scored_keys() == {good, also_good}
    (problem,) = check_health().problems
    assert f"{bad} (ValueError: cannot read this)" in problem.message

    LedgerThread.objects.filter(key=bad).update(retry_at=now())
    work()
    assert get_scored_keys() == {good, bad, also_good}
    assert check_health().ok


def test_a_leased_thread_waits_until_the_lease_expires(work):
    question = get_key(create_question())
    Lease.objects.create(name=question, owner="other", until=now() + timedelta(minutes=1))
    work(sweeping=False)
    assert (get_scored_keys(), ChangeRecord.objects.count()) == (set(), 1)
    Lease.objects.update(until=now() - timedelta(seconds=1))
    work(sweeping=False)
    assert get_scored_keys() == {question}


def test_a_worker_that_lost_its_lease_writes_nothing(db):
    question = get_key(create_question())
    with acquire_leases([question]) as leases:
        Lease.objects.update(owner="other")
        with pytest.raises(LeaseLost):
            sync.sync_threads([question], [], {}, leases)
    assert not LedgerPost.objects.exists()
    assert Lease.objects.get().owner == "other"


def test_a_change_made_during_scoring_is_not_lost(work, monkeypatch):
    question, score = create_question("Before"), inference.score_threads

    def edit_and_score(*args):
        monkeypatch.setattr(inference, "score_threads", score)
        question.title = "After"
        question.save()
        run_commit_hooks()
        return score(*args)

    monkeypatch.setattr(inference, "score_threads", edit_and_score)
    work(sweeping=False)
    assert LedgerPost.objects.get().title == "After"


def test_an_unloadable_encoder_is_reported_and_loses_no_work(
    work, configure, tiny_encoder, tmp_path
):
    question = get_key(create_question())
    configure(ENCODER=str(tmp_path))
    with pytest.raises((OSError, ValueError)):
        work()
    assert [problem.code for problem in check_health().problems] == ["fault"]

    configure(ENCODER=tiny_encoder)
    work()
    assert get_scored_keys() == {question}
    assert check_health().ok


def test_a_change_during_the_cooldown_is_processed_after_it(work, monkeypatch):
    countdowns = []
    monkeypatch.setattr(tasks, "COOLDOWN", 600)
    monkeypatch.setattr(
        tasks.refresh, "apply_async", lambda countdown: countdowns.append(countdown)
    )
    question = create_question("Before")
    run_commit_hooks()
    tasks.refresh()
    question.title = "After"
    question.save()
    run_commit_hooks()
    tasks.refresh()
    assert (LedgerPost.objects.get().title, countdowns) == ("Before", [600])

    Lease.objects.update(until=F("until") - timedelta(seconds=600))
    tasks.refresh()
    assert LedgerPost.objects.get().title == "After"


def test_the_sweep_resets_a_failure_count_left_by_a_dead_worker(work):
    create_question()
    work()
    LedgerThread.objects.update(failures=4, retry_at=now(), error=batches.WORKER_DIED_ERROR)
    assert not check_health().ok
    work()
    assert LedgerThread.objects.get().failures == 0
    assert check_health().ok

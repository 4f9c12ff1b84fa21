import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from cqa_insights import capture, privacy, sync
from cqa_insights.insights.health import check_health
from cqa_insights.ml.pretrained.names import ENGLISH
from cqa_insights.models import (
    ChangeRecord,
    QuestionInsight,
    ReviewItem,
    TrainingRun,
)
from cqa_insights.workers import maintenance, retention, scheduler, sweep, training
from cqa_insights.workers.leases import acquire_leases
from example_site.forum.loading import load_forum
from example_site.forum.models import Question
from example_site.simulation import simulate
from tests.helpers import create_question, get_key, run_commit_hooks


def test_backfill_scores_an_old_forum_and_creates_no_items(work, capsys):
    load_forum(simulate(questions=30, days=20))
    Question.objects.update(created_at=timezone.now() - timedelta(days=21))
    call_command("cqa_backfill")
    assert QuestionInsight.objects.count() == Question.objects.count()
    assert not ReviewItem.objects.filter(kind="question").exists()
    assert f"Threads scored: {Question.objects.count()}" in capsys.readouterr().out


def test_backfill_is_newest_first_after_live_work_and_resumable(work, monkeypatch):
    monkeypatch.setattr(scheduler, "BACKFILL_BATCH_SIZE", 1)
    with capture.paused():
        old = [
            get_key(create_question(created_at=timezone.now() - timedelta(days=age)))
            for age in (3, 2, 1)
        ]
    sync.discover_threads("")
    live = get_key(create_question())
    run_commit_hooks()

    def get_scored_keys():
        return list(QuestionInsight.objects.order_by("scored_at").values_list("pk", flat=True))

    for _ in range(5):  # the live thread, three reads, and one score
        scheduler.process_next_batch()
    assert get_scored_keys() == [live, old[2]]
    call_command("cqa_backfill", verbosity=0)
    assert get_scored_keys() == [live, *reversed(old)]


def test_run_processes_all_due_work_under_a_lease(work):
    create_question()
    with acquire_leases(["cqa_run"]):
        call_command("cqa_run")
    assert not QuestionInsight.objects.exists()
    call_command("cqa_run")
    call_command("cqa_run")
    assert (QuestionInsight.objects.count(), TrainingRun.objects.count()) == (1, 1)
    assert check_health().ok


def test_a_run_that_backfills_defers_training(work, monkeypatch):
    monkeypatch.setattr(training, "BACKFILL_BATCH_SIZE", 1)
    with capture.paused():
        create_question(), create_question()
    call_command("cqa_run")
    assert (QuestionInsight.objects.count(), TrainingRun.objects.count()) == (2, 0)
    call_command("cqa_run")
    assert TrainingRun.objects.count() == 1


@pytest.mark.parametrize(
    ("module", "name", "scored_count"),
    [
        (privacy, "repeat_pending_erasures", 1),
        (retention, "prune_text", 1),
        (sweep, "_compare_next_threads", 1),
        (scheduler, "process_next_batch", 0),
    ],
)
def test_a_failing_step_is_reported_and_stops_no_other(
    work, monkeypatch, module, name, scored_count
):
    create_question()
    monkeypatch.setattr(module, name, lambda: 1 / 0)
    with pytest.raises((ExceptionGroup, ZeroDivisionError)):
        call_command("cqa_run")
    assert (QuestionInsight.objects.count(), TrainingRun.objects.count()) == (scored_count, 1)


def test_an_idle_run_does_not_load_torch(stack):
    TrainingRun.objects.create(outcome="kept", finished_at=timezone.now())
    code = (
        "import sys; from django.core.management import call_command; call_command('cqa_run');"
        "print('loaded:', sorted({'torch', 'numpy'} & set(sys.modules)))"
    )
    process = stack.start_command("shell", "-c", code)
    process.wait()
    assert "loaded: []" in process.log.read_text()


def test_status_names_the_fix_and_fails(db, capsys):
    ChangeRecord.objects.create(thread="q1", at=timezone.now() - timedelta(hours=1))
    with pytest.raises(CommandError):
        call_command("cqa_status")
    assert "Fix: Start a Celery worker" in capsys.readouterr().out

    ChangeRecord.objects.all().delete()
    sweep.run_sweep()
    call_command("cqa_status", json=True)
    assert json.loads(capsys.readouterr().out)["ok"] is True


@pytest.mark.parametrize(
    ("body", "expects_warning"),
    [
        ("Pourquoi mon pain ne lève-t-il pas, alors que je nourris le levain chaque jour ?", True),
        ("我每天都喂养酵母 但是面包总是发不起来 请问问题可能出在哪里 谢谢大家", True),
        ("My loaf does not rise, although I feed the starter every day. What should I try?", False),
    ],
)
def test_status_warns_about_a_language_mismatch(work, configure, body, expects_warning):
    for _ in range(10):
        create_question("Pain", body=body)
    work()
    configure(ENCODER=ENGLISH)
    maintenance.check_language()
    assert ("language" in [problem.code for problem in check_health().problems]) == expects_warning


def test_fetch_encoder_reports_success_and_failure(configure, tiny_encoder, tmp_path, capsys):
    configure(ENCODER=tiny_encoder)
    call_command("cqa_fetch_encoder")
    assert "is ready" in capsys.readouterr().out
    configure(ENCODER=str(tmp_path))
    with pytest.raises(CommandError, match="cannot be fetched"):
        call_command("cqa_fetch_encoder")


def test_status_after_a_first_run_on_an_empty_forum(work, capsys):
    with pytest.raises(CommandError):
        call_command("cqa_status")
    assert "No sweep has run" in capsys.readouterr().out
    call_command("cqa_run")
    call_command("cqa_status")
    output = capsys.readouterr().out
    for line in ("0 changed threads, 0 to backfill", "kept", "the starter", "All is well."):
        assert line in output
    assert "never" not in output


def test_status_reports_a_failing_sweep_step(db, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(privacy, "repeat_pending_erasures", lambda: 1 / 0)
        with pytest.raises(ExceptionGroup):
            sweep.run_sweep()
    assert [(p.code, "ZeroDivisionError" in p.message) for p in check_health().problems] == [
        ("sweep_failed", True)
    ]
    sweep.run_sweep()
    assert check_health().ok

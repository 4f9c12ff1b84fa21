import random
import time
from datetime import timedelta
from itertools import pairwise

import msgspec
import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from msgspec.structs import replace

from cqa_insights.history.facts import FactKind
from cqa_insights.inference import serving
from cqa_insights.insights.health import check_health
from cqa_insights.ml import bundle as bundle_module
from cqa_insights.ml import training
from cqa_insights.models import (
    Checkpoint,
    LedgerThread,
    ModelVersion,
    QuestionInsight,
    StoredFact,
    TrainingRun,
    Vector,
    versions,
)
from cqa_insights.models.base import now
from cqa_insights.models.features import hash_name
from cqa_insights.workers import sweep
from cqa_insights.workers import training as retraining
from cqa_insights.workers.leases import acquire_leases
from cqa_insights.workers.scheduler import process_due_batch
from example_site.forum.loading import load_forum
from example_site.forum.models import Question
from example_site.simulation import simulate
from tests.helpers import create_answer, create_question, get_key
from tests.ml.tiny_encoder import build_tiny_encoder
from tests.ml.toy import TitleLengthHead

MODELS_PAGE = "/moderate/models/"


def store_starter(**fields):
    bundle = serving.load_starter()
    fields = {"weights": bundle.to_bytes(), "promoted_at": now(), **fields}
    return ModelVersion.objects.create(card_data=msgspec.to_builtins(bundle.card), **fields)


def get_served_versions():
    return set(QuestionInsight.objects.values_list("version", flat=True))


@pytest.mark.training
def test_a_better_model_is_promoted_serves_and_can_be_rolled_back(work, capsys):
    load_forum(simulate(questions=250, days=200))
    call_command("cqa_train")
    run, live = TrainingRun.objects.get(), versions.get_live_version()
    assert (run.outcome, run.version) == ("promoted", live.pk)
    assert all(v.loss < v.live_loss for v in run.verdicts.values() if v.promoted)
    assert f"v{live.pk} is live" in capsys.readouterr().out
    titles = Question.objects.values_list("title", flat=True)
    pairs = {" ".join(pair) for title in titles[:20] for pair in pairwise(title.split())}
    assert not [pair for pair in pairs if len(pair) > 8 and pair.encode() in bytes(live.weights)]
    work()
    assert get_served_versions() == {live.pk}

    assert versions.roll_back_version(live) is None
    work()
    assert QuestionInsight.objects.latest("asked_at").version is None

    run = retraining.run_training()
    assert (run.outcome, versions.get_live_version()) == ("kept", None)
    assert run.verdicts["forecast"].missing["questions older than a day"] == 20


def test_too_few_outcomes_keep_the_live_model_and_are_reported(work, capsys, admin_client):
    call_command("cqa_train")
    assert "needs at least 120 more questions" in capsys.readouterr().out
    create_question()
    call_command("cqa_train")
    assert "questions older than a day: 120 more" in capsys.readouterr().out
    assert "removed questions: 12 more needed" in admin_client.get(MODELS_PAGE).content.decode()
    run = TrainingRun.objects.latest("pk")
    assert (run.outcome, versions.get_live_version()) == ("kept", None)
    assert {verdict.cause for verdict in run.verdicts.values()} == {"too_few_outcomes"}


def test_runs_are_exclusive_and_respect_the_interval(db):
    with acquire_leases([TrainingRun.LEASE_NAME]):
        assert retraining.run_training() is None
    assert retraining.run_training(retraining.MIN_NIGHTLY_INTERVAL)
    assert retraining.run_training(retraining.MIN_NIGHTLY_INTERVAL) is None
    TrainingRun.objects.update(started_at=now() - timedelta(days=1))
    assert retraining.run_training(retraining.MIN_NIGHTLY_INTERVAL)


def test_a_few_unread_threads_do_not_block_training(work):
    create_question()
    work()
    LedgerThread.objects.update(stage=LedgerThread.Stage.UNREAD)
    assert retraining.run_training(retraining.MIN_NIGHTLY_INTERVAL)


def test_training_stops_at_its_time_limit(work, configure, monkeypatch):
    create_question()
    work()
    configure(TRAINING_SECONDS=0.3)
    monkeypatch.setattr(training, "train", lambda *args, **kwargs: time.sleep(30))
    run = retraining.run_training()
    assert run.outcome == "failed"
    assert "TRAINING_SECONDS" in check_health().problems[0].message


def test_a_rollback_during_training_is_preserved(work, monkeypatch):
    version, train = store_starter(), training.train
    create_question()
    work()

    def roll_back_and_train(*args, **kwargs):
        versions.roll_back_version(version)
        return train(*args, **kwargs)

    monkeypatch.setattr(training, "train", roll_back_and_train)
    assert "changed during training" in retraining.run_training().error
    assert versions.get_live_version() is None


def test_the_sweep_fails_a_run_whose_worker_died(db):
    TrainingRun.objects.create()
    with acquire_leases([TrainingRun.LEASE_NAME]):
        sweep.run_sweep()
        assert TrainingRun.objects.get().outcome == "running"
    sweep.run_sweep()
    assert TrainingRun.objects.get().outcome == "failed"


def test_a_large_bundle_is_stored_whole(work):
    weights = random.Random(0).randbytes(15 * 2**20)
    version = versions.store_version(serving.load_starter().card, weights)
    assert bytes(ModelVersion.objects.get(pk=version.pk).weights) == weights


def test_a_corrupt_bundle_falls_back_to_the_previous_version(work):
    good, corrupt = store_starter(), store_starter(weights=b"not a bundle")
    create_question()
    work()
    assert get_served_versions() == {good.pk}
    assert [problem.code for problem in check_health().problems] == ["bundle"]
    with pytest.raises(versions.VersionError):
        versions.promote_version(corrupt)
    assert retraining.run_training().outcome == "kept"
    assert not check_health().problems


@pytest.mark.training
def test_an_upgrade_to_new_features_rebuilds_the_facts_and_the_weights(work, tiny_encoder):
    load_forum(simulate(questions=250, days=200))
    work()
    facts = StoredFact.objects.count()
    StoredFact.objects.filter(
        kind__in=(FactKind.SUBSEQUENT_ANSWERS, FactKind.SCORE_MARGIN)
    ).delete()
    vectors = Vector.objects.update(encoder=hash_name(tiny_encoder), data=bytes(64))
    Checkpoint.objects.set_value(Checkpoint.FEATURES, tiny_encoder)
    starter = serving.load_starter()
    old = replace(starter, card=replace(starter.card, feature_version=1))
    ModelVersion.objects.create(
        card_data=msgspec.to_builtins(old.card), weights=old.to_bytes(), promoted_at=now()
    )
    assert retraining.run_training(retraining.MIN_NIGHTLY_INTERVAL) is None
    work()
    assert (StoredFact.objects.count(), get_served_versions()) == (facts, {None})
    assert retraining.run_training().outcome == "promoted"
    assert Vector.objects.count() == vectors
    assert not Vector.objects.exclude(encoder=Vector.get_encoder_id(tiny_encoder)).exists()
    assert check_health().ok


def test_similar_questions_stay_while_an_upgrade_encodes_them_again(work, tiny_encoder):
    earlier = get_key(create_question())
    later = QuestionInsight.objects.filter(pk=get_key(create_question()))
    work()
    Vector.objects.update(encoder=hash_name(tiny_encoder))
    LedgerThread.objects.update(stage=LedgerThread.Stage.UNREAD)
    LedgerThread.objects.exclude(key=earlier).update(due_at=now())
    assert process_due_batch()
    assert [post for post, _ in later.get().similar] == [earlier]


def test_a_new_encoder_serves_only_with_its_own_weights(work, configure, tiny_encoder, tmp_path):
    old = store_starter()
    create_question()
    work()
    encoder = build_tiny_encoder(tmp_path)
    configure(ENCODER=encoder, VERSIONS_KEPT=1)
    create_question()
    work()
    assert get_served_versions() == {old.pk}
    assert set(Vector.objects.values_list("encoder", flat=True)) == {
        Vector.get_encoder_id(tiny_encoder)
    }

    run = retraining.run_training()
    work()
    assert get_served_versions() == {run.version}
    assert versions.get_live_version().card.encoder == encoder
    assert Vector.objects.filter(encoder=Vector.get_encoder_id(encoder)).count() == 2

    versions.promote_version(old)
    assert (retraining.run_training().outcome, versions.get_live_version()) == ("kept", old)


def test_pruning_keeps_the_newest_live_and_previous_versions(work, configure):
    configure(VERSIONS_KEPT=1)
    _, previous, live = (store_starter(weights=b"") for _ in range(3))
    _, newest = (store_starter(weights=b"", promoted_at=None) for _ in range(2))
    versions.prune_versions()
    assert set(ModelVersion.objects.all()) == {previous, live, newest}
    with pytest.raises(versions.VersionError):
        versions.roll_back_version(previous)
    assert versions.roll_back_version(live) == previous


@pytest.fixture
def train_calls(monkeypatch):
    """Record the arguments of each call of `train`."""
    calls, train = [], training.train
    monkeypatch.setattr(
        training, "train", lambda *args, **kwargs: calls.append(args) or train(*args, **kwargs)
    )
    return calls


def test_registered_head_is_trained_stored_and_rendered(work, monkeypatch, capsys, admin_client):
    head = TitleLengthHead()
    monkeypatch.setattr(bundle_module, "HEADS", [*training.HEADS, head])
    monkeypatch.setattr(training, "HEADS", [head])
    load_forum(simulate(questions=125, days=60))
    call_command("cqa_train")
    assert "title_length: promoted, as it is the first (absolute error" in capsys.readouterr().out
    bundle = serving.load_live_model().bundle
    assert bundle.card.heads["title_length"].example_count == len(head.fitted_times[-1]) >= 120
    assert head.get_model(bundle).mean > 0
    assert "<h3>Title length</h3>" in admin_client.get(MODELS_PAGE).content.decode()
    question = create_question()
    work(sweeping=False)
    outputs = QuestionInsight.objects.get(pk=get_key(question)).head_outputs
    assert outputs == {"title_length": pytest.approx(head.get_model(bundle).mean)}


@pytest.mark.parametrize("limit", ["MAX_POSTS", "MAX_EVENTS"])
def test_long_threads_reduce_the_training_thread_count(work, train_calls, monkeypatch, limit):
    monkeypatch.setattr(retraining, limit, 4)
    questions = [create_question() for _ in range(3)]
    for question in questions:
        create_answer(question)
    work()
    retraining.run_training()
    assert [thread.question.id for thread in train_calls[0][0]] == [
        get_key(q) for q in questions[1:]
    ]


def test_nightly_deletes_use_no_join(work):
    create_question()
    work()
    with CaptureQueriesContext(connection) as queries:
        retraining.run_training()
    deletes = [query["sql"] for query in queries if query["sql"].startswith("DELETE")]
    assert deletes
    assert not [sql for sql in deletes if "JOIN" in sql]

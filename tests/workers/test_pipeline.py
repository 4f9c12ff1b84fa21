from datetime import timedelta

import pytest
from django.utils import timezone

from cqa_insights.evaluation.offline import build_offline_sources, open_vector_cache
from cqa_insights.history.events import Delete, Edit, Score, Vote
from cqa_insights.inference import serving
from cqa_insights.ml.pretrained.encoder import Encoder
from cqa_insights.models import (
    AnswerInsight,
    ChangeRecord,
    FirstScore,
    LedgerEvent,
    LedgerPost,
    LedgerThread,
    QuestionInsight,
    StoredFact,
)
from example_site.forum.loading import load_forum
from example_site.forum.models import Answer, Question
from example_site.simulation import simulate
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    create_vote,
    get_key,
)


def load_events(post):
    return LedgerEvent.objects.load_threads([get_key(post)])[get_key(post)].events


def get_event_types(post):
    return [type(event).__name__ for event in load_events(post)]


def test_a_new_thread_is_scored_from_its_change_records(work):
    question = create_question()
    first, second = (
        create_answer(question),
        create_answer(question, "Use stronger flour.", by="other"),
    )
    question.accepted_answer = second
    question.save()
    work(sweeping=False)

    insight = QuestionInsight.objects.get(pk=get_key(question))
    assert (insight.answers, insight.need) == (2, None)
    assert 0 < insight.popularity < 1
    assert (
        0 < insight.forecast.get_outlook(24).expected < insight.forecast.get_outlook(168).expected
    )
    ranked = AnswerInsight.objects.order_by("rank").values_list("pk", flat=True)
    assert list(ranked) == [get_key(second), get_key(first)]
    assert not ChangeRecord.objects.exists()


def test_a_refresh_is_idempotent(work):
    question = create_question()
    create_vote(create_answer(question))
    work()
    before = list(LedgerEvent.objects.values()), list(StoredFact.objects.values())
    question.save()
    work()
    assert (list(LedgerEvent.objects.values()), list(StoredFact.objects.values())) == before


def test_an_edit_keeps_the_first_revision_and_the_first_score(work):
    question = create_question("First title")
    work()
    first = FirstScore.objects.values().get()
    question.title, question.topic = "Second title", create_topic("cakes")
    question.save()
    work()

    original, edit = load_events(question)
    assert isinstance(edit, Edit)
    assert (original.title, edit.title) == ("First title", "Second title")
    assert [t.name for t in LedgerThread.objects.get().topics.all()] == ["cakes"]
    assert first["live"]
    assert FirstScore.objects.values().get() == first


def test_a_vote_encodes_nothing(work, monkeypatch):
    question = create_question()
    create_answer(question)
    work()
    monkeypatch.setattr(Encoder, "encode", None)
    create_vote(question)
    work()
    assert LedgerPost.objects.get(pk=get_key(question)).score == 1


def test_a_withdrawn_vote_appends_a_score(work):
    question = create_question()
    vote = create_vote(question)
    work()
    vote.delete()
    work(sweeping=False)
    _, voted, corrected = load_events(question)
    assert (type(voted), type(corrected), corrected.value) == (Vote, Score, 0)


def test_a_post_deleted_before_its_first_refresh_is_recorded(work, configure):
    configure(COUNT_UNKNOWN_DELETIONS=True)
    question = create_question("Cheap watches")
    answer = create_answer(question)
    question_key, answer_key = get_key(question), get_key(answer)
    question.delete()
    work(sweeping=False)

    states = LedgerEvent.objects.load_threads([question_key])[question_key].states
    assert states[question_key].post.title == "Cheap watches"
    assert states[question_key].removal.by == "moderator"
    assert (states[answer_key].deleted.reason, states[answer_key].removal) == ("cascade", None)


def test_a_deletion_by_an_unknown_actor_is_no_removal(work):
    create_question().delete()
    work()
    assert list(LedgerPost.objects.values_list("deleted", "removed_at")) == [(True, None)]


def test_a_soft_deletion_and_its_restoration_are_recorded(work):
    question = create_question()
    question.deleted_at, question.deleted_by = timezone.now(), create_moderator()
    question.save()
    work()
    assert LedgerPost.objects.get().removed_at == question.deleted_at
    assert QuestionInsight.objects.get().trending is None

    question.deleted_at = question.deleted_by = None
    question.save()
    work()
    assert get_event_types(question) == ["Question", "Delete", "Restore"]
    assert LedgerPost.objects.get().removed_at is None


@pytest.mark.parametrize("source_first", [True, False])
def test_a_merge_moves_an_answer_and_is_no_removal(work, configure, source_first):
    configure(COUNT_UNKNOWN_DELETIONS=True)
    source, target = create_question(), create_question("Another")
    moved = create_answer(source)
    work()
    Answer.objects.update(question=target)
    for question in (source, target) if source_first else (target, source):
        question.save()
        work(sweeping=False)

    assert (get_event_types(source), get_event_types(target)) == (
        ["Question"],
        ["Question", "Answer"],
    )
    assert AnswerInsight.objects.get(pk=get_key(moved)).thread_id == get_key(target)
    assert not LedgerPost.objects.filter(deleted=True).exists()


def test_the_sweep_finds_changes_that_sent_no_signal(work):
    edited, removed = create_question(), create_question()
    work()
    Question.objects.filter(pk=edited.pk).update(title="Silently changed")
    Question.objects.filter(pk=removed.pk)._raw_delete("default")
    (added,) = Question.objects.bulk_create([Question(title="In bulk", topic=create_topic())])
    work()

    assert load_events(edited)[-1].title == "Silently changed"
    assert isinstance(load_events(removed)[-1], Delete)
    assert QuestionInsight.objects.filter(pk=get_key(added)).exists()


def test_an_idle_thread_is_refreshed_at_doubling_intervals_for_30_days(work):
    start = timezone.now()
    young, old = (create_question(created_at=start - timedelta(days=days)) for days in (2, 31))
    work()
    due = LedgerThread.objects.get(pk=get_key(young)).due_at
    assert (due - start) / timedelta(days=2) == pytest.approx(1, abs=0.01)
    assert LedgerThread.objects.get(pk=get_key(old)).due_at is None

    LedgerThread.objects.filter(pk=get_key(young)).update(due_at=start)
    before = QuestionInsight.objects.get(pk=get_key(young)).scored_at
    work(sweeping=False)
    assert QuestionInsight.objects.get(pk=get_key(young)).scored_at > before


def test_stored_insights_equal_a_backtest_of_the_ledger(work, tiny_encoder, tmp_path):
    load_forum(simulate(questions=40, days=20))
    work()
    threads = LedgerEvent.objects.load_threads(LedgerThread.objects.values("key"))
    insights = list(QuestionInsight.objects.all())
    inputs = [(threads[insight.pk], insight.scored_at) for insight in insights]
    sources = build_offline_sources(threads.values(), open_vector_cache(tiny_encoder, tmp_path))
    expected = serving.load_starter().predict(inputs, sources)

    assert len(insights) == Question.objects.count()
    for insight, prediction in zip(insights, expected, strict=True):
        assert insight.risk == pytest.approx(prediction.risk.value, abs=1e-3)
        assert insight.popularity == pytest.approx(prediction.popularity, abs=1e-3)
        assert insight.forecast.expected == pytest.approx(prediction.forecast.expected, rel=1e-3)


def test_timestamps_are_correct_without_use_tz(work, settings):
    settings.USE_TZ, settings.TIME_ZONE = False, "Asia/Tokyo"
    question = create_question()
    work()
    insight = QuestionInsight.objects.get()
    assert insight.asked_at == timezone.make_aware(question.created_at)
    assert insight.scored_at - insight.asked_at < timedelta(minutes=1)

from datetime import timedelta

from django.utils import timezone

from cqa_insights.history.events import Question
from cqa_insights.inference import similar
from cqa_insights.inference.serving import load_live_model
from cqa_insights.models import QuestionInsight
from tests.helpers import create_answer, create_question, get_key


def subtract_days(days):
    return timezone.now() - timedelta(days=days)


def find_neighbours(title, body="?"):
    draft = Question(at=timezone.now(), id="", title=title, body=body, format="markdown")
    return similar.find_similar_questions([draft], load_live_model().sources)[0]


def test_only_earlier_questions_are_stored(work):
    first, second, third = (create_question(created_at=subtract_days(days)) for days in (3, 2, 1))
    create_answer(first)
    work()

    stored = {row.pk: {key for key, _ in row.similar} for row in QuestionInsight.objects.all()}

    assert stored == {
        get_key(first): set(),
        get_key(second): {get_key(first)},
        get_key(third): {get_key(first), get_key(second)},
    }


def test_the_index_is_updated_incrementally(work):
    edited = create_question("How hot should the oven be?", body="?")
    work()
    find_neighbours("warm up the index")
    index = similar._index
    new = create_question("Which flour is best?", body="?")
    edited.title = "Can I freeze dough?"
    edited.save()
    work()

    assert find_neighbours("Which flour is best?")[0] == (get_key(new), 1)
    assert find_neighbours("Can I freeze dough?")[0] == (get_key(edited), 1)
    assert len(find_neighbours("How hot should the oven be?")) == 2
    assert similar._index is index  # it was not rebuilt


def test_a_full_index_keeps_the_newest(work, monkeypatch):
    monkeypatch.setattr(similar, "MAX_INDEXED_QUESTIONS", 2)
    monkeypatch.setattr(similar, "SPARE_CAPACITY", 2)
    questions = []
    for days in range(7, 0, -1):
        questions.append(get_key(create_question(created_at=subtract_days(days))))
        work(sweeping=False)

    assert set(questions[-2:]) <= {key for key, _ in find_neighbours("any")} <= set(questions[-4:])


def test_a_backfill_larger_than_the_index_causes_no_rebuild_loop(work, monkeypatch):
    monkeypatch.setattr(similar, "MAX_INDEXED_QUESTIONS", 2)
    monkeypatch.setattr(similar, "SPARE_CAPACITY", 2)
    monkeypatch.setattr(similar, "_index", None)
    for days in range(1, 7):  # stored newest first
        create_question(created_at=subtract_days(days))
        work()
    assert similar.SimilarityIndex(load_live_model().sources.encoder, 32).load_new_rows()


def test_ineligible_questions_displace_no_eligible_neighbour(work):
    eligible = get_key(create_question("Which flour is best for bread?", body="?"))
    for _ in range(35):
        create_question("Which flour is best?", body="?")
    work()
    QuestionInsight.objects.update(risk_on_merit=0.99)
    QuestionInsight.objects.filter(pk=eligible).update(risk_on_merit=0.01)

    keys = [key for key, _ in find_neighbours("Which flour is best?")]

    assert keys[10:] == [eligible]

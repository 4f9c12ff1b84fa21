from datetime import timedelta
from math import isfinite

from django.utils import timezone

from cqa_insights.forums import get_forum
from cqa_insights.history.events import Question
from cqa_insights.history.text import MAX_CHARACTERS
from cqa_insights.models import AnswerInsight, LedgerPost, QuestionInsight
from example_site.forum.models import Answer
from tests.helpers import create_answer, create_question, get_key

BODIES = [
    "",
    "![](https://example.com/a.png)",
    "```\nx = 1\n```",
    "word " * 200_000,
    "x" * 1_000_000,
    "مرحبا بالعالم \u202e שלום",
    "🍞" * 500,
    "<div>" * 5000 + "deep",
    "> " * 5000 + "[" * 5000,
]


def test_unusual_posts_are_scored(work):
    for body in BODIES:
        create_answer(create_question("", body=body), body)
    future = create_question(created_at=timezone.now() + timedelta(days=3650))
    create_answer(future, created_at=timezone.now() - timedelta(days=3650))
    work()

    questions, answers = QuestionInsight.objects.all(), AnswerInsight.objects.all()
    assert len(questions) == len(answers) == len(BODIES) + 1
    assert all(0 <= insight.risk <= 1 for insight in (*questions, *answers))
    assert all(isfinite(insight.forecast.get_outlook(24).expected) for insight in questions)
    assert max(len(post.body) for post in LedgerPost.objects.all()) == MAX_CHARACTERS


def test_nul_bytes_and_lone_surrogates_are_replaced(work, monkeypatch):
    question = get_key(create_question())
    text = "nul \0 and half a pair \ud83d"
    event = Question(at=timezone.now(), id=question, title=text, body=text, topics=(text * 50,))
    monkeypatch.setattr(get_forum(), "read", lambda threads: [event])
    work()
    assert QuestionInsight.objects.get().post.title == "nul \ufffd and half a pair \ufffd"


def test_the_query_count_does_not_grow_with_the_answer_count(work, django_assert_max_num_queries):
    question = create_question()
    Answer.objects.bulk_create(Answer(question=question, body=f"Try {n}.") for n in range(600))
    work()
    create_answer(question)
    with django_assert_max_num_queries(120):
        work(sweeping=False)
    assert AnswerInsight.objects.count() == 601

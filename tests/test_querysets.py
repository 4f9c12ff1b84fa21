import json

import pytest
from django.db import connection

from cqa_insights.querysets import by_need, by_popularity, by_rank, by_trending, with_insights
from example_site.forum.models import Question
from tests.helpers import create_answer, create_question
from tests.insights.factories import create_answer_insight, create_question_insight

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("sort", [by_popularity, by_trending, by_need])
def test_unscored_questions_follow_in_the_forums_order(sort, django_assert_num_queries):
    create_question("A")
    create_question_insight(create_question("B"), 0.2)
    create_question("C")
    create_question_insight(create_question("D"), 0.7)

    with django_assert_num_queries(1):
        assert [q.title for q in sort(Question.objects.order_by("-title"))] == [*"DBCA"]


def test_insights_can_be_filtered_on():
    create_question("A")
    create_question_insight(create_question("B"), 0.2)
    create_question_insight(create_question("C"), 0.7)
    questions = with_insights(Question.objects.order_by("title"))

    assert [question.cqa_popularity for question in questions] == [None, 0.2, 0.7]
    assert questions.get(cqa_popularity__gte=0.5).title == "C"


def test_answers_sort_as_the_tag_sorts_them():
    question = create_question_insight(create_question())
    answers = [create_answer(question, body) for body in "ABCDE"]
    for index, rank in ((1, 2), (2, 0), (3, 1)):
        create_answer_insight(answers[index], rank)
    Question.objects.update(accepted_answer=answers[4])

    assert [row.body for row in by_rank(question.answers.all())] == [*"ECDBA"]


def test_answers_are_ranked_in_a_forum_without_accepted_answers(configure):
    configure(FORUM={"question": {"model": "forum.Question"}, "answer": {"model": "forum.Answer"}})
    question = create_question_insight(create_question())
    answers = [create_answer(question, body) for body in "ABC"]
    create_answer_insight(answers[1], 1)
    create_answer_insight(answers[2], 0)

    assert [row.body for row in by_rank(question.answers.all())] == [*"CBA"]


def test_sorting_does_not_depend_on_the_connection_collation():
    create_question("A")
    create_question_insight(create_question("B"), 0.2)
    create_question_insight(create_question("C"), 0.7)
    questions = by_popularity(Question.objects.all())
    if connection.vendor == "mysql":
        with connection.cursor() as cursor:
            cursor.execute("SET @saved_collation = @@collation_connection")
            cursor.execute("SET collation_connection = utf8mb4_spanish_ci")
            try:
                assert "eq_ref" in questions.explain()
                list(questions)
            finally:
                cursor.execute("SET collation_connection = @saved_collation")

    assert [question.title for question in questions] == [*"CBA"]


@pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL")
@pytest.mark.parametrize("sort", [by_popularity, by_trending, by_need, with_insights])
def test_the_estimated_cost_of_6000_rows_is_below_the_jit_threshold(sort):
    question = create_question_insight(create_question())
    fields = {"author": question.author, "topic": question.topic}
    Question.objects.bulk_create(Question(**fields) for _ in range(6000))
    with connection.cursor() as cursor:
        cursor.execute(f"ANALYZE {Question._meta.db_table}")

    [explained] = json.loads(sort(Question.objects.all()).explain(format="json"))

    assert explained["Plan"]["Total Cost"] < 100_000  # the default of `jit_above_cost`

"""Run the examples in docs/tags.md and docs/api.md."""

import json
import re
from pathlib import Path

import pytest

from example_site.forum.models import Question
from tests.helpers import create_answer, create_moderator, create_question, get_key
from tests.insights.factories import (
    create_answer_insight,
    create_question_insight,
    create_review_item,
)

DOCS = Path(__file__).parents[2] / "docs"


def parametrize_examples(language):
    pages = "".join((DOCS / name).read_text() for name in ("tags.md", "api.md"))
    sources = re.findall(rf"```{language}\n(.*?)```", pages, re.DOTALL)
    assert sources
    return pytest.mark.parametrize("source", sources, ids=range(len(sources)))


def get_structure(value):
    if isinstance(value, dict):
        return {name: get_structure(part) for name, part in value.items() if name != "risk"}
    return [get_structure(part) for part in value] if isinstance(value, list) else type(value)


@pytest.fixture
def forum(db):
    spam = create_question_insight(create_question("Cheap watches", pk=2))
    item = create_review_item(spam)
    type(item).objects.update(id=1)
    question = create_question_insight(
        create_question(pk=1), popularity=0.72, similar=[[get_key(spam), 0.9]]
    )
    create_answer_insight(create_answer(question), 0, overlooked=True)
    questions, answers = Question.objects.order_by("pk"), question.answers.all()
    return {"question": question, "questions": questions, "answers": answers}


@parametrize_examples("django")
def test_django_example_renders(render, forum, source):
    assert re.search('class="cqa-|<b>Hot</b>', render(source, create_moderator(), **forum))


@parametrize_examples("jinja")
def test_jinja_example_renders(render, forum, source):
    page = render(source, jinja=True, **forum)
    assert all(part in page for part in ("Popularity 72%", "tomorrow", "Overlooked", "Trending"))


@parametrize_examples("python")
def test_python_example_returns_rows(forum, source):
    namespace = dict(forum)
    exec(source, namespace)
    results = [
        namespace[name]
        for name in ("page", "best", "promising", "urlpatterns")
        if name in namespace
    ]
    assert results
    assert all(len(result) for result in results)


@parametrize_examples("http")
def test_http_example_matches_the_response(client, forum, source):
    request, expected = source.split("\n\n")
    line, _, body = request.partition("\n")
    client.force_login(create_moderator())

    response = client.generic(*line.split(), body, "application/json")

    assert get_structure(response.json()) == get_structure(json.loads(expected))

"""Decisions through the REST API."""

from uuid import uuid4

import pytest

from example_site.forum.models import Question
from tests.helpers import create_moderator, create_question
from tests.insights.factories import create_question_insight, create_review_item

pytestmark = pytest.mark.django_db


@pytest.fixture
def post_json(client):
    client.force_login(create_moderator())
    return lambda path, **body: client.post(f"/cqa/api/queue/{path}/", body, "application/json")


@pytest.fixture
def items(configure):
    configure(FORUM="tests.review.fixtures.FullForum")
    item = create_review_item(create_question_insight(create_question()))
    return [{"id": item.pk, "revision": item.revision}]


def get_codes(response):
    return [conflict["code"] for conflict in response.json()["conflicts"]]


def test_a_request_with_a_decision_id_is_idempotent(post_json, items):
    body = {"items": items, "action": "remove", "decision": str(uuid4())}
    result = post_json("decide", **body).json()
    assert result["done"][0]["decision"] == body["decision"]
    assert post_json("decide", **body).json() == result

    assert get_codes(post_json("undo", items=result["done"])) == []
    assert get_codes(post_json("undo", items=result["done"])) == ["final"]
    assert get_codes(post_json("decide", **body)) == ["repeated"]
    assert Question.objects.get().deleted_at is None


def test_undo_without_a_client_id_names_one_decision(post_json, items):
    first = post_json("decide", items=items, action="remove").json()["done"]
    post_json("undo", items=first)
    assert get_codes(post_json("decide", items=items, action="remove")) == []
    assert get_codes(post_json("undo", items=first)) == ["decided"]
    assert Question.objects.get().deleted_at is not None


def test_an_irreversible_action_requires_confirmed(post_json, items):
    assert get_codes(post_json("decide", items=items, action="delete")) == ["unconfirmed"]
    result = post_json("decide", items=items, action="delete", confirmed=True).json()
    assert result["done"][0]["state"] == "removed"


@pytest.mark.parametrize(
    ("field", "value"), [("decision", "7"), ("decision", 7), ("confirmed", "yes"), ("confirmed", 1)]
)
def test_an_invalid_value_is_rejected_by_name(post_json, items, field, value):
    response = post_json("decide", items=items, action="delete", **{field: value})
    assert (response.status_code, list(response.json())) == (400, [field])

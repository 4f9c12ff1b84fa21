"""The fields that undo compares and restores, for a mapping and for a `TableForum`."""

import json
from datetime import UTC, datetime

import pytest

from cqa_insights.forums import get_forum
from example_site.forum.models import Question
from tests.forums import test_docs
from tests.helpers import create_answer, create_moderator, create_question, create_user, get_key

pytestmark = pytest.mark.django_db

CLOSED_AT = datetime(2020, 1, 2, 3, 4, 5, 678901, tzinfo=UTC)


@pytest.fixture(params=["mapping", "tables"])
def forum(request):
    return (
        get_forum()
        if request.param == "mapping"
        else test_docs.run_example(test_docs.ADAPTER)["MyForum"]()
    )


def undo_action(forum, action, post, fields):
    forum.reverse(action, get_key(post), create_moderator())
    forum.set_action_fields(action, get_key(post), json.loads(json.dumps(fields)))


def test_an_earlier_close_reason_and_time_are_restored():
    forum, question = get_forum(), create_question(closed_at=CLOSED_AT, close_reason="solved")
    before = forum.get_action_fields("close", get_key(question))
    forum.perform("close", get_key(question), create_moderator(), "spam")
    assert forum.get_action_fields("close", get_key(question))["close_reason"] == "spam"

    undo_action(forum, "close", question, before)
    question.refresh_from_db()
    assert (question.closed_at, question.close_reason) == (CLOSED_AT, "solved")


def test_a_deletion_during_a_hold_changes_the_fields_and_an_edit_does_not(forum):
    post = create_answer(create_question())
    forum.perform("remove", get_key(post), None)
    fields = forum.get_action_fields("remove", get_key(post))
    forum.save(post, {"body": "Edited"})
    assert forum.get_action_fields("remove", get_key(post)) == fields
    forum.save(post, {"deleted_by": create_moderator()})
    assert forum.get_action_fields("remove", get_key(post)) != fields


@pytest.mark.parametrize("is_user_deleted", [False, True])
def test_a_foreign_key_is_restored_while_its_target_exists(forum, is_user_deleted):
    user = create_user("earlier")
    question = create_question(deleted_by=user)
    before = forum.get_action_fields("remove", get_key(question))
    forum.perform("remove", get_key(question), create_moderator())
    if is_user_deleted:
        user.delete()

    undo_action(forum, "remove", question, before)
    assert Question.objects.values_list("deleted_at", "deleted_by").get() == (None, user.pk)


def test_a_missing_post_has_no_fields(forum):
    assert forum.get_action_fields("remove", "q404") == {}

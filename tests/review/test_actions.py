"""A new action needs only its class and its registration."""

import pytest

from cqa_insights.history.events import PostKind
from cqa_insights.review import actions
from cqa_insights.review.actions import QueueAction
from example_site.forum.models import Question
from tests.helpers import create_answer, create_topic
from tests.review.fixtures import decide_item, get_conflict_codes, get_item, undo_item


class MoveAction(QueueAction):
    name = "move"
    label = "Move to the sandbox"
    effect = "approve"

    def is_available(self, item):
        return item.kind == PostKind.QUESTION

    def apply(self, item, user):
        question = Question.objects.get(pk=item.post[1:])
        Question.objects.filter(pk=question.pk).update(topic=create_topic("sandbox"))
        return question.topic_id

    def revert(self, item, user, undo_data):
        Question.objects.filter(pk=item.post[1:]).update(topic=undo_data)


@pytest.fixture(autouse=True)
def _register_action(monkeypatch):
    monkeypatch.setattr(actions, "ACTION_CLASSES", [*actions.ACTION_CLASSES, MoveAction])


def test_registered_action_is_offered_logged_and_reverted(client, flag_question, work, moderator):
    question, item = flag_question()
    client.force_login(moderator)
    offered = client.get(f"/cqa/api/queue/{item.pk}/").json()["actions"]
    names = [action["name"] for action in offered]
    assert names == ["approve", "remove", "close", "move", "delete"]
    assert 'value="move"' in client.get("/moderate/").content.decode()

    assert decide_item(moderator, item, "move").succeeded
    work(sweeping=False)
    assert Question.objects.get().topic.slug == "sandbox"
    assert get_item(question).state == "approved"
    assert "Move to the sandbox, by mod" in client.get("/moderate/?state=approved").content.decode()
    assert "Move to the sandbox" in client.get("/moderate/log/").content.decode()

    assert undo_item(moderator, item).succeeded
    assert Question.objects.get().topic.slug == "bread"


def test_unavailable_action_is_refused(flag_question, work, moderator):
    answer = create_answer(flag_question(1)[0], "risk=90")
    work(sweeping=False)
    assert get_conflict_codes(decide_item(moderator, get_item(answer), "move")) == ["not_offered"]

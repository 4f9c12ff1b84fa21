"""An invalid mapping fails a numbered system check, whose hint is the fix."""

from copy import deepcopy

import pytest
from django.core.management import call_command
from django.core.management.base import SystemCheckError

from cqa_insights.forums.mapped import MappedForum

MINIMAL = {
    "question": {"model": "forum.Question"},
    "answer": {"model": "forum.Answer"},
    "visible": "everyone",
}


def build_mapping(**changes):
    """Return `MINIMAL` with `changes`: `question__body="x"` sets a key of a section."""
    mapping = deepcopy(MINIMAL)
    for path, value in changes.items():
        section, _, key = path.rpartition("__")
        (mapping[section] if section else mapping)[key] = value
    return mapping


def test_a_minimal_mapping_infers_the_default_fields():
    forum = MappedForum(MINIMAL)
    assert forum.check() == []
    table = forum.questions
    assert (table.title, table.body, table.created) == ("title", "body", "created_at")
    assert (table.deleted_at, table.deleted_by) == ("deleted_at", "deleted_by__pk")
    assert forum.answers.thread == "question"


@pytest.mark.parametrize(
    ("changes", "code", "hint"),
    [
        ({"visibel": "everyone"}, "E101", 'Write "visible".'),
        ({"question__titel": "title"}, "E101", 'Write "title".'),
        ({"answer__title": "body"}, "E101", '"body"'),
        ({"answer__votes": {"relaton": "votes"}}, "E101", 'Write "relation".'),
        ({"question__format": "rst"}, "E101", '"markdown"'),
        ({"question": "forum.Question"}, "E101", "docs/forums.md"),
        ({"answer__model": "forum.Anwser"}, "E102", 'Write "forum.Answer".'),
        ({"answer__model": "Answer"}, "E102", '"forum.Answer"'),
        ({"question__body": "boby"}, "E103", 'Write "body".'),
        ({"question__topics": "topics__name"}, "E103", 'Write "topic".'),
        ({"question__topics": "topic"}, "E104", '"topic__name"'),
        ({"question__created": "title"}, "E104", '"created_at"'),
        ({"question__title": "answers__body"}, "E104", '"title"'),
        ({"question__closed": "created_at"}, "E104", '"closed_at"'),
        ({"answer__deleted": "question__deleted_at"}, "E104", '"deleted_at"'),
        ({"answer__question": "author"}, "E104", '"question"'),
        ({"question__score": "title"}, "E104", "Add a number field"),
        ({"question__model": "forum.QuestionComment"}, "E105", 'Set "title"'),
        ({"topic_moderators": "topic__members"}, "E105", '"topics"'),
        ({"topic_moderators": "author", "question__topics": "topic__name"}, "E105", '"topic__'),
        ({"visible": {"topic__private": False}}, "E106", "Question.objects.filter()"),
        ({"question__where": {"x": 1}}, "E106", "filter"),
        ({"question__where": {"topic__slug": "bread"}}, "E106", "own columns"),
        ({"moderators": {"is_mod": True}}, "E106", "User.objects.filter()"),
        ({"question__votes": "vote"}, "E107", 'Write "votes".'),
        ({"question__votes": {"value": "value"}}, "E107", '"relation" or "model"'),
        ({"question__votes": {"model": "forum.AnswerVote"}}, "E107", "foreign key"),
        ({"visible": "all"}, "E108", '"everyone"'),
        ({"moderators": "forum.change_questions"}, "E109", 'Write "forum.change_question".'),
        ({"answer__model": "forum.Question"}, "E110", '"where"'),
        ({"database": "forum"}, "E111", '"default"'),
        ({"visible": None}, "W101", 'Set "visible" to "moderators"'),
    ],
)
def test_an_invalid_mapping_has_a_check_id_and_a_hint(changes, code, hint):
    [message] = MappedForum(build_mapping(**changes)).check()
    assert message.id == f"cqa_insights.{code}"
    assert hint in message.hint


def test_questions_without_links_are_a_warning(monkeypatch):
    monkeypatch.delattr("example_site.forum.models.Question.get_absolute_url")
    assert [message.id for message in MappedForum(MINIMAL).check()] == ["cqa_insights.W102"]


@pytest.mark.django_db
def test_the_check_command_prints_the_key_path(configure):
    configure(FORUM=build_mapping(question__body="boby"))
    with pytest.raises(SystemCheckError, match=r'E103.*\["FORUM"\]\["question"\]\["body"\]'):
        call_command("check")

import pytest
from django.core.management import call_command
from django.utils import timezone

from cqa_insights.forums import get_forum
from cqa_insights.history.events import Close
from cqa_insights.history.reading import read_history
from cqa_insights.history.threads import group_threads
from cqa_insights.models import LedgerEvent, LedgerThread
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    create_vote,
    get_key,
)


def test_an_export_round_trips(work, tmp_path):
    question = create_question()
    create_vote(create_answer(question))
    work()
    question.title = "Edited"
    question.save()
    work()
    call_command("cqa_export", tmp_path / "plain.jsonl.gz", include_private=True, verbosity=0)
    call_command("cqa_export", tmp_path / "pseudonymised.jsonl", pseudonymise=True, verbosity=0)

    (plain,) = group_threads(read_history(tmp_path / "plain.jsonl.gz"))
    (pseudonymised,) = group_threads(read_history(tmp_path / "pseudonymised.jsonl"))
    assert (
        plain
        == LedgerEvent.objects.load_threads([LedgerThread.objects.get().key])[get_key(question)]
    )
    assert [type(event) for event in pseudonymised.events] == [
        type(event) for event in plain.events
    ]
    assert pseudonymised.question.author not in ("", plain.question.author)
    assert pseudonymised.states.keys().isdisjoint(plain.states)


@pytest.fixture
def export(tmp_path):
    def run_export(**options):
        call_command("cqa_export", path := tmp_path / "forum.jsonl", **options)
        return path.read_text(), group_threads(read_history(path))

    return run_export


def create_deleted_question(title, **fields):
    return create_question(
        title, deleted_at=timezone.now(), deleted_by=create_moderator(), **fields
    )


@pytest.mark.parametrize("name", ["forum.jsonl", "forum.jsonl.gz"])
def test_only_the_owner_can_read_an_export(db, tmp_path, name):
    (path := tmp_path / name).touch()
    path.chmod(0o644)
    call_command("cqa_export", path, verbosity=0)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("pseudonymise", [False, True])
def test_private_areas_are_exported_only_on_request(work, export, capsys, pseudonymise):
    private = create_topic("secret-plans", is_private=True)
    create_answer(create_question("Secret question", topic=private), "Secret answer")
    create_deleted_question("Secret and deleted", topic=private)
    create_deleted_question(
        "Secret and alone", topic=create_topic("secret-empty", is_private=True), body="Secret"
    )
    create_answer(create_deleted_question("Public spam"), "Public reply")
    moved = create_question("Public now", topic=private)
    work()
    moved.topic = create_topic()
    moved.save()
    work()

    text, threads = export(pseudonymise=pseudonymise)
    assert "secret" not in text.lower()
    assert "Public reply" not in text
    removed = [(t.question.title, bool(t.states[t.question.id].removal)) for t in threads]
    assert removed == [("", True), ("Public now", False)]
    assert "Private threads omitted: 3." in capsys.readouterr().out
    text, threads = export(pseudonymise=pseudonymise, include_private=True)
    assert (len(threads), "Secret answer" in text) == (5, True)


def test_text_that_is_not_public_now_is_omitted(work, export, monkeypatch):
    private = create_question("Secret question")
    create_answer(private, "Secret answer")
    edited = create_question("Secret revision")
    private_answer = create_answer(edited, "Secret reply")
    private_keys, get_visible = {get_key(private), get_key(private_answer)}, get_forum().visible
    # A flag on each post makes it private, although its topic is public.
    monkeypatch.setattr(get_forum(), "visible", lambda *args: get_visible(*args) - private_keys)
    work()
    private.delete()
    private_answer.delete()
    edited.title = "Public revision"
    edited.save()
    work()

    text, (deleted, public) = export()
    assert "Secret" not in text
    assert (deleted.question.author, deleted.question.topics) == ("", ())
    assert deleted.states[deleted.question.id].deleted
    assert public.states[get_key(edited)].post.title == "Public revision"
    assert export(include_private=True)[0].count("Secret") == 4


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ""),
        ({"pseudonymise": True}, ""),
        ({"pseudonymise": True, "include_private": True}, ""),
        ({"include_private": True}, "It is Bob again"),
    ],
)
def test_free_text_reasons_are_dropped_and_labels_are_not(work, export, options, expected):
    questions = [get_key(create_question()), get_key(create_question())]
    work()
    for post, reason in zip(questions, ("It is Bob again", "solved"), strict=True):
        event = Close(at=timezone.now(), post=post, reason=reason)
        LedgerEvent.from_event(post, event, event.at).save()
    states = [thread.states[thread.question.id] for thread in export(**options)[1]]
    assert [(s.closed.reason, bool(s.removal)) for s in states] == [
        (expected, True),
        ("solved", False),
    ]

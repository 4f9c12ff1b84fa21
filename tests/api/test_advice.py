from datetime import timedelta

import pytest

from cqa_insights.history.text import PlainText
from cqa_insights.inference.advice import get_suggestions
from cqa_insights.models import Draft, Vector
from cqa_insights.models.base import now
from tests.helpers import create_question, create_topic, create_user, get_key, run_commit_hooks

ADVICE_URL = "/cqa/api/advice/"
LONG_BODY = "I feed the starter every day and prove the loaf overnight, but it stays flat. " * 3
TITLE = "Why is my sourdough so dense?"


@pytest.fixture
def submit_draft(db, client, monkeypatch):
    """Return a function that posts a draft to a stub broker and returns the URL to poll."""
    monkeypatch.setattr("cqa_insights.api.advice.publish_task", lambda task: True)
    client.force_login(create_user("asker"))

    def submit(title=TITLE, body=""):
        response = client.post(
            ADVICE_URL, {"title": title, "body": body}, content_type="application/json"
        )
        run_commit_hooks()
        assert response.json()["state"] == "waiting"
        return f"{ADVICE_URL}{response.json()['id']}/"

    return submit


def test_advice_lists_visible_questions_and_stores_nothing(client, submit_draft, work):
    public = create_question(TITLE)
    create_question(TITLE, topic=create_topic("staff", is_private=True))
    work()
    vector_count = Vector.objects.count()
    url = submit_draft(body=public.body + "\0\ud800")
    assert client.get(url).json()["state"] == "waiting"

    work()
    assert list(Draft.objects.values_list("title", "body")) == [("", "")]
    advice = client.get(url).json()

    link = {
        "key": get_key(public),
        "title": TITLE,
        "url": public.get_absolute_url(),
        "closed": False,
    }
    assert advice["similar"] == [link]
    assert [suggestion["code"] for suggestion in advice["suggestions"]] == ["short"]
    assert (Draft.objects.count(), Vector.objects.count()) == (0, vector_count)


def test_a_draft_is_private_and_replaces_the_previous_one(client, submit_draft):
    first, second = submit_draft(), submit_draft()
    assert client.get(first).json()["state"] == "unavailable"

    client.force_login(create_user("other"))
    assert client.get(second).json()["state"] == "unavailable"
    assert Draft.objects.count() == 1


def test_an_expired_draft_is_deleted(client, submit_draft):
    url = submit_draft()
    Draft.objects.update(sent_at=now() - timedelta(seconds=21))

    assert client.get(url).json()["state"] == "unavailable"
    assert not Draft.objects.exists()


def test_without_a_broker_no_draft_is_stored(client, transactional_db):
    client.force_login(create_user("asker"))
    response = client.post(ADVICE_URL, {"title": TITLE}, content_type="application/json")

    assert response.json()["state"] == "unavailable"
    assert not Draft.objects.exists()


@pytest.mark.parametrize(
    ("title", "body", "codes"),
    [
        (TITLE, LONG_BODY, []),
        ("Help", "It is flat.", ["title", "short"]),
        (TITLE.upper(), LONG_BODY, ["shouting"]),
        (TITLE, LONG_BODY * 6, ["paragraphs"]),
        ("为什么我的面包发不起来", "我每天都喂酵种，面团也放了一夜，可还是发不起来。" * 3, []),  # noqa: RUF001
        ("Buy cheap watches online now", "Best prices at http://watches.example today! " * 5, []),
    ],
)
def test_suggestions_cover_formatting_and_never_spam(title, body, codes):
    assert get_suggestions(PlainText(title, body)) == codes

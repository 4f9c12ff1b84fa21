"""A repeated request posts once, and an expired session loses no text."""

import pytest
from django.test import Client

from example_site.forum.models import Answer, Question, QuestionComment
from tests.helpers import create_answer, create_question, create_topic, create_user

pytestmark = pytest.mark.django_db

TEXT = "Prove it for longer"


@pytest.fixture
def question():
    user = create_user("ben")
    user.set_password("secret")
    user.save()
    return create_question()


@pytest.mark.parametrize(
    ("path", "model"),
    [("/ask/", Question), ("{}answer/", Answer), ("{}comment/", QuestionComment)],
)
def test_a_repeated_submission_posts_once(client, question, path, model):
    client.force_login(create_user("ben"))
    path, fields = (
        path.format(question.get_absolute_url()),
        {"title": "Why?", "topic": create_topic().pk},
    )

    first, second = (client.post(path, fields | {"body": TEXT}) for _ in range(2))
    client.post(path, fields | {"body": "Another"})

    assert first.url == second.url
    posts = model.objects.filter(author=create_user("ben")).order_by("pk")
    assert [post.body for post in posts] == [TEXT, "Another"]


def test_a_repeated_vote_or_acceptance_does_not_toggle_back(client, question):
    answer = create_answer(question)
    client.force_login(question.author)
    for previous, expected in ((0, 1), (1, 0)):
        page = client.get(question.get_absolute_url()).text
        assert page.count('name="previous" value="1"') == 2 * previous
        for action in ("vote", "vote", "accept", "accept"):
            client.post(f"/answers/{answer.pk}/{action}/", {"value": 1, "previous": previous})
        assert answer.votes.count() == expected
        assert Question.objects.filter(accepted_answer=answer).count() == expected


@pytest.mark.parametrize("path", ["/ask/", "{}answer/", "{}comment/", "{}edit/"])
def test_text_submitted_without_a_session_is_restored_after_login(client, question, path):
    Question.objects.update(author=create_user("ben"))
    path = path.format(question.get_absolute_url())
    fields = {"title": "Why?", "body": TEXT, "topic": create_topic().pk}

    login_url = client.post(path, fields).url
    page = client.post(login_url, {"username": "ben", "password": "secret"}, follow=True)

    assert TEXT in page.text
    assert page.context["form"].initial["body"] == TEXT
    client.post(path, fields)
    assert "forum_draft" not in client.session


def test_text_with_a_stale_csrf_token_is_shown_and_not_saved(question):
    client = Client(enforce_csrf_checks=True)
    client.force_login(create_user("ben"))
    path = f"{question.get_absolute_url()}answer/"

    page = client.post(path, {"body": f"{TEXT} <b>"})

    assert (page.status_code, Answer.objects.count()) == (403, 0)
    assert f"{TEXT} &lt;b&gt;</textarea>" in page.text
    client.post(path, {"body": TEXT, "csrfmiddlewaretoken": page.context["csrf_token"]})
    assert Answer.objects.get().body == TEXT


def test_a_get_after_a_login_changes_nothing(client, question):
    answer = create_answer(question, by="asker")
    client.force_login(question.author)
    for action in ("vote", "accept", "delete"):
        assert client.get(f"/answers/{answer.pk}/{action}/").url == answer.get_absolute_url()
    assert Answer.objects.filter(deleted_at=None, question__accepted_answer=None).exists()

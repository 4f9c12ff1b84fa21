import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from example_site.forum.models import Question
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    create_user,
)

pytestmark = pytest.mark.django_db


def test_user_signs_up_asks_edits_and_accepts(client):
    client.post("/signup/", {"username": "ada", "password1": "secret", "password2": "secret"})
    fields = {"title": "Why so dense?", "body": "It *is* dense.", "topic": create_topic().pk}
    assert "It <em>is</em> dense." in client.post("/ask/", fields, follow=True).text
    question = Question.objects.get(author__username="ada")
    client.post(f"/questions/{question.pk}/edit/", fields | {"title": "Why so flat?"})
    answer = create_answer(question)
    client.post(f"/answers/{answer.pk}/comment/", {"body": "Thank you!"})
    page = client.post(f"/answers/{answer.pk}/accept/", follow=True).text
    assert all(words in page for words in ("Why so flat?", "edited", "Thank you!", "Accepted"))


def test_user_has_one_vote_and_none_on_their_own_post(client):
    question = create_question()
    for name, value, votes in [
        ("ben", 1, [1]),
        ("ben", -1, [-1]),
        ("ben", -1, []),
        ("asker", 1, []),
    ]:
        client.force_login(create_user(name))
        client.post(f"/questions/{question.pk}/vote/", {"value": value})
        assert [vote.value for vote in question.votes.all()] == votes


def test_only_its_author_or_a_moderator_changes_a_post(client):
    answer = create_answer(question := create_question())
    client.force_login(create_user("ben"))
    for action in ("edit", "delete", "accept"):
        assert client.post(f"/answers/{answer.pk}/{action}/", {"body": "Mine"}).status_code == 403
    client.force_login(create_moderator())
    client.post(f"/answers/{answer.pk}/delete/")
    answer.refresh_from_db()
    assert answer.deleted_by == create_moderator()
    client.logout()
    assert answer.body not in client.get(question.get_absolute_url()).text


def test_closed_question_rejects_answers(client):
    question = create_question(closed_at=timezone.now())
    client.force_login(create_user("ben"))
    client.post(f"/questions/{question.pk}/answer/", {"body": "Too late"})
    assert not question.answers.exists()


def test_private_topic_requires_membership(client):
    question = create_question("The door code", topic=create_topic("workshop", is_private=True))
    client.force_login(create_user("ben"))
    for path in (question.get_absolute_url(), "/topics/workshop/"):
        assert client.get(path).status_code == 404
    assert "workshop" not in client.get("/").text + client.get("/ask/").text
    question.topic.members.add(create_user("ben"))
    assert "The door code" in client.get("/topics/workshop/").text


def test_post_markup_is_sanitized(client):
    question = create_question(
        "<script>a()</script>", body='<img src=x onerror="a()"> [b](javascript:a())'
    )
    page = client.get(question.get_absolute_url()).text
    assert "<script>" not in page
    assert "onerror" not in page
    assert 'href="javascript' not in page


@pytest.mark.parametrize("path", ["/", "/?order=popular", "/questions/{}/"])
def test_query_count_is_independent_of_page_length(client, path):
    question, counts = create_question(), []
    for _ in range(2):
        for number in range(3):
            create_answer(create_question(by=f"asker{number}"))
            create_answer(question, by=f"answerer{number}")
        with CaptureQueriesContext(connection) as queries:
            assert client.get(path.format(question.pk)).status_code == 200
        counts.append(len(queries))
    assert counts[1] <= counts[0]

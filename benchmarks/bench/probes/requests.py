"""Send requests through the site's middleware, views and templates."""

import os
from functools import cache
from typing import Any

from django.db import connection
from django.http import HttpResponse
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from benchmarks.bench.probes import forum
from benchmarks.bench.probes.process import time_call
from example_site.forum import pages
from example_site.forum.loading import get_or_create_moderator
from example_site.forum.models import Question

pages.PAGE_SIZE = 50


@cache
def get_client(role: str) -> Client:
    client = Client()
    if role == "member":
        client.force_login(forum.create_users(1, f"member-{os.getpid()}")[0])
    elif role == "moderator":
        client.force_login(get_or_create_moderator())
    return client


def get_page(role: str, name: str, *arguments: Any) -> HttpResponse:
    response = get_client(role).get(reverse(name, args=arguments))
    assert response.status_code == 200, (name, response.status_code)
    return response


def post_question() -> None:
    sample = next(forum.get_sample_questions())
    _post_form(reverse("forum:ask"), title=sample.title, body=sample.body, topic=sample.topic_id)


def post_answer() -> None:
    _post_form(
        reverse("forum:answer", args=[_get_open_question()]),
        body=next(forum.get_sample_questions()).body,
    )


def post_vote() -> None:
    _post_form(
        reverse(
            "forum:vote", kwargs={"kind": "question", "pk": next(forum.get_sample_questions()).pk}
        )
    )


def time_request(request: str, *arguments: Any) -> float:
    return 1000 * time_call(lambda: globals()[request](*arguments))


def capture_statements(request: str, *arguments: Any) -> list[str]:
    with CaptureQueriesContext(connection) as queries:
        globals()[request](*arguments)
    return [query["sql"] for query in queries]


def count_occurrences(text: str, *arguments: Any) -> int:
    return get_page(*arguments).content.decode().count(text)


@cache
def _get_open_question() -> int:
    return Question.objects.filter(closed_at=None, deleted_at=None).earliest("pk").pk


def _post_form(url: str, **form: Any) -> None:
    response = get_client("member").post(url, form)
    assert response.status_code == 302, (url, response.status_code)

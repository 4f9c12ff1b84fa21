"""The example site and a Celery worker as real processes, used over HTTP."""

import json
import re
import signal
import socket
import time
from functools import partial
from statistics import median

import pytest

from cqa_insights.models import QuestionInsight, ReviewPolicy
from example_site.forum.loading import get_or_create_moderator
from example_site.forum.models import Question
from tests.helpers import create_topic, get_key
from tests.stack import find_free_port, is_listening
from tests.visitor import SiteClient

LEGITIMATE = {
    "title": "Why does my rye bread stay gummy inside?",
    "body": "I bake it for an hour at 220 degrees and cut it soon after. What should I change?",
}
SPAM = {
    "title": "Best keto slimming pills, buy now at the official site",
    "body": "Lose weight fast with no side effects! 100% guaranteed results. Order today for a "
    "free trial at http://keto-pills.example/buy or http://keto-pills.example/offer",
}

# Runs the site, which prints its imported modules on SIGUSR1.
SITE_SCRIPT = """
import json, signal, sys
from django.core.management import execute_from_command_line
signal.signal(signal.SIGUSR1, lambda *_: print("modules", json.dumps(list(sys.modules))))
execute_from_command_line(["manage.py", "runserver", sys.argv[1], "--noreload"])
"""


def submit_question(client, fields, topic):
    client.submit_form("/ask/", topic=topic.pk, **fields)
    return Question.objects.get(pk=client.path.split("/")[2])


def test_a_question_is_scored_by_the_worker_and_rendered_everywhere(stack):
    ReviewPolicy.objects.create(sample_percent=0)
    port = find_free_port()
    site, url = (
        stack.start_python("-c", SITE_SCRIPT, f"127.0.0.1:{port}"),
        f"http://127.0.0.1:{port}",
    )
    stack.start_worker()
    stack.wait_until(lambda: is_listening(port))
    asker, anonymous, moderator = SiteClient(url).sign_up("ada"), SiteClient(url), SiteClient(url)
    account = get_or_create_moderator()
    account.set_password("secret")
    account.is_staff = True
    account.save()
    moderator.submit_form("/login/", username=account.username, password="secret")

    question, spam = (
        submit_question(asker, LEGITIMATE, create_topic()),
        submit_question(asker, SPAM, create_topic()),
    )
    private = submit_question(
        moderator, LEGITIMATE | {"title": "Our secret rye"}, create_topic("own", is_private=True)
    )
    page, api = question.get_absolute_url(), f"/cqa/api/questions/{get_key(question)}/"
    for body in ("No idea.", "Let it cool for a day before you cut it, so that the starch sets."):
        moderator.submit_form(page, f"{page}answer/", body=body)
    stack.wait_until(lambda: (moderator.get_json(api) or {}).get("answers") == 2)
    for post in (spam, private):
        stack.wait_until(partial(moderator.get_json, f"/cqa/api/questions/{get_key(post)}/"))
    stack.wait_until(lambda: moderator.get_json("/cqa/api/queue/")["results"])

    # The tags and the API agree.
    insight, html = moderator.get_json(api), moderator.get(page)
    assert insight["forecast"]["expected"] > 0
    assert f"Popularity {round(100 * insight['popularity'])}%" in html
    assert f"{round(100 * insight['risk'])}%" in html
    assert "cqa-risk" in html
    ranked = [row["key"] for row in moderator.get_json(f"{api}answers/")["results"]]
    assert [f"a{pk}" for pk in re.findall(r'id="answer-(\d+)"', html)] == ranked
    assert len(ranked) == 2

    # Only the spam is queued, and only the spam is unlisted.
    listed = {row["key"] for row in moderator.get_json("/cqa/api/questions/")["results"]}
    assert listed == {get_key(question), get_key(private)}
    for queue in ("/admin/cqa_insights/reviewitem/", "/moderate/"):
        assert spam.title in re.sub("<[^>]+>", "", moderator.get(queue))
    assert [item["post"] for item in moderator.get_json("/cqa/api/queue/")["results"]] == [
        get_key(spam)
    ]

    # Nobody else reads a risk, or anything of a private post.
    for client in (anonymous, asker):
        assert client.get_json(api).keys() == insight.keys() - {"risk"}
        assert client.get_json(f"/cqa/api/questions/{get_key(private)}/") is None
        assert client.get_json("/cqa/api/queue/") is None
        lists = (
            "questions/",
            "trending/",
            "needs-answer/",
            f"questions/{get_key(question)}/similar/",
        )
        for path in ("/", page, spam.get_absolute_url(), *(f"/cqa/api/{name}" for name in lists)):
            content = client.get(path)
            assert private.title not in content
            assert "risk" not in content.lower()

    site.send_signal(signal.SIGUSR1)
    modules = stack.wait_until(lambda: re.search(r"modules (\[.*\])", site.log.read_text()))
    loaded = set(json.loads(modules[1]))
    assert "cqa_insights.api.posts" in loaded
    assert not loaded & {"torch", "transformers", "numpy"}


@pytest.mark.parametrize("fault", ["no worker", "broker down", "broker silent"])
def test_posting_does_not_block_and_the_sweep_recovers(stack, settings, work, fault):
    with socket.socket() as broker:
        broker.bind(("127.0.0.1", 0))
        if fault == "broker silent":
            broker.listen()
        if fault != "no worker":
            settings.CELERY_BROKER_URL = f"redis://127.0.0.1:{broker.getsockname()[1]}"
        asker, durations = SiteClient(stack.start_site()).sign_up("ada"), []
        for index in range(8):
            start = time.monotonic()
            submit_question(asker, LEGITIMATE | {"title": f"Rye loaf {index}"}, create_topic())
            durations.append(time.monotonic() - start)
    # Waiting for a broker costs at least its timeout of two seconds.
    assert max(durations) < 2
    assert median(durations) < 0.5
    assert not QuestionInsight.objects.exists()
    work()
    assert QuestionInsight.objects.count() == 8

"""Generates HTTP requests and moderation decisions from background threads."""

import random
import time
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from threading import Event, Thread
from urllib.parse import urlencode

from django.db import DatabaseError, InterfaceError, connection
from django.test import Client

from cqa_insights.models import ReviewItem
from cqa_insights.review import decisions
from example_site.forum.models import Answer, Question
from tests.helpers import create_moderator, create_topic, create_user

TOKEN = "t" * 32
SPAM = (
    "BUY CHEAP WATCHES NOW at http://cheap.example.com, best price, call +1 555 0100, order today!"
)


@dataclass
class Request:
    path: str
    status: int
    start: float
    end: float


class Traffic:
    def __init__(self, address):
        self.host, self.random = address.removeprefix("http://"), random.Random(0)
        self.topic, self.moderator = create_topic().pk, create_moderator()
        users = [self.moderator, *(create_user(f"member{number}") for number in range(4))]
        self.sessions = [self._log_in(user) for user in users]
        self.requests, self.decided_ids = [], []

    def _log_in(self, user):
        client = Client()
        client.force_login(user)
        return client.cookies["sessionid"].value

    def start(self):
        self.stopping, self.errors = Event(), []
        self.requests.clear()
        self.threads = [
            Thread(target=self._run_until_stopped, args=args)
            for args in ((self.send_random_request, 0.1), (self.decide_item, 0.7))
        ]
        for thread in self.threads:
            thread.start()

    def stop(self):
        self.stopping.set()
        for thread in self.threads:
            thread.join()
        assert self.errors == []

    def _run_until_stopped(self, function, interval):
        while not self.stopping.wait(interval):
            try:
                with suppress(DatabaseError, InterfaceError):  # this test's own connection
                    function()
            except Exception as error:
                self.errors.append(error)
            connection.close_if_unusable_or_obsolete()
        connection.close()

    def send_random_request(self):
        choose, text = self.random.choice, f"How long should loaf {self.random.random()} rest?"
        visible = Question.objects.filter(deleted_at=None, title__startswith="How")
        questions = list(visible.order_by("-pk").values_list("pk", flat=True)[:8])
        answers = Answer.objects.filter(question__in=questions).values_list("pk", flat=True)
        posts = [f"/questions/{pk}/" for pk in questions] + [f"/answers/{pk}/" for pk in answers]
        form = {"title": text, "body": choose([text, text, SPAM]), "topic": self.topic}
        action = choose(["ask", "answer", "answer", "vote", "vote", "edit", "delete", "read"])
        if action == "ask" or len(questions) < 3:
            self.send_request("/ask/", form, choose(self.sessions[1:]))
        elif action == "read":
            self.send_request(
                choose(["/", f"/questions/{choose(questions)}/"]), None, self.sessions[0]
            )
        elif action == "answer":
            self.send_request(f"/questions/{choose(questions)}/answer/", form, self.sessions[0])
        else:  # as the moderator, who may do anything to any post
            self.send_request(f"{choose(posts)}{action}/", {**form, "value": 1}, self.sessions[0])

    def send_request(self, path, form, session):
        headers = {
            "Cookie": f"sessionid={session}; csrftoken={TOKEN}",
            "X-CSRFToken": TOKEN,
            "Content-Type": "application/x-www-form-urlencoded",
        }
        client, start = HTTPConnection(self.host, timeout=30), time.monotonic()
        client.request("POST" if form else "GET", path, form and urlencode(form), headers)
        response = client.getresponse()
        response.read()
        client.close()
        self.requests.append(Request(path, response.status, start, time.monotonic()))

    def decide_item(self):
        if item := ReviewItem.objects.filter(state="open").order_by("-pk").first():
            action = "approve" if item.pk % 2 else "remove"
            result = decisions.decide_items(self.moderator, {item.pk: item.revision}, action)
            self.decided_ids += [decided.pk for decided in result.succeeded]

"""The contract tests, run on `MappedForum` with two different schemas."""

import os
import sys

import pytest
from django.urls import reverse
from django.utils import timezone

from cqa_insights import testing
from example_site.forum.models import Answer, Question
from tests import helpers
from tests.forums.real.environments import SITES, run_command


class ExampleDriver(testing.Driver):
    member = staticmethod(helpers.create_user)
    moderator = staticmethod(helpers.create_moderator)

    def submit_view(self, user, post, action, **fields):
        self.submit(user, f"/{post._meta.model_name}s/{post.pk}/{action}/", **fields)

    def ask(self, user, title, body):
        self.submit(
            user, reverse("forum:ask"), title=title, body=body, topic=helpers.create_topic().pk
        )
        return Question.objects.latest("pk")

    def answer(self, user, question, body):
        self.submit_view(user, question, "answer", body=body)
        return Answer.objects.latest("pk")

    def edit(self, user, post, body):
        self.submit_view(
            user, post, "edit", title=str(post), body=body, topic=helpers.create_topic().pk
        )

    def vote(self, user, post):
        self.submit_view(user, post, "vote", value=1)

    def accept(self, asker, answer):
        self.submit_view(asker, answer, "accept")

    def close(self, moderator, question):
        question.closed_at = timezone.now()
        question.save()

    def hide(self, moderator, post):
        self.submit_view(moderator, post, "delete")

    delete = hide

    def restore(self, moderator, post):
        self.submit_view(moderator, post, "delete", restore=True)

    def delete_account(self, user):
        user.delete()

    def merge_accounts(self, source, target):
        for model in (Question, Answer):
            model.objects.filter(author=source).update(author=target)
        source.delete()

    def make_private(self, moderator, question):
        question.topic = helpers.create_topic("staff", is_private=True)
        question.save()


@pytest.mark.usefixtures("_use_tiny_encoder")
class TestExampleSite(testing.ForumContract):
    driver = ExampleDriver()


@pytest.fixture
def _use_tiny_encoder(configure, tiny_encoder):
    configure(ENCODER=tiny_encoder)


def test_the_homegrown_site(tiny_encoder):
    """Use a subprocess, because its user model, databases and time zone differ."""
    variables = {"DJANGO_SETTINGS_MODULE": "homegrown.settings", "CQA_TEST_ENCODER": tiny_encoder}
    labels = ("homegrown.contract", "homegrown.mappings", "homegrown.database_features")
    run_command(
        sys.executable, "-m", "django", "test", *labels, cwd=SITES, env=os.environ | variables
    )

"""The base class of the contract tests: a forum with users, and an in-process worker."""

from contextlib import ExitStack
from datetime import timedelta
from typing import Any
from unittest.mock import patch

from django.contrib.auth.models import AnonymousUser
from django.db import connections
from django.test import TestCase

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import Capability, User
from cqa_insights.history.threads import PostState
from cqa_insights.models import LedgerEvent, LedgerPost, LedgerThread, ReviewItem
from cqa_insights.models.base import now
from cqa_insights.review import holds
from cqa_insights.testing.driver import Driver, skip_unsupported
from cqa_insights.workers import scheduler, sweep

TITLE = "Why does my sourdough collapse in the oven?"
BODY = "It rises well overnight at 20 degrees, but flattens as it bakes. What should I change?"
ANSWER_BODY = "It is probably overproofed. Shorten the second rise, or do it in the fridge."
SPAM_TITLE = "BUY CHEAP PILLS ONLINE!!! Best price, call +1-800-555-0100 now"
SPAM_BODY = (
    "Best weight loss pills, 100% natural, limited offer! Order now at "
    "http://cheap-pills.example.com/buy and http://keto-diet.example.com/offer for a free trial."
)


class ForumCase(TestCase):
    databases = "__all__"
    driver: Driver

    def setUp(self) -> None:
        self.forum = get_forum()
        self.enterContext(patch("cqa_insights.capture.publish_task"))  # no broker is contacted
        self._commit_hooks = self.enterContext(ExitStack())
        self._run_commit_hooks()
        self.driver.set_up()
        self.moderator = self.driver.moderator("maria")
        self.asker, self.answerer, self.reader = map(self.driver.member, ("anna", "hugo", "rita"))
        self.anonymous_user = AnonymousUser()

    def run_worker(self, with_sweep: bool = False) -> None:
        """Process all pending changes. Unless `with_sweep`, only signals report them."""
        self._run_commit_hooks()
        if with_sweep:
            sweep.run_sweep()
        while scheduler.run_until_idle(scheduler.process_next_batch):
            self._run_commit_hooks()
        self.assertEqual(list(LedgerThread.objects.exclude(error="").values("key", "error")), [])

    def _run_commit_hooks(self) -> None:
        """Run the pending `on_commit` callbacks, since a test's transaction never commits."""
        self._commit_hooks.close()
        for alias in connections:
            callbacks = self.captureOnCommitCallbacks(using=alias, execute=True)
            self._commit_hooks.enter_context(callbacks)

    def require_capability(self, capability: Capability) -> None:
        if capability not in self.forum.capabilities:
            skip_unsupported(capability)

    def create_thread(self, title: str = TITLE) -> tuple[Any, Any]:
        """Create and score a question and its answer."""
        question = self.driver.ask(self.asker, title, f"{BODY} {title}")
        answer = self.driver.answer(self.answerer, question, f"{ANSWER_BODY} {title}")
        self.run_worker()
        return question, answer

    def create_spam_question(self) -> tuple[Any, ReviewItem]:
        """Create a question that the model flags, and return it with its review item."""
        question = self.driver.ask(self.driver.member("spammer"), SPAM_TITLE, SPAM_BODY)
        self.run_worker()
        return question, ReviewItem.objects.get(post=self.get_key(question))

    def apply_hold(self, item: ReviewItem) -> None:
        """Put the post of `item` on hold, unless the forum refuses to hide it."""
        item.refresh_from_db()
        holds.apply_hold(item, now() + timedelta(hours=1))
        self.run_worker()

    def expire_holds(self) -> None:
        items = ReviewItem.objects.exclude(held_until=None)
        items.update(held_until=now() - timedelta(seconds=1))
        self.run_worker(with_sweep=True)

    def get_key(self, post: Any) -> str:
        key = post if isinstance(post, str) else self.forum.post_key(post)
        assert key, f"The adapter has no key for {post!r}."
        return key

    def get_state(self, post: Any) -> PostState:
        """Return the ledger's state of `post`, a key or a model instance."""
        key = self.get_key(post)
        thread = LedgerPost.objects.get(pk=key).thread_id
        return LedgerEvent.objects.load_threads([thread])[thread].states[key]

    def can_see(self, user: User, post: Any) -> bool:
        return bool(self.forum.visible(user, [self.get_key(post)]))

    def get_page(self, user: User, url: str) -> str:
        response = self.driver.client(user).get(url, follow=True)
        self.assertEqual(response.status_code, 200, url)
        return response.content.decode()

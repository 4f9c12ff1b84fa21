"""Contract tests for the review queue. Undo and hold expiry revert only the queue's changes."""

import json
from datetime import timedelta
from typing import Any

from django.urls import reverse

from cqa_insights.forums.base import Action
from cqa_insights.models import ReviewItem
from cqa_insights.models.base import now
from cqa_insights.review import decisions, holds, links
from cqa_insights.testing.case import SPAM_BODY, ForumCase
from cqa_insights.testing.driver import skip_unsupported

State = ReviewItem.State


class ModeratorContract(ForumCase):
    def test_only_moderators_can_access_the_queue(self) -> None:
        self.create_spam_question()
        moderators = {self.forum.author_key(user) for user in self.forum.moderators()}
        self.assertIn(self.forum.author_key(self.moderator), moderators)
        self.assertNotIn(self.forum.author_key(self.reader), moderators)
        for url in (links.get_queue_url(), reverse("cqa_api:queue")):
            self.assertIn("CHEAP PILLS", self.get_page(self.moderator, url))
            for user in (self.anonymous_user, self.reader):
                self.assertFalse(self.forum.remit(user))
                self.assertNotEqual(self.driver.client(user).get(url).status_code, 200)

    def test_each_reversible_decision_is_applied_and_undone(self) -> None:
        question, item = self.create_spam_question()
        for action in filter(lambda action: action.reversible, self.forum.actions()):
            self.decide_item(item, action.name)
            state = self.get_state(question)
            self.assertTrue(state.deleted if action.effect == "delete" else state.closed, action)
            self.assertTrue(state.removal, action)
            self.assertEqual(self.can_see(self.reader, question), action.effect == "close", action)

            self.assertEqual(self.undo_decision(item), [])
            self.run_worker()
            item.refresh_from_db()
            state = self.get_state(question)
            self.assertEqual((state.closed, state.deleted, item.state), (None, None, State.OPEN))
            self.assertTrue(self.can_see(self.reader, question), action)

    def test_an_irreversible_decision_is_deferred(self) -> None:
        actions = [action for action in self.forum.actions() if not action.reversible]
        if not actions:
            skip_unsupported("irreversible action")
        question, item = self.create_spam_question()
        self.decide_item(item, actions[0].name)
        self.assertTrue(self.can_see(self.reader, question))
        ReviewItem.objects.update(due_at=now() - timedelta(seconds=1))
        self.run_worker(with_sweep=True)
        self.assertFalse(self.can_see(self.reader, item.post))
        self.assertTrue(self.get_state(item.post).removal)

    def test_the_app_can_hide_a_post_without_a_moderator(self) -> None:
        actions = [a for a in self.forum.actions() if a.reversible and a.effect == "delete"]
        posts = self.create_thread() if actions else skip_unsupported("hiding")
        for post in posts if actions[0].for_answers else posts[:1]:
            for actor in (None, self.moderator):
                self.forum.perform(actions[0].name, self.get_key(post), actor)
                self.assertFalse(self.can_see(self.reader, post))
                self.forum.reverse(actions[0].name, self.get_key(post), actor)
                self.assertTrue(self.can_see(self.reader, post))

    def test_an_approval_survives_a_new_answer(self) -> None:
        question, item = self.create_spam_question()
        self.decide_item(item, decisions.APPROVE)
        self.driver.answer(self.answerer, question, "This looks odd, but it is on topic here.")
        self.run_worker(with_sweep=True)
        item.refresh_from_db()
        self.assertEqual((item.state, self.get_state(question).approved), (State.APPROVED, True))

    def test_a_removal_in_the_forum_resolves_the_item(self) -> None:
        question, item = self.create_spam_question()
        self.driver.delete(self.moderator, question)
        self.run_worker(with_sweep=True)
        item.refresh_from_db()
        self.assertNotEqual(item.state, State.OPEN)

    def test_a_report_is_queued_and_closed_by_the_decision(self) -> None:
        self.require_capability("reports")
        question, answer = self.create_thread()
        for post, action in ((question, decisions.APPROVE), (answer, self.forum.actions()[0].name)):
            self.driver.report(self.reader, post)
            self.run_worker()
            item = ReviewItem.objects.get(post=self.get_key(post), state=State.OPEN)
            self.assertTrue(item.is_reported)
            self.decide_item(item, action)
            self.assertEqual(list(self.forum.reports([self.get_key(question)])), [])
            self.assertEqual(self.can_see(self.reader, post), action == decisions.APPROVE)

    def test_reversing_an_action_restores_its_fields(self) -> None:
        question, answer = self.create_thread()
        for action in filter(lambda action: action.reversible, self.forum.actions()):
            for post in (question, answer) if action.for_answers else (question,):
                before, after = self._perform_and_revert(action, post, question)
                self.assertTrue(before != after or not before, f"{action.name} changed no field.")

    def test_reversing_a_closing_keeps_an_earlier_one(self) -> None:
        self.require_capability("closing")
        question, _answer = self.create_thread()
        self.driver.close(self.moderator, question)
        for action in self.forum.actions():
            if action.reversible and action.effect == "close":
                if not self.forum.get_action_fields(action.name, self.get_key(question)):
                    skip_unsupported("action fields")
                self._perform_and_revert(action, question, question)

    def test_an_expired_hold_restores_the_post(self) -> None:
        for post, item in self._create_spam_posts():
            events = list(self.forum.read([item.thread]))
            self.apply_hold(item)
            self.assertFalse(self.can_see(self.reader, post))
            self.expire_holds()
            self.assertTrue(self.can_see(self.reader, post))
            self.assertCountEqual(self.forum.read([item.thread]), events)
            item.refresh_from_db()
            self.assertEqual((item.state, item.held_until), (State.OPEN, None))

    def test_an_expired_hold_leaves_an_answer_accepted(self) -> None:
        self.require_capability("accepting")
        answer, item = self._create_spam_posts()[1]
        self.driver.accept(self.asker, answer)
        self.run_worker()
        events = list(self.forum.read([item.thread]))
        self.apply_hold(item)
        self.expire_holds()
        self.assertCountEqual(self.forum.read([item.thread]), events)
        self.assertTrue(self.get_state(answer).accepted)

    def test_a_post_deleted_during_a_hold_stays_deleted(self) -> None:
        for post, item in self._create_spam_posts():
            self.apply_hold(item)
            self.assertFalse(self.can_see(self.reader, post))
            self.driver.delete(self.moderator, type(post)._base_manager.get(pk=post.pk))
            self.expire_holds()
            self.assertFalse(self.can_see(self.reader, item.post))
            item.refresh_from_db()
            self.assertNotEqual(item.state, State.OPEN)

    def undo_decision(self, item: ReviewItem) -> list[str]:
        """Undo the decision on `item`, and return the codes of the conflicts."""
        item.refresh_from_db()
        result = decisions.undo_items(self.moderator, {item.pk: item.decision})
        return [conflict.code for conflict in result.conflicts]

    def decide_item(self, item: ReviewItem, action: str) -> None:
        revisions = {item.pk: item.revision}
        result = decisions.decide_items(self.moderator, revisions, action, "spam", confirmed=True)
        self.assertEqual(result.conflicts, [])
        self.run_worker()

    def _perform_and_revert(self, action: Action, post: Any, question: Any) -> tuple[Any, Any]:
        """Assert that the thread is unchanged, and return the fields before and after `action`."""
        key, threads = self.get_key(post), [self.get_key(question)]
        events = list(self.forum.read(threads))
        before = self.forum.get_action_fields(action.name, key)
        self.forum.perform(action.name, key, self.moderator, [*action.reasons, "spam"][0])
        after = self.forum.get_action_fields(action.name, key)
        self.assertEqual(json.loads(json.dumps([before, after])), [before, after])
        self.forum.reverse(action.name, key, self.moderator)
        self.forum.set_action_fields(action.name, key, before)
        self.assertEqual(self.forum.get_action_fields(action.name, key), before)
        self.assertCountEqual(self.forum.read(threads), events)
        return before, after

    def _create_spam_posts(self) -> list[tuple[Any, ReviewItem]]:
        """Return a flagged question and a flagged answer in another thread, with their items."""
        if not holds.get_hide_action():
            skip_unsupported("hiding")
        question = self.create_thread()[0]
        answer = self.driver.answer(self.driver.member("seller"), question, SPAM_BODY)
        spam_question = self.create_spam_question()
        return [spam_question, (answer, ReviewItem.objects.get(post=self.get_key(answer)))]

"""Contract tests for synchronisation from the forum to the ledger, account erasure included."""

from django.db import connections
from django.test.utils import CaptureQueriesContext

from cqa_insights.history.events import Answer, Question
from cqa_insights.history.text import get_plain_text
from cqa_insights.models import ChangeRecord, LedgerEvent, LedgerPost, LedgerThread, ReviewItem
from cqa_insights.models.base import now
from cqa_insights.testing.case import ANSWER_BODY, BODY, SPAM_BODY, SPAM_TITLE, TITLE, ForumCase


class LedgerContract(ForumCase):
    def test_the_system_checks_pass(self) -> None:
        self.assertEqual([message for message in self.forum.check() if message.is_serious()], [])

    def test_a_question_and_its_answer_are_recorded(self) -> None:
        before = now()
        question, answer = self.create_thread()
        question_event, answer_event = self.get_state(question).post, self.get_state(answer).post
        assert isinstance(question_event, Question)
        assert isinstance(answer_event, Answer)
        self.assertEqual((question_event.title, answer_event.post), (TITLE, question_event.id))
        self.assertIn(BODY, get_plain_text(question_event).body)
        self.assertIn(ANSWER_BODY, get_plain_text(answer_event).body)
        self.assertTrue(before <= question_event.at < answer_event.at <= now())
        names = self.forum.author_names([question_event.author, answer_event.author])
        self.assertEqual(names[question_event.author], self.asker.get_username())
        self.assertEqual(names[answer_event.author], self.answerer.get_username())
        self.assertEqual(LedgerPost.objects.count(), 2)

    def test_votes_are_counted(self) -> None:
        self.require_capability("votes")
        question, answer = self.create_thread()
        self.driver.vote(self.reader, question)
        self.run_worker()
        self.assertEqual((self.get_state(question).score, self.get_state(answer).score), (1, 0))
        for voter in (self.reader, self.asker):
            self.driver.vote(voter, answer)
        self.run_worker()
        self.assertEqual((self.get_state(question).score, self.get_state(answer).score), (1, 2))

    def test_edits_are_recorded(self) -> None:
        for author, post in zip((self.asker, self.answerer), self.create_thread(), strict=True):
            text = f"These are the second thoughts of {author.get_username()} on the matter."
            self.driver.edit(author, post, text)
            self.run_worker()
            self.assertEqual(get_plain_text(self.get_state(post).post).body, text)

    def test_an_accepted_answer_is_recorded(self) -> None:
        self.require_capability("accepting")
        _question, answer = self.create_thread()
        rows = type(answer)._base_manager.filter(pk=answer.pk)
        self.assertFalse(self.forum.accepted(rows).exists())
        self.driver.accept(self.asker, answer)
        self.run_worker()
        self.assertTrue(self.get_state(answer).accepted)
        self.assertTrue(self.forum.accepted(rows).exists())

    def test_closing_is_recorded_without_adding_a_post(self) -> None:
        self.require_capability("closing")
        question, _answer = self.create_thread()
        self.driver.close(self.moderator, question)
        self.run_worker()
        self.assertTrue(self.get_state(question).closed)
        self.assertEqual(LedgerPost.objects.count(), 2)

    def test_hiding_and_restoring_are_recorded(self) -> None:
        for post in reversed(self.create_thread()):
            self.driver.hide(self.moderator, post)
            self.assertFalse(self.can_see(self.reader, post))
            self.assertTrue(self.can_see(self.moderator, post))
            self.run_worker(with_sweep=True)
            self.assertTrue(self.get_state(post).deleted)
            self.driver.restore(self.moderator, post)
            self.assertTrue(self.can_see(self.reader, post))
            self.run_worker(with_sweep=True)
            self.assertIsNone(self.get_state(post).deleted)

    def test_spam_deleted_before_the_first_sync_is_labeled_removed(self) -> None:
        question = self.driver.ask(self.asker, SPAM_TITLE, SPAM_BODY)
        key = self.get_key(question)
        self.driver.delete(self.moderator, question)
        self.run_worker(with_sweep=True)
        self.assertTrue(self.get_state(key).removal)
        self.assertIn("weight loss", self.get_state(key).post.body)

    def test_a_deletion_labels_only_the_deleted_post(self) -> None:
        question, answer = self.create_thread()
        text = "Try a stronger flour, with more protein."
        other = self.driver.answer(self.reader, question, text)
        keys = [self.get_key(post) for post in (answer, question, other)]
        self.driver.delete(self.moderator, answer)
        self.run_worker(with_sweep=True)
        self.assertEqual([bool(self.get_state(key).removal) for key in keys], [True, False, False])
        self.driver.delete(self.moderator, question)
        self.run_worker(with_sweep=True)
        self.assertEqual([bool(self.get_state(key).removal) for key in keys], [True, True, False])
        self.assertEqual(self.forum.visible(self.reader, keys), set())

    def test_a_merge_moves_answers_and_is_not_a_removal(self) -> None:
        target, _answer = self.create_thread()
        source, moved = self.create_thread("Why is my bread flat after baking?")
        source_key, moved_key = self.get_key(source), self.get_key(moved)
        self.driver.merge(self.moderator, source, target)
        self.run_worker(with_sweep=True)
        self.assertEqual(LedgerPost.objects.get(pk=moved_key).thread_id, self.get_key(target))
        self.assertIsNone(self.get_state(moved_key).deleted)
        self.assertTrue(self.get_state(source_key).deleted)
        self.assertFalse(LedgerPost.objects.exclude(removed_at=None).exists())

    def test_private_messages_are_never_read(self) -> None:
        self.driver.message(self.asker, self.answerer, "Between us, the key is under the mat.")
        self.run_worker(with_sweep=True)
        self.assertEqual(self.forum.list_threads("", 10), ([], ""))
        for model in (LedgerThread, LedgerEvent, ChangeRecord):
            self.assertFalse(model._default_manager.exists())

    def test_threads_are_listed_newest_first(self) -> None:
        keys = [self.get_key(self.driver.ask(self.asker, f"{TITLE} {n}", BODY)) for n in range(3)]
        first_page, cursor = self.forum.list_threads("", 2)
        last_page, cursor = self.forum.list_threads(cursor, 2)
        self.assertEqual((first_page + last_page, cursor), (keys[::-1], ""))

    def test_reading_an_unchanged_thread_is_deterministic(self) -> None:
        keys = [self.get_key(self.create_thread()[0])]
        self.assertCountEqual(self.forum.read(keys), self.forum.read(keys))

    def test_unknown_keys_are_skipped(self) -> None:
        keys = ["q999999", "a999999", "q", "", "qx", "a\0", "q" + "9" * 30]
        self.assertEqual(list(self.forum.read(keys)), [])
        self.assertEqual(list(self.forum.reports(keys)), [])
        self.assertEqual(self.forum.urls(keys), {})
        self.assertEqual(self.forum.visible(self.moderator, keys), set())

    def test_query_count_is_independent_of_thread_count(self) -> None:
        def count_queries(posts: list[str]) -> int:
            with CaptureQueriesContext(connections[self.forum.database]) as queries:
                list(self.forum.read(posts[::2]))
                list(self.forum.reports(posts[::2]))
                self.assertEqual(set(self.forum.urls(posts)), set(posts))
                self.assertEqual(self.forum.visible(self.reader, posts), set(posts))
            return len(queries)

        threads = [self.create_thread(f"{TITLE} {n}") for n in range(3)]
        posts = [self.get_key(post) for thread in threads for post in thread]
        count_queries(posts)  # fills the forum's caches
        self.assertEqual(count_queries(posts), count_queries(posts[:2]))

    def test_deleting_an_account_erases_only_its_posts(self) -> None:
        question_key, answer_key = map(self.get_key, self.create_thread())
        self.driver.delete_account(self.answerer)
        self.run_worker(with_sweep=True)
        erased, kept = self.get_state(answer_key).post, self.get_state(question_key).post
        self.assertEqual((erased.author, erased.body), ("", ""))
        self.assertEqual(kept.author, self.forum.author_key(self.asker))
        self.assertIn(BODY, get_plain_text(kept).body)

    def test_spam_of_a_deleted_account_is_queued_while_it_is_public(self) -> None:
        key = self.get_key(self.driver.ask(self.asker, SPAM_TITLE, SPAM_BODY))
        self.run_worker()
        self.driver.delete_account(self.asker)
        self.run_worker(with_sweep=True)
        item = ReviewItem.objects.get(post=key)
        self.assertEqual(item.state == ReviewItem.State.OPEN, self.can_see(self.reader, key))
        self.assertEqual(item.author, "")

    def test_merging_accounts_erases_no_post(self) -> None:
        question, answer = self.create_thread()
        for source in (self.asker, self.answerer):
            self.driver.merge_accounts(source, self.reader)
        self.run_worker(with_sweep=True)
        for post, text in ((question, BODY), (answer, ANSWER_BODY)):
            recorded = self.get_state(post).post
            self.assertEqual(recorded.author, self.forum.author_key(self.reader))
            self.assertIn(text, get_plain_text(recorded).body)

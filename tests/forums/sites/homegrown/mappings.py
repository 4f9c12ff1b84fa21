"""Alternative mappings of this site's models."""

from datetime import UTC, datetime
from io import StringIO

from django.conf import settings
from django.core.management import call_command

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import ActionError
from cqa_insights.history.events import Vote
from cqa_insights.models import ChangeRecord, LedgerEvent, LedgerPost
from cqa_insights.review import queue
from cqa_insights.testing import case
from homegrown.contract import HomegrownDriver, update_post
from homegrown.models import Ask, Board, Entry, NumberedReply, Reaction, Reply, Tag

MAPPING = settings.CQA_INSIGHTS["FORUM"]
MINIMAL = {
    "question": {"model": "homegrown.Ask"},
    "answer": {"model": "homegrown.Reply"},
    "moderators": {"role": "moderator"},
}


class MappingTests(case.ForumCase):
    driver = HomegrownDriver()

    def set_mapping(self, mapping):
        self.enterContext(self.settings(CQA_INSIGHTS={**settings.CQA_INSIGHTS, "FORUM": mapping}))
        self.forum = get_forum()

    def map_questions(self, **keys):
        self.set_mapping({**MAPPING, "question": {**MAPPING["question"], **keys}})

    def create_minimal_thread(self):
        ask = Ask.objects.create(title=case.TITLE, body=case.BODY, author=self.asker)
        return ask, Reply.objects.create(ask=ask, body=case.ANSWER_BODY, author=self.answerer)

    def test_naive_times_are_in_the_sites_zone(self):
        question = self.driver.ask(self.asker, case.TITLE, case.BODY)
        update_post(question, written=datetime.fromisoformat("2020-03-01 12:00"))
        self.run_worker()
        self.assertEqual(self.get_state(question).post.at, datetime(2020, 3, 1, 6, 30, tzinfo=UTC))

    def test_generic_votes_are_signed_and_exclude_other_reactions(self):
        question, _answer = self.create_thread()
        for fields in ({}, {"is_upvote": False}, {"is_upvote": False}, {"kind": "star"}):
            question.reactions.create(**fields)
        self.run_worker()
        self.assertEqual(self.get_state(question).score, -1)

    def test_generic_rows_as_bookmarks(self):
        self.map_questions(bookmarks={"relation": "reactions", "where": {"kind": "star"}})
        question, _answer = self.create_thread()
        question.reactions.create(kind="star")
        self.run_worker()
        self.assertEqual(
            (self.get_state(question).bookmark_count, self.get_state(question).score), (1, 0)
        )

    def test_a_generic_foreign_key_without_a_relation(self):
        self.set_mapping(
            {**MINIMAL, "answer": {**MINIMAL["answer"], "votes": {"model": "homegrown.Reaction"}}}
        )
        ask, reply = self.create_minimal_thread()
        self.run_worker()
        self.assertEqual(ask.pk, reply.pk)
        for target in (ask, ask, reply):
            Reaction.objects.create(target=target)
        self.run_worker()
        self.assertEqual((self.get_state(ask).score, self.get_state(reply).score), (0, 1))

    def test_many_to_many_likes_from_either_side(self):
        self.map_questions(votes="likers")
        question, _answer = self.create_thread()
        for step, score in (
            (lambda: question.likers.add(self.reader), 1),
            (lambda: self.answerer.liked.add(question), 2),
            (lambda: question.likers.remove(self.reader), 1),
            (lambda: question.likers.clear(), 0),
        ):
            step()
            self.run_worker()
            self.assertEqual(self.get_state(question).score, score)

    def test_a_counter_is_not_backdated(self):
        self.map_questions(votes=None, score="karma")
        question = self.driver.ask(self.asker, case.TITLE, case.BODY)
        update_post(question, karma=7, written=datetime.fromisoformat("2020-03-01 12:00"))
        self.run_worker()
        self.assertEqual(self.get_state(question).score, 7)
        key = self.get_key(question)
        thread = LedgerEvent.objects.load_threads([key])[key]
        earlier = thread.as_of(datetime(2021, 1, 1, tzinfo=UTC))
        self.assertEqual(earlier.states[key].score, 0)

    def test_tags(self):
        tagged = {**MAPPING["question"], "topics": "tags__label"}
        self.set_mapping({**MAPPING, "question": tagged, "topic_moderators": None})
        question, _answer = self.create_thread()
        question.tags.add(Tag.objects.create(label="rye"), Tag.objects.create(label="oven"))
        self.run_worker()
        self.assertEqual(self.get_state(question).post.topics, ("oven", "rye"))

    def test_topics_through_a_reverse_many_to_many_relation(self):
        tagged = {**MAPPING["question"], "topics": "collections__name"}
        self.set_mapping({**MAPPING, "question": tagged, "topic_moderators": None})
        question, _answer = self.create_thread()
        with self.captureOnCommitCallbacks(using="community", execute=True):
            self.driver.board.featured.add(question)
        self.assertTrue(ChangeRecord.objects.filter(thread=self.get_key(question)).exists())
        self.run_worker()
        self.assertEqual(self.get_state(question).post.topics, ("Bread",))

    def test_one_table_partitioned_by_the_parent_column(self):
        sections = {"question": {"parent__isnull": True}, "answer": {"parent__isnull": False}}
        self.set_mapping(
            {**MAPPING, **{k: {**MAPPING[k], "where": v} for k, v in sections.items()}}
        )
        question, answer = self.create_thread()
        self.assertEqual(self.get_state(answer).post.post, self.get_key(question))

    def test_a_mapped_proxy_captures_saves_of_its_concrete_model(self):
        self.map_questions(model="homegrown.Topic")
        question, answer = self.create_thread()
        self.assertEqual(self.get_state(answer).post.post, self.get_key(question))
        self.assertTrue(self.can_see(self.anonymous_user, question))

    def test_a_neutral_close_reason_is_not_a_removal(self):
        question, _answer = self.create_thread()
        for code, is_removal in (("2", False), ("1", True)):
            self.forum.perform("close", self.get_key(question), self.moderator, code)
            self.run_worker()
            self.assertEqual(bool(self.get_state(question).removal), is_removal)
            self.forum.reverse("close", self.get_key(question), self.moderator)
            self.run_worker()
        self.assertEqual(self.forum.actions()[1].reasons, {"1": "Spam", "2": "Done"})

    def test_a_topic_moderator_is_limited_to_that_topic(self):
        question, _item = self.create_spam_question()
        other = Board.objects.create(name="Cakes", private=True)
        other.moderators.add(self.answerer)
        self.assertFalse(queue.get_items(self.answerer).exists())
        update_post(question, board=other)
        self.run_worker()
        self.assertEqual(queue.get_items(self.answerer).count(), 1)
        self.assertEqual(
            [self.can_see(u, question) for u in (self.answerer, self.reader)], [True, False]
        )
        self.assertCountEqual(self.forum.moderators(), [self.moderator, self.answerer])

    def test_rows_excluded_by_the_default_manager_are_not_visible(self):
        question, answer = self.create_thread()
        Entry.objects.filter(pk=question.pk).update(status="draft")
        self.assertEqual(
            [self.can_see(self.reader, post) for post in (question, answer)], [False] * 2
        )

    def test_a_minimal_forum_is_scored_without_votes(self):
        self.set_mapping({**MINIMAL, "visible": "everyone"})
        ask, reply = self.create_minimal_thread()
        self.run_worker()
        self.assertEqual(self.forum.capabilities, frozenset())
        self.assertTrue(self.can_see(self.anonymous_user, reply))
        self.assertFalse([e for e in self.forum.read([self.get_key(ask)]) if isinstance(e, Vote)])
        self.assertEqual(LedgerPost.objects.filter(thread=self.get_key(ask)).count(), 2)

    def test_hard_deletion_is_the_only_action_without_soft_deletion(self):
        self.set_mapping(MINIMAL)
        key = self.get_key(self.create_minimal_thread()[1])
        self.assertEqual(
            [(a.name, a.reversible) for a in self.forum.actions()], [("delete", False)]
        )
        self.forum.perform("delete", key, self.moderator)
        self.assertFalse(Reply.objects.exists())
        for method in (self.forum.perform, self.forum.reverse):
            with self.assertRaises(ActionError):
                method("delete", key, self.moderator)

    def test_an_answer_may_reference_its_question_by_to_field(self):
        self.set_mapping(
            {**MINIMAL, "answer": {"model": "homegrown.NumberedReply"}, "visible": {"pk": 1}}
        )
        self.assertEqual([message.id for message in self.forum.check()], ["cqa_insights.W102"])
        fields = {"body": case.BODY, "author": self.asker}
        # Each question's number is the other's primary key.
        questions = [Ask.objects.create(pk=pk, number=3 - pk, **fields) for pk in (1, 2)]
        self.run_worker()
        answers = [NumberedReply.objects.create(ask=question, **fields) for question in questions]
        self.run_worker()
        self.assertEqual([self.forum.thread_key(answer) for answer in answers], ["q1", "q2"])
        self.assertEqual([self.get_state(answer).post.post for answer in answers], ["q1", "q2"])
        self.assertEqual([self.can_see(self.reader, answer) for answer in answers], [True, False])
        answer_key = self.get_key(answers[0])
        answers[0].delete()
        self.run_worker()
        self.assertTrue(self.get_state(answer_key).deleted)

    def test_named_visibility_rules(self):
        ask, _reply = self.create_minimal_thread()
        users = (self.anonymous_user, self.reader, self.moderator)
        for rule, expected in ((None, [False, False, True]), ("members", [False, True, True])):
            self.set_mapping({**MINIMAL, "visible": rule})
            self.assertEqual([self.can_see(user, ask) for user in users], expected)

    def test_a_user_model_without_permissions_needs_a_filter(self):
        self.set_mapping({**MINIMAL, "moderators": None})
        self.assertEqual([message.id for message in self.forum.check()], ["cqa_insights.E109"])

    def test_the_dry_run(self):
        self.create_thread()
        call_command("cqa_dry_run", stdout=(out := StringIO()))
        self.assertIn("(member), maria (moderator)", out.getvalue())

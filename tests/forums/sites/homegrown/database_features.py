"""Database-level cascades, composite primary keys and generated fields."""

from dataclasses import replace

from django.conf import settings

from cqa_insights.forums import get_forum
from cqa_insights.forums.mapped import MappedForum
from cqa_insights.forums.tables import TableForum
from cqa_insights.models import LedgerPost
from cqa_insights.testing import case
from homegrown.contract import HomegrownDriver
from homegrown.models import Like, Query, Response, Section

MAPPING = {
    "question": {"model": "homegrown.Query", "score": "points"},
    "answer": {"model": "homegrown.Response", "votes": "likes", "accepted": "is_approved"},
    "visible": "everyone",
    "moderators": {"role": "moderator"},
}


class DatabaseFeatureTests(case.ForumCase):
    driver = HomegrownDriver()

    def setUp(self):
        keys = {**settings.CQA_INSIGHTS, "FORUM": MAPPING, "COUNT_UNKNOWN_DELETIONS": True}
        self.enterContext(self.settings(CQA_INSIGHTS=keys))
        super().setUp()
        self.root = Section.objects.create()
        section = Section.objects.create(parent=self.root)
        self.query = Query.objects.create(
            section=section, title=case.TITLE, body=case.BODY, author=self.asker
        )
        self.response = self.create_response(self.answerer)
        self.keys = [self.get_key(self.query), self.get_key(self.response)]

    def create_response(self, author, **fields):
        return Response.objects.create(
            query=self.query, body=case.ANSWER_BODY, author=author, **fields
        )

    def assert_cascaded(self, key):
        self.assertEqual(self.get_state(key).deleted.reason, "cascade")
        self.assertIsNone(self.get_state(key).removal)

    def test_posts_deleted_with_a_distant_ancestor_are_a_cascade(self):
        self.root.delete()
        self.run_worker()
        for key in self.keys:
            self.assert_cascaded(key)
        self.assertEqual(self.get_state(self.keys[0]).post.body, case.BODY)

    def test_posts_deleted_with_their_author_are_a_cascade(self):
        self.run_worker()
        self.answerer.delete()
        self.run_worker(with_sweep=True)
        self.assert_cascaded(self.keys[1])
        self.assertIsNone(self.get_state(self.query).deleted)

    def test_a_reply_to_a_row_of_a_deleted_queryset_is_a_cascade(self):
        reply = self.create_response(self.reader, in_reply_to=self.response)
        self.run_worker()
        Response.objects.filter(pk=self.response.pk).delete()
        self.run_worker()
        self.assert_cascaded(self.get_key(reply))
        self.assertIsNotNone(self.get_state(self.response).removal)

    def test_a_post_whose_author_is_set_to_null_stays_without_an_author(self):
        self.run_worker()
        self.asker.delete()
        self.run_worker(with_sweep=True)
        post = LedgerPost.objects.get(pk=self.keys[0])
        self.assertEqual((post.author, post.deleted), ("", False))

    def test_votes_with_a_composite_primary_key(self):
        for member in (self.reader, self.asker, self.moderator):
            Like.objects.create(response=self.response, member=member)
        self.run_worker()
        self.assertEqual(self.get_state(self.response).score, 3)
        Like.objects.filter(member=self.asker).delete()
        self.run_worker()
        self.reader.delete()
        self.run_worker()
        self.assertEqual(self.get_state(self.response).score, 1)

    def test_a_post_model_with_a_composite_primary_key_fails_a_check(self):
        mapped = MappedForum({**MAPPING, "answer": {"model": "homegrown.Like"}})

        class CompositeForum(MappedForum):
            answers = replace(get_forum().answers, rows=Like.objects.all())

        for messages in (mapped.check(), TableForum.check(CompositeForum(MAPPING))):
            self.assertEqual([message.id for message in messages], ["cqa_insights.E112"])
            self.assertIn("homegrown.Like has a composite primary key", messages[0].msg)

    def test_a_generated_score(self):
        self.run_worker()
        self.assertEqual(self.get_state(self.query).score, len(case.TITLE))

    def test_the_everyone_rule_excludes_restricted_posts(self):
        def get_visible():
            return sorted(self.forum.visible(self.anonymous_user, self.keys), reverse=True)

        self.assertEqual(get_visible(), self.keys)
        Response.objects.update(is_draft=True)
        self.assertEqual(get_visible(), self.keys[:1])
        Section.objects.filter(pk=self.root.pk).update(is_public=False)
        self.assertEqual(get_visible(), [])
        Query.objects.update(section=None)
        self.assertEqual(get_visible(), self.keys[:1])
        Query.objects.update(hidden_at=self.query.created)
        self.assertEqual(get_visible(), [])

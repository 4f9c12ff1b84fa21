"""Contract tests for insights, which only users who can view a post may read."""

from django.urls import reverse

from cqa_insights import querysets
from cqa_insights.forums.base import User
from cqa_insights.insights import InsightReader
from cqa_insights.testing.case import TITLE, ForumCase


class ReaderContract(ForumCase):
    def test_a_thread_is_scored_and_only_moderators_get_its_risk(self) -> None:
        question, answer = map(self.get_key, self.create_thread())
        for user in (self.anonymous_user, self.asker, self.moderator):
            reader = InsightReader(user)
            view = reader.get_question(question)
            self.assertTrue(view and view.forecast and 0 < view.popularity < 1)
            self.assertEqual([view.key for view in reader.list_answers(question)], [answer])
            self.assertEqual(reader.get_risk(question) is not None, user is self.moderator)

    def test_a_template_tag_renders_in_the_thread_page(self) -> None:
        key = self.get_key(self.driver.ask(self.asker, TITLE, "It happens with every flour I try."))
        url = self.forum.urls([key])[key]
        self.assertNotIn("cqa-badge", self.get_page(self.reader, url))
        self.run_worker()
        self.assertIn("cqa-badge", self.get_page(self.reader, url))

    def test_the_page_at_an_answer_url_contains_the_answer(self) -> None:
        key = self.get_key(self.create_thread()[1])
        self.assertIn("overproofed", self.get_page(self.reader, self.forum.urls([key])[key]))

    def test_the_forums_querysets_can_be_joined_to_insights(self) -> None:
        question, _answer = self.create_thread()
        rows = querysets.with_insights(type(question)._base_manager.filter(pk=question.pk))
        view = InsightReader(self.reader).get_question(self.get_key(question))
        self.assertEqual(rows.get().cqa_popularity, view and view.popularity)

    def test_a_private_category_does_not_leak(self) -> None:
        title = f"{TITLE} Staff only"
        question, answer = self.create_thread(title)
        public_key = self.get_key(self.create_thread()[0])
        self.assertIn(title, self._fetch_all_pages(self.anonymous_user, public_key))
        self.driver.make_private(self.moderator, question)
        for _ in range(2):  # before and after the worker runs
            for user in (self.anonymous_user, self.reader):
                self.assertNotIn(title, self._fetch_all_pages(user, public_key))
                self.assertIsNone(InsightReader(user).get_post(self.get_key(answer)))
                for name in ("question", "answers", "similar"):
                    url = reverse(f"cqa_api:{name}", args=[self.get_key(question)])
                    self.assertEqual(self.driver.client(user).get(url).status_code, 404)
            self.assertIn(title, self._fetch_all_pages(self.moderator, public_key))
            self.run_worker(with_sweep=True)

    def _fetch_all_pages(self, user: User, public_key: str) -> str:
        urls = [reverse(f"cqa_api:{n}") for n in ("questions", "trending", "needs_answer")]
        urls.append(reverse("cqa_api:similar", args=[public_key]))
        urls.append(self.forum.urls([public_key])[public_key])
        return "".join(self.get_page(user, url) for url in urls)

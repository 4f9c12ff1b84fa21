from askbot.conf import settings as askbot_settings
from askbot.models import Activity, Group, Post, Tag
from django.contrib.auth.models import User
from django.core.cache import cache
from django.core.management import call_command
from django.urls import reverse

from cqa_insights import testing
from cqa_insights.models import LedgerPost, ReviewItem
from cqa_insights.review import decisions, links
from cqa_insights.testing.case import ANSWER_BODY, SPAM_BODY, SPAM_TITLE


def reload_post(post):
    return Post.objects.get(pk=post.pk)


def get_tag_counts():
    return {tag.name: (tag.used_count, tag.deleted) for tag in Tag.objects.all()}


class AskbotDriver(testing.Driver):
    def set_up(self):
        cache.clear()
        askbot_settings.update("ASKBOT_DEFAULT_SKIN", "insights")
        askbot_settings.update("ENABLE_EMAIL_ALERTS", False)
        askbot_settings.update("SIDEBAR_QUESTION_SHOW_RELATED", False)  # it leaks private titles
        askbot_settings.update("GROUPS_ENABLED", True)
        askbot_settings.update("LIMIT_ONE_ANSWER_PER_USER", False)
        User.objects.create_user("owner", "owner@example.com")  # the first user becomes the admin
        permissions = (f"can_post_{kind}" for kind in ("questions", "answers", "comments"))
        Group.objects.filter(name=askbot_settings.GLOBAL_GROUP_NAME).update(
            **dict.fromkeys(permissions, True)
        )

    def member(self, name, status="a"):
        user = User.objects.create_user(name, f"{name}@example.com")
        user.reputation = 100
        user.set_status(status)
        return user

    def moderator(self, name):
        return self.member(name, "m")

    def ask(self, user, title, body):
        return user.post_question(title=title, body_text=body, tags="bread oven")

    def answer(self, user, question, body):
        return user.post_answer(question=reload_post(question), body_text=body)

    def edit(self, user, post, body):
        post = reload_post(post)
        if post.is_question():
            user.edit_question(post, title=post.thread.title, body_text=body, tags="bread oven")
        else:
            user.edit_answer(post, body_text=body)

    def vote(self, user, post):
        user.upvote(reload_post(post))

    def accept(self, asker, answer):
        asker.accept_best_answer(reload_post(answer), force=True)

    def report(self, user, post):
        user.flag_post(reload_post(post))

    def close(self, moderator, question, reason="spam or advertising"):
        moderator.close_question(reload_post(question), reason=reason)

    def hide(self, moderator, post):
        moderator.delete_post(reload_post(post))

    delete = hide

    def restore(self, moderator, post):
        moderator.restore_post(reload_post(post))

    def merge(self, moderator, source, target):
        moderator.merge_duplicate_questions(reload_post(source), reload_post(target))

    def delete_account(self, user):
        user.delete()

    def merge_accounts(self, source, target):
        call_command("merge_users", source.pk, target.pk)

    def make_private(self, moderator, question):
        staff = Group.objects.create(name="staff")
        moderator.join_group(staff, force=True)
        reload_post(question).thread.make_private(moderator, group_id=staff.pk)


class AskbotContract(testing.ForumContract):
    driver = AskbotDriver()

    def test_closed_forum_mode_hides_posts_from_anonymous_users(self):
        question, _answer = self.create_thread()
        askbot_settings.update("ASKBOT_CLOSED_FORUM_MODE", True)
        self.assertFalse(self.can_see(self.anonymous_user, question))
        self.assertTrue(self.can_see(self.reader, question))

    def test_closing_as_answered_is_not_a_removal(self):
        for reason, is_removal in (
            ("question is considered as answered", False),
            ("too localized", True),
        ):
            question, _answer = self.create_thread(f"Will this be closed as {reason}?")
            self.driver.close(self.moderator, question, reason)
            self.run_worker()
            self.assertEqual(bool(self.get_state(question).removal), is_removal)

    def test_a_deletion_by_the_author_is_attributed_to_the_author(self):
        _question, answer = self.create_thread()
        self.answerer.delete_post(reload_post(answer))
        self.run_worker()
        self.assertEqual(self.get_state(answer).deleted.by, "author")

    def test_anonymizing_an_account_erases_its_posts(self):
        _question, answer = self.create_thread()
        self.answerer.anonymize()
        self.run_worker(with_sweep=True)
        post = self.get_state(answer).post
        self.assertEqual((post.author, post.body), ("", ""))

    def test_the_sweep_finds_a_spam_purge(self):
        _question, answer = self.create_thread()
        self.moderator.delete_all_content_authored_by_user(self.answerer, mark_as_spam=True)
        self.run_worker(with_sweep=True)
        self.assertTrue(self.get_state(answer).removal)

    def test_comments_downvotes_bookmarks_and_tags(self):
        question, answer = self.create_thread()
        self.moderator.post_comment(reload_post(answer), body_text=ANSWER_BODY)
        self.moderator.downvote(reload_post(answer))
        self.reader.toggle_favorite_question(reload_post(question))
        self.run_worker()
        question_state, answer_state = self.get_state(question), self.get_state(answer)
        # The asker bookmarks the question automatically.
        self.assertEqual((question_state.bookmark_count, question_state.comment_count), (2, 0))
        self.assertEqual((answer_state.score, answer_state.comment_count), (-1, 1))
        self.assertEqual(
            (question_state.post.topics, LedgerPost.objects.count()), (("bread", "oven"), 2)
        )

    def test_a_moderator_outside_a_private_group_cannot_view_its_items(self):
        question, _item = self.create_spam_question()
        outsider = self.driver.moderator("otto")
        self.driver.make_private(self.moderator, question)
        for url in (links.get_queue_url(), reverse("cqa_api:queue")):
            self.assertIn("CHEAP PILLS", self.get_page(self.moderator, url))
            self.assertNotIn("CHEAP PILLS", self.get_page(outsider, url))

    def test_a_hold_and_an_undo_keep_tag_counts(self):
        self.create_thread()
        question = self.answerer.post_question(
            title=SPAM_TITLE, body_text=SPAM_BODY, tags="bread pills"
        )
        self.run_worker()
        item = ReviewItem.objects.get(post=self.get_key(question))
        visible_counts = {"bread": (2, False), "oven": (1, False), "pills": (1, False)}
        hidden_counts = {"bread": (1, False), "oven": (1, False), "pills": (0, True)}
        self.assertEqual(get_tag_counts(), visible_counts)
        self.apply_hold(item)
        self.assertEqual(get_tag_counts(), hidden_counts)
        self.expire_holds()
        self.assertEqual(get_tag_counts(), visible_counts)
        self.decide_item(item, "delete")
        self.assertEqual(get_tag_counts(), hidden_counts)
        self.assertEqual(self.undo_decision(item), [])
        self.assertEqual(get_tag_counts(), visible_counts)

    def test_a_hold_creates_no_activity_entry(self):
        _question, item = self.create_spam_question()
        activity_count = Activity.objects.count()
        self.apply_hold(item)
        self.assertFalse(self.can_see(self.reader, item.post))
        self.assertEqual(Activity.objects.count(), activity_count)

    def test_a_spam_purge_survives_the_expiry_of_a_hold(self):
        question, item = self.create_spam_question()
        self.apply_hold(item)
        question.author.set_status("b")
        self.moderator.delete_all_content_authored_by_user(question.author, mark_as_spam=True)
        self.expire_holds()
        self.assertFalse(self.can_see(self.reader, question))

    def test_closing_reports_resets_the_flag_count(self):
        for post, action in zip(self.create_thread(), (decisions.APPROVE, "delete"), strict=True):
            self.driver.report(self.reader, post)
            self.run_worker()
            self.assertEqual(reload_post(post).offensive_flag_count, 1)
            self.decide_item(ReviewItem.objects.get(post=self.get_key(post)), action)
            self.assertEqual(reload_post(post).offensive_flag_count, 0)

    def test_undo_restores_an_earlier_close_reason(self):
        question, _answer = self.create_thread()
        self.driver.close(self.driver.moderator("otto"), question, "closed as inactive")
        self.driver.report(self.reader, question)
        self.run_worker()
        item = ReviewItem.objects.get(post=self.get_key(question))
        self.decide_item(item, "close")
        self.assertEqual(reload_post(question).thread.close_reason_text, "spam")
        self.assertEqual(self.undo_decision(item), [])
        thread = reload_post(question).thread
        closing = (thread.closed, thread.close_reason_text, thread.closed_by.username)
        self.assertEqual(closing, (True, "closed as inactive", "otto"))

    def test_undo_keeps_a_later_close_reason(self):
        question, item = self.create_spam_question()
        self.decide_item(item, "close")
        self.driver.close(self.driver.moderator("otto"), question, "too localized")
        self.assertEqual(self.undo_decision(item), ["changed"])
        self.assertEqual(reload_post(question).thread.close_reason_text, "too localized")

    def test_the_sweep_removes_the_author_of_a_post_that_became_anonymous(self):
        question, item = self.create_spam_question()
        Post.objects.update(is_anonymous=True)
        self.run_worker(with_sweep=True)
        item.refresh_from_db()
        self.assertEqual((item.author, LedgerPost.objects.get().author), ("", ""))
        self.assertIn("weight loss", self.get_state(question).post.body)

    def test_an_anonymous_asker_is_not_named(self):
        question = self.answerer.post_question(
            title=SPAM_TITLE, body_text=SPAM_BODY, tags="pills", is_anonymous=True
        )
        self.run_worker()
        self.assertEqual(ReviewItem.objects.get().author, "")
        for url in (links.get_queue_url(), reverse("cqa_api:queue")):
            page = self.get_page(self.moderator, url)
            self.assertIn("CHEAP PILLS", page)
            self.assertNotIn(self.answerer.username, page)
        self.answerer.delete_post(reload_post(question))
        self.run_worker()
        self.assertEqual(self.get_state(question).deleted.by, "author")
        self.answerer.anonymize()
        self.run_worker(with_sweep=True)
        self.assertEqual(self.get_state(question).post.body, "")

from django.contrib.auth.models import User
from django.urls import reverse
from spirit.category.models import Category
from spirit.comment.models import Comment
from spirit.topic.models import Topic

from cqa_insights import testing
from cqa_insights.models import ReviewItem
from cqa_insights.review import decisions


def get_comment(row):
    return row.comment_set.earliest("date") if isinstance(row, Topic) else row


class SpiritDriver(testing.Driver):
    def set_up(self):
        self.category = Category.objects.create(title="Bread")

    def submit_view(self, user, view, *args, **fields):
        self.submit(user, reverse(f"spirit:{view}", args=args), **fields)

    def member(self, name):
        return User.objects.create_user(name, f"{name}@example.com")

    def moderator(self, name):
        user = self.member(name)
        user.st.is_moderator = True
        user.st.save()
        return user

    def ask(self, user, title, body):
        self.submit_view(
            user, "topic:publish", category=self.category.pk, title=title, comment=body
        )
        return Topic.objects.latest("pk")

    def answer(self, user, question, body):
        self.submit_view(user, "comment:publish", question.pk, comment=body)
        return Comment.objects.latest("pk")

    def message(self, sender, recipient, text):
        fields = {"title": "Just for you", "comment": text, "users": recipient.username}
        self.submit_view(sender, "topic:private:publish", **fields)
        message = Topic.objects.get(title="Just for you")
        self.vote(sender, self.answer(recipient, message, "It will go no further."))

    def edit(self, user, post, body):
        self.submit_view(user, "comment:update", get_comment(post).pk, comment=body)

    def vote(self, user, post):
        self.submit_view(user, "comment:like:create", get_comment(post).pk)

    def report(self, user, post):
        self.submit_view(user, "comment:flag:create", get_comment(post).pk, reason=0)

    def close(self, moderator, question):
        self.submit_view(moderator, "topic:moderate:lock", question.pk)

    def hide(self, moderator, post, view="delete"):
        namespace = "topic:moderate" if isinstance(post, Topic) else "comment"
        self.submit_view(moderator, f"{namespace}:{view}", post.pk)

    delete = hide

    def restore(self, moderator, post):
        self.hide(moderator, post, "undelete")

    def merge(self, moderator, source, target):
        self.client(moderator).get(source.get_absolute_url())
        comments = [comment.pk for comment in source.comment_set.all()]
        self.submit_view(moderator, "comment:move", source.pk, topic=target.pk, comments=comments)

    def delete_account(self, user):
        user.delete()

    def merge_accounts(self, source, target):
        for model in (Topic, Comment):
            model.objects.filter(user=source).update(user=target)
        source.delete()

    def make_private(self, moderator, question):
        """Move `question` to a removed category, Spirit's only kind that is for moderators."""
        archive = Category.objects.create(title="Archive")
        self.submit_view(
            moderator, "topic:update", question.pk, category=archive.pk, title=question.title
        )
        archive.is_removed = True
        archive.save()


class SpiritContract(testing.ForumContract):
    driver = SpiritDriver()

    def test_a_private_forum_hides_posts_from_anonymous_users(self):
        question, _answer = self.create_thread()
        with self.settings(ST_PRIVATE_FORUM=True):
            self.assertFalse(self.can_see(self.anonymous_user, question))
            self.assertTrue(self.can_see(self.reader, question))

    def test_undo_reopens_a_flag(self):
        question, _answer = self.create_thread()
        self.driver.report(self.reader, question)
        self.run_worker()
        item = ReviewItem.objects.get(post=self.get_key(question))
        self.decide_item(item, decisions.APPROVE)
        self.assertEqual(self.undo_decision(item), [])
        self.assertEqual([report.post for report in self.forum.reports([item.thread])], [item.post])

    def test_removing_the_first_comment_removes_the_question(self):
        question, _answer = self.create_thread()
        self.driver.hide(self.moderator, get_comment(question))
        self.run_worker(with_sweep=True)
        self.assertTrue(self.get_state(question).removal)
        self.assertFalse(self.can_see(self.reader, question))

    def test_a_report_after_an_approval_reopens_the_item(self):
        _question, answer = self.create_thread()
        for reporter in (self.reader, self.asker):
            self.driver.report(reporter, answer)
            self.run_worker()
            item = ReviewItem.objects.get(post=self.get_key(answer), state=ReviewItem.State.OPEN)
            self.assertTrue(item.is_reported)
            self.decide_item(item, decisions.APPROVE)
            self.run_worker(with_sweep=True)
            self.assertFalse(ReviewItem.objects.filter(state=ReviewItem.State.OPEN).exists())

    def test_undo_keeps_a_later_lock(self):
        question, item = self.create_spam_question()
        self.decide_item(item, "lock")
        for view in ("unlock", "lock"):
            self.driver.hide(self.moderator, question, view)
        self.assertEqual(self.undo_decision(item), ["changed"])
        self.assertTrue(Topic.objects.get().is_closed)

    def test_only_a_moderators_deletion_ends_a_hold(self):
        question, item = self.create_spam_question()
        self.apply_hold(item)
        url = reverse("spirit:topic:moderate:delete", args=[question.pk])
        for user in (self.anonymous_user, self.reader):
            self.driver.client(user).post(url)
        self.driver.client(self.moderator).get(url)
        self.expire_holds()
        self.assertTrue(self.can_see(self.reader, question))

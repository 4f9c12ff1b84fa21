import celery
import django
import rest_framework
from django.urls import reverse
from misago.acl.models import Role
from misago.categories.models import Category, CategoryRole, RoleCategoryACL
from misago.threads.models import Post, Thread
from misago.users.models import User

from cqa_insights import testing
from cqa_insights.forums.base import ActionError
from cqa_insights.review import queue


def get_post(row):
    return Post.objects.get(pk=row.first_post_id if isinstance(row, Thread) else row.pk)


def grant_moderation(role, category):
    category_role = CategoryRole.objects.get(name="Moderator")
    RoleCategoryACL.objects.create(role=role, category=category, category_role=category_role)


class MisagoDriver(testing.Driver):
    def set_up(self):
        self.category = Category.objects.get(slug="first-category")
        self.staff_category = Category(name=self.category.name, slug="staff")
        self.staff_category.insert_at(Category.objects.root_category(), "last-child", save=True)
        grant_moderation(Role.objects.get(name="Moderator"), self.staff_category)
        poster_role = CategoryRole.objects.get(name="Start and reply threads")
        can_mark = {"misago.threads.permissions.bestanswers": {"can_mark_best_answers": 1}}
        poster_role.permissions |= can_mark
        poster_role.save()

    def call_api(self, user, method, url, data=None):
        User.objects.update(last_posted_on=None)  # or the flood limit would stop the test
        response = getattr(self.client(user), method)(url, data, content_type="application/json")
        assert response.status_code == 200, response.content
        return response.json() if response.content else None

    def patch_field(self, user, row, path, value):
        self.call_api(
            user, "patch", row.get_api_url(), [{"op": "replace", "path": path, "value": value}]
        )

    def member(self, name, role="Private threads"):
        user = User.objects.create_user(name, f"{name}@example.com")
        user.roles.add(Role.objects.get(name=role))
        user.update_acl_key()
        user.avatars = [{"size": 400, "url": "/avatar.png"}]
        user.save()
        return user

    def moderator(self, name):
        return self.member(name, "Moderator")

    def ask(self, user, title, body):
        data = {"category": self.category.pk, "title": title, "post": body}
        created = self.call_api(user, "post", reverse("misago:api:thread-list"), data)
        return Thread.objects.get(pk=created["id"])

    def answer(self, user, question, body):
        created = self.call_api(user, "post", question.get_posts_api_url(), {"post": body})
        return Post.objects.get(pk=created["id"])

    def message(self, sender, recipient, text):
        data = {"to": [recipient.username], "title": "Just for you", "post": text}
        created = self.call_api(sender, "post", reverse("misago:api:private-thread-list"), data)
        self.answer(recipient, Thread.objects.get(pk=created["id"]), "It will go no further.")

    def edit(self, user, post, body):
        self.call_api(user, "put", get_post(post).get_api_url(), {"post": body})

    def vote(self, user, post):
        self.patch_field(user, get_post(post), "is-liked", True)

    def accept(self, asker, answer):
        self.patch_field(asker, answer.thread, "best-answer", answer.pk)

    def close(self, moderator, question):
        self.patch_field(moderator, question, "is-closed", True)

    def hide(self, moderator, post):
        self.patch_field(moderator, post, "is-hidden", True)

    def restore(self, moderator, post):
        self.patch_field(moderator, post, "is-hidden", False)

    def delete(self, moderator, post):
        self.call_api(moderator, "delete", post.get_api_url())

    def merge(self, moderator, source, target):
        data = {"other_thread": target.get_absolute_url()}
        self.call_api(moderator, "post", source.get_merge_api_url(), data)

    def make_private(self, moderator, question):
        self.patch_field(moderator, question, "category", self.staff_category.pk)

    def delete_account(self, user):
        user.delete(anonymous_username="Ghost")

    def merge_accounts(self, source, target):
        Thread.objects.filter(starter=source).update(starter=target)
        Post.objects.filter(poster=source).update(poster=target)
        self.delete_account(source)


class MisagoContract(testing.ForumContract):
    driver = MisagoDriver()

    def test_dependencies_are_the_minimum_supported_versions(self):
        versions = (django.VERSION[:2], rest_framework.VERSION, celery.__version__)
        self.assertEqual(versions, ((4, 2), "3.14.0", "5.3.6"))

    def test_permissions_are_per_category(self):
        question, _item = self.create_spam_question()
        grant_moderation(
            Role.objects.create(name="Category moderators"), self.driver.staff_category
        )
        category_moderator = self.driver.member("category_moderator", "Category moderators")
        self.assertFalse(queue.get_items(category_moderator).exists())
        self.driver.make_private(self.moderator, question)
        self.run_worker()
        self.assertEqual(queue.get_items(category_moderator).count(), 1)
        self.assertCountEqual(self.forum.moderators(), [self.moderator, category_moderator])

    def test_merging_two_answers_is_not_a_removal(self):
        question, answer = self.create_thread()
        second_answer = self.driver.answer(self.answerer, question, "And score the loaf deeply.")
        self.run_worker()
        data = {"posts": [answer.pk, second_answer.pk]}
        self.driver.call_api(self.moderator, "post", question.get_post_merge_api_url(), data)
        self.run_worker()
        self.assertEqual(self.get_state(second_answer).deleted.reason, "merged")
        self.assertIn("score the loaf", self.get_state(answer).post.body)

    def test_a_best_answer_cannot_be_hidden(self):
        _question, answer = self.create_thread()
        self.driver.accept(self.asker, answer)
        for actor in (None, self.moderator):
            with self.assertRaisesMessage(ActionError, "best answer"):
                self.forum.perform("hide", self.get_key(answer), actor)
        answer = get_post(answer)
        self.assertEqual((answer.is_hidden, answer.is_best_answer), (False, True))

    def test_undo_keeps_a_later_closing(self):
        question, item = self.create_spam_question()
        self.decide_item(item, "close")
        for is_closed in (False, True):
            self.driver.patch_field(self.moderator, question, "is-closed", is_closed)
        self.assertEqual(self.undo_decision(item), ["changed"])
        self.assertTrue(Thread.objects.get().is_closed)

    def test_deleting_an_account_with_its_threads_keeps_other_authors_answers(self):
        question_key, answer_key = map(self.get_key, self.create_thread())
        self.asker.delete(anonymous_username="Ghost", delete_content=True)
        self.run_worker(with_sweep=True)
        question, answer = self.get_state(question_key), self.get_state(answer_key)
        self.assertEqual((question.post.author, question.post.body), ("", ""))
        self.assertEqual(answer.post.author, self.forum.author_key(self.answerer))
        self.assertFalse(answer.removal)

from django.contrib.auth.models import AnonymousUser, Group, User
from django.urls import reverse
from machina.apps.forum.models import Forum
from machina.apps.forum_conversation.models import Post, Topic
from machina.apps.forum_permission.shortcuts import assign_perm

from cqa_insights import testing
from cqa_insights.models import LedgerPost
from cqa_insights.review import decisions, queue
from cqa_insights.testing.case import SPAM_BODY, SPAM_TITLE

READ_PERMISSIONS = ["see_forum", "read_forum"]
POST_PERMISSIONS = [
    *READ_PERMISSIONS,
    "start_new_topics",
    "reply_to_topics",
    "edit_own_posts",
    "post_without_approval",
]
MODERATOR_PERMISSIONS = [
    *POST_PERMISSIONS,
    "approve_posts",
    "lock_topics",
    "move_topics",
    "delete_posts",
]


def grant_permissions(names, user_or_group, forum):
    for name in names:
        assign_perm(f"can_{name}", user_or_group, forum)


def get_post(row):
    return Post.objects.get(pk=row.first_post_id if isinstance(row, Topic) else row.pk)


def get_post_url(name, post):
    topic = post.topic
    args = [topic.forum.slug, topic.forum_id, topic.slug, topic.pk, post.pk]
    return reverse(f"forum_conversation:{name}", args=args[:4] if name == "post_create" else args)


class MachinaDriver(testing.Driver):
    def set_up(self):
        # The two have the same name, so permissions cannot be matched by name.
        self.forum, self.staff_forum = (
            Forum.objects.create(name="Bread", type=Forum.FORUM_POST) for _ in range(2)
        )
        self.members, self.team = (Group.objects.create(name=name) for name in ("Members", "Team"))
        grant_permissions(READ_PERMISSIONS, AnonymousUser(), self.forum)
        grant_permissions(POST_PERMISSIONS, self.members, self.forum)
        for forum in (self.forum, self.staff_forum):
            grant_permissions(MODERATOR_PERMISSIONS, self.team, forum)

    def member(self, name):
        return self.members.user_set.create(username=name)

    def moderator(self, name):
        return self.team.user_set.create(username=name)

    def ask(self, user, title, body):
        url = reverse("forum_conversation:topic_create", args=[self.forum.slug, self.forum.pk])
        self.submit(user, url, subject=title, content=body, topic_type=Topic.TOPIC_POST)
        return Topic.objects.latest("pk")

    def answer(self, user, question, body):
        self.submit(
            user, get_post_url("post_create", get_post(question)), subject="Re", content=body
        )
        return Post.objects.latest("pk")

    def edit(self, user, post, body):
        post = get_post(post)
        self.submit(user, get_post_url("post_update", post), subject=post.subject, content=body)

    def close(self, moderator, question):
        self.submit_moderation(moderator, "topic_lock", question)

    def hide(self, moderator, post):  # only Django's admin does this, by saving the post
        post = get_post(post)
        post.approved = False
        post.save()

    def restore(self, moderator, post):
        url = reverse("forum_moderation:approve_queued_post", args=[get_post(post).pk])
        self.submit(moderator, url)

    def delete(self, moderator, post):
        if isinstance(post, Topic):
            self.submit_moderation(moderator, "topic_delete", post)
        else:
            self.submit(moderator, get_post_url("post_delete", post))

    def make_private(self, moderator, question):
        self.submit_moderation(moderator, "topic_move", question, forum=self.staff_forum.pk)

    def delete_account(self, user):
        user.delete()

    def merge_accounts(self, source, target):
        for model in (Topic, Post):
            model.objects.filter(poster=source).update(poster=target)
        source.delete()

    def submit_moderation(self, moderator, view, topic, **fields):
        url = reverse(f"forum_moderation:{view}", args=[topic.slug, topic.pk])
        self.submit(moderator, url, **fields)


class MachinaContract(testing.ForumContract):
    driver = MachinaDriver()

    def test_deleting_the_first_post_does_not_label_the_promoted_reply(self):
        topic = self.driver.ask(self.asker, SPAM_TITLE, SPAM_BODY)
        reply = self.driver.answer(self.answerer, topic, "This does not belong here.")
        self.run_worker()
        self.driver.delete(self.moderator, get_post(topic))
        self.run_worker()
        removed = LedgerPost.objects.exclude(removed_at=None).values_list("key", flat=True)
        self.assertEqual(list(removed), [self.get_key(topic)])
        promoted = self.get_state(Topic.objects.get(first_post=reply))
        self.assertIn("does not belong", promoted.post.body)

    def test_deleting_the_only_post_of_a_topic_is_a_removal(self):
        topic = self.driver.ask(self.asker, SPAM_TITLE, SPAM_BODY)
        self.driver.delete(self.moderator, get_post(topic))
        self.run_worker()
        self.assertTrue(self.get_state(topic).removal)

    def test_permissions_are_per_forum_and_per_action(self):
        topic, item = self.create_spam_question()
        forum_moderator = User.objects.create(username="forum_moderator")
        grant_permissions(
            [*READ_PERMISSIONS, "approve_posts"], forum_moderator, self.driver.staff_forum
        )
        self.assertFalse(queue.get_items(forum_moderator).exists())
        self.driver.make_private(self.moderator, topic)
        self.run_worker()
        item = queue.get_items(forum_moderator).get()
        result = decisions.decide_items(forum_moderator, {item.pk: item.revision}, "lock")
        self.assertEqual([conflict.code for conflict in result.conflicts], ["failed"])
        self.assertEqual(
            decisions.decide_items(forum_moderator, {item.pk: item.revision}, "hide").conflicts, []
        )

    def test_undoing_a_lock_restores_the_earlier_status(self):
        topic, item = self.create_spam_question()
        Topic.objects.update(status=Topic.TOPIC_MOVED)
        self.decide_item(item, "lock")
        self.assertEqual(self.undo_decision(item), [])
        topic.refresh_from_db()
        self.assertEqual(topic.status, Topic.TOPIC_MOVED)

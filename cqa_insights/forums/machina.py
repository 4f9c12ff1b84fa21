"""django-machina. A topic's first post is the question, and gives the thread its key.

Deleting that post promotes a reply, which is then read as the question of a new thread.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import F, Model, Q
from django.urls import reverse
from django.utils.translation import gettext as _
from machina.core.db.models import get_model
from machina.core.loading import get_class

from cqa_insights.forums.base import Action, Remit, User
from cqa_insights.forums.tables import Rows, Table, TableForum, layout
from cqa_insights.keys import answer_key, question_key

ForumModel = get_model("forum", "Forum")
Post = get_model("forum_conversation", "Post")
Topic = get_model("forum_conversation", "Topic")
PermissionHandler = get_class("forum_permission.handler", "PermissionHandler")

ACTION_PERMISSIONS = {
    "hide": "can_approve_posts",
    "lock": "can_lock_topics",
    "delete": "can_delete_topics",
}


def _get_topic_url(topic: Any) -> str:
    args = [topic.forum.slug, topic.forum_id, topic.slug, topic.pk]
    return reverse("forum_conversation:topic", args=args)


def _get_moderated_forums(user: User) -> list[Any]:
    return list(PermissionHandler().get_moderation_queue_forums(user)) if user.is_active else []


class MachinaForum(TableForum):
    capabilities = frozenset({"closing"})

    questions = Table(
        rows=Topic._base_manager.filter(first_post__isnull=False),
        key="first_post",
        thread="first_post",
        created="created",
        title="first_post__subject",
        body="first_post___content_rendered",
        author="first_post__poster",
        topics=layout.build_category_topic("forum"),
        closed=Q(status=Topic.TOPIC_LOCKED),
        deleted=Q(first_post__approved=False),
        url=_get_topic_url,
        url_needs=("forum",),
    )
    answers = Table(
        rows=Post._base_manager.exclude(topic__first_post=F("pk")),
        thread="topic__first_post",
        created="created",
        body="_content_rendered",
        author="poster",
        deleted=Q(approved=False),
        url=lambda post: f"{_get_topic_url(post.topic)}?post={post.pk}#{post.pk}",
        url_needs=("topic__forum",),
    )

    def watched(self) -> Sequence[type[Model]]:
        return [Topic, Post]

    def thread_key(self, row: Any) -> str | None:
        first_post_id = (row.topic if isinstance(row, Post) else row).first_post_id
        return question_key(first_post_id) if first_post_id else None

    def post_key(self, row: Any) -> str | None:
        if isinstance(row, Post) and row.pk != row.topic.first_post_id:
            return answer_key(row.pk)
        return self.thread_key(row) if isinstance(row, Post | Topic) else None

    def visible_questions(self, user: User, rows: Rows) -> Rows:
        readable = PermissionHandler().get_readable_forums(ForumModel.objects.all(), user)
        is_visible = Q(first_post__approved=True) | Q(forum__in=_get_moderated_forums(user))
        return rows.filter(is_visible, forum__in=readable)

    def visible_answers(self, user: User, rows: Rows) -> Rows:
        return rows.filter(Q(approved=True) | Q(topic__forum__in=_get_moderated_forums(user)))

    def remit(self, user: User) -> Remit:
        if user.is_active and user.is_superuser:
            return Remit(everything=True)
        return Remit(topics=layout.get_category_topics(_get_moderated_forums(user)))

    def moderators(self) -> Iterable[User]:
        candidates = Q(is_superuser=True)
        for relation in ("userforumpermission", "groups__groupforumpermission"):
            candidates |= Q((f"{relation}__permission__codename", ACTION_PERMISSIONS["hide"]))
        return filter(self.remit, layout.get_user_queryset().filter(candidates).distinct())

    def actions(self) -> Sequence[Action]:
        return [
            Action("hide", _("Hide"), "delete", reversible=True),
            Action("lock", _("Lock"), "close", reversible=True, for_answers=False),
            Action("delete", _("Delete for good"), "delete", reversible=False),
        ]

    def act(self, action: str, row: Any, on: bool, moderator: User | None, reason: str) -> None:
        post = row if isinstance(row, Post) else row.first_post
        has_permission = getattr(PermissionHandler(), ACTION_PERMISSIONS[action])
        if moderator and not has_permission(post.topic.forum, moderator):
            raise PermissionDenied(_("You do not have that right in this forum."))
        if action == "hide":
            post.approved = not on
            post.save()
        elif action == "lock":
            row.status = Topic.TOPIC_LOCKED if on else Topic.TOPIC_UNLOCKED
            row.save()
        else:
            row.delete()

    def get_action_row(self, action: str, post: str) -> Any:
        row = self.get_post_row(post)
        return row.first_post if action == "hide" and isinstance(row, Topic) else row

    def get_action_field_names(self, action: str, post: str) -> Collection[str]:
        return {"hide": ["approved"], "lock": ["status"]}.get(action, [])

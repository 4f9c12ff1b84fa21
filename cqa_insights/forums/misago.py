"""Misago. A thread's first post is the question, and gives the thread its key."""

from collections.abc import Collection, Iterable, Sequence
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Case, F, Max, Min, Model, Q, Value, When
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext as _
from misago.acl.useracl import get_user_acl
from misago.cache.versions import get_cache_versions
from misago.categories import PRIVATE_THREADS_ROOT_NAME
from misago.categories.models import Category
from misago.threads import moderation, permissions
from misago.threads.models import Post, PostLike, Thread
from misago.threads.signals import merge_post
from misago.users.models import AnonymousUser

from cqa_insights.forums.base import UNDATED, Action, Remit, User
from cqa_insights.forums.tables import Link, Rows, Table, TableForum, layout, use_primary
from cqa_insights.history.events import Answer, Delete, Event
from cqa_insights.keys import answer_key, question_key

IS_NOT_PRIVATE = ~Q(category__special_role=PRIVATE_THREADS_ROOT_NAME)
LIKES = Link(PostLike.objects.all(), "post", "liked_on")
HIDDEN_BY_FIELDS = ("hidden_by", "hidden_by_name", "hidden_by_slug")

# A merged thread is deleted just after its posts have moved to the other one.
IS_MERGED = ~Q(first_post__thread=F("pk"))

# A merged post is deleted before the tables show any trace of the merge.
_merged_post = ContextVar("merged_post", default="")


@receiver(merge_post)
def _store_merged_post(sender: Any, **kwargs: Any) -> None:
    _merged_post.set(answer_key(sender.pk))


def _get_acl(user: User) -> Any:
    return get_user_acl(user if user.is_active else AnonymousUser(), get_cache_versions())


def _get_permitted_categories(acl: Any, *permission_names: str) -> list[int]:
    """Return the ids of the browsable categories in which `acl` grants all `permission_names`."""
    pks = acl["browseable_categories"]
    return [pk for pk in pks if all(acl["categories"][pk].get(name) for name in permission_names)]


class MisagoForum(TableForum):
    capabilities = frozenset({"votes", "closing", "accepting"})
    group_name = "rank__name"

    questions = Table(
        rows=Thread._base_manager.filter(IS_NOT_PRIVATE, first_post__isnull=False),
        key="first_post",
        thread="first_post",
        created="started_on",
        title="title",
        body="first_post__parsed",
        author="first_post__poster",
        topics=layout.build_category_topic("category"),
        votes=LIKES,
        accepted="best_answer",
        accepted_at="best_answer_marked_on",
        closed=Q(is_closed=True),
        deleted=Q(is_hidden=True) | IS_MERGED,
        deleted_at=Case(When(is_hidden=True, then="first_post__hidden_on")),
        deleted_by="first_post__hidden_by",
        delete_reason=Case(When(IS_MERGED, then=Value("merged"))),
        url_needs=("category",),
    )
    answers = Table(
        rows=Post._base_manager.filter(IS_NOT_PRIVATE, is_event=False).exclude(
            thread__first_post=F("pk")
        ),
        thread="thread__first_post",
        created="posted_on",
        body="parsed",
        author="poster",
        votes=LIKES,
        deleted=Q(is_hidden=True),
        deleted_at="hidden_on",
        deleted_by="hidden_by",
        url_needs=("category", "thread"),
    )

    def watched(self) -> Sequence[type[Model]]:
        return [Thread, Post, PostLike]

    def thread_key(self, row: Any) -> str | None:
        thread = row if isinstance(row, Thread) else row.thread
        if thread.first_post_id and row.category.special_role != PRIVATE_THREADS_ROOT_NAME:
            return question_key(thread.first_post_id)
        return None

    def post_key(self, row: Any) -> str | None:
        if isinstance(row, Post) and not row.is_event:
            return question_key(row.pk) if row.is_first_post else answer_key(row.pk)
        has_first_post = isinstance(row, Thread) and row.first_post_id
        return question_key(row.first_post_id) if has_first_post else None

    def read(self, threads: Collection[str]) -> Iterable[Event]:
        for event in super().read(threads):
            yield event
            if isinstance(event, Answer) and event.id == _merged_post.get():
                yield Delete(at=UNDATED, post=event.id, reason="merged")

    def visible_questions(self, user: User, rows: Rows) -> Rows:
        categories = Category.objects.all_categories()
        visible_rows: Rows = permissions.exclude_invisible_threads(_get_acl(user), categories, rows)
        return visible_rows

    def visible_answers(self, user: User, rows: Rows) -> Rows:
        acl, categories = _get_acl(user), Category.objects.all_categories()
        moderated = _get_permitted_categories(acl, "can_hide_posts")
        visible_rows: Rows = permissions.exclude_invisible_posts(acl, categories, rows)
        return visible_rows.filter(Q(is_hidden=False) | Q(category__in=moderated))

    def remit(self, user: User) -> Remit:
        if not user.is_active:
            return Remit()
        permission_names = ("can_see_all_threads", "can_hide_threads", "can_hide_posts")
        moderated = _get_permitted_categories(_get_acl(user), *permission_names)
        categories = use_primary(Category.objects.filter(pk__in=moderated))
        return Remit(topics=layout.get_category_topics(categories))

    def moderators(self) -> Iterable[User]:
        # Users with the same `acl_key` have the same permissions, so one of each is tested.
        users = layout.get_user_queryset().filter(is_active=True).order_by()
        samples = users.values("acl_key").annotate(first=Min("pk")).values("first")
        keys = [user.acl_key for user in users.filter(pk__in=samples) if self.remit(user)]
        return users.filter(acl_key__in=keys)

    def actions(self) -> Sequence[Action]:
        return [
            Action("hide", _("Hide"), "delete", reversible=True),
            Action("close", _("Close"), "close", reversible=True, for_answers=False),
        ]

    def act(self, action: str, row: Any, on: bool, moderator: User | None, reason: str) -> None:
        thread = row if isinstance(row, Thread) else row.thread
        if action == "hide" and on and row is not thread:
            permissions.allow_hide_best_answer(None, row)  # the rule is the same for every user
        if action == "close":
            self._set_closed(thread, on, moderator)
        elif moderator:
            self._set_hidden(row, on, moderator)
        else:  # Misago's moderation functions require a user
            no_actor = dict.fromkeys(HIDDEN_BY_FIELDS)
            post = thread.first_post if row is thread else row
            self.save(post, {"is_hidden": on, "hidden_on": timezone.now(), **no_actor})
        for parent in (thread, thread.category):
            parent.synchronize()
            parent.save()

    def get_action_row(self, action: str, post: str) -> Any:
        row = self.get_post_row(post)
        return row.first_post if action == "hide" and isinstance(row, Thread) else row

    def get_action_field_names(self, action: str, post: str) -> Collection[str]:
        return ["is_closed"] if action == "close" else ["is_hidden", "hidden_on", *HIDDEN_BY_FIELDS]

    def get_action_fields(self, action: str, post: str) -> dict[str, Any]:
        fields = super().get_action_fields(action, post)
        if fields.get("is_closed"):  # only its event distinguishes a closing from a later one
            events = Post.objects.filter(thread=self.get_post_row(post), event_type="closed")
            fields |= use_primary(events).aggregate(last_event_id=Max("pk"))
        return fields

    def _set_closed(self, thread: Any, on: bool, moderator: User) -> None:
        permitted = _get_permitted_categories(_get_acl(moderator), "can_close_threads")
        if thread.category_id not in permitted:
            raise PermissionDenied(_("You do not have that right in this forum."))
        set_state = moderation.close_thread if on else moderation.open_thread
        set_state(SimpleNamespace(user=moderator), thread)

    def _set_hidden(self, row: Any, on: bool, moderator: User) -> None:
        acl, verb = _get_acl(moderator), "hide" if on else "unhide"
        if isinstance(row, Thread):
            getattr(permissions, f"allow_{verb}_thread")(acl, row)
            getattr(moderation, f"{verb}_thread")(SimpleNamespace(user=moderator), row)
        else:
            getattr(permissions, f"allow_{verb}_post")(acl, row)
            getattr(moderation, f"{verb}_post")(moderator, row)

"""Askbot. Questions, answers and comments share one table, and a question has its thread's key."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from askbot import const
from askbot.conf import settings as askbot_settings
from askbot.models import Activity, FavoriteQuestion, Post, Tag, Thread, Vote
from askbot.models.post import PostToGroup
from django.conf import settings
from django.contrib.auth import get_user_model
from django.db.models import Case, Exists, F, Model, OuterRef, Q, Subquery, Value, When
from django.db.models.signals import post_save
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from msgspec.structs import replace

from cqa_insights.forums.base import ERASURE_DISPATCH_UID, Action, Remit, Report, User
from cqa_insights.forums.tables import Link, Rows, Table, TableForum, normalize_datetime
from cqa_insights.forums.tables.layout import get_user_queryset, use_primary
from cqa_insights.history.events import Answer, Event, PostKind, Question
from cqa_insights.keys import answer_key, is_question_key, question_key

POSTS = use_primary(Post._base_manager.all())
FLAGS = use_primary(Activity.objects.all()).filter(
    activity_type=const.TYPE_ACTIVITY_MARK_OFFENSIVE,
    content_type__app_label="askbot",
    content_type__model="post",
)
NEUTRAL_CLOSE_REASONS = {5: "solved", 10: "solved", 6: "archived", 11: "archived"}
ACTION_FIELDS = {
    "delete": ("deleted", "deleted_at", "deleted_by"),
    "close": ("closed", "closed_at", "closed_by", "close_reason_text"),
}


def _build_close_reason() -> Case:
    """Return the close reason. Askbot stores its label in the site's language, or an old code."""
    labels, cases = dict(const.CLOSE_REASONS), []
    for language in {"en", settings.LANGUAGE_CODE}:
        for code, reason in NEUTRAL_CLOSE_REASONS.items():
            with translation.override(language):
                has_label = Q(thread__close_reason_text=str(labels[code]))
            cases.append(When(has_label | Q(thread__close_reason=code), then=Value(reason)))
    closed_by_author = When(thread__closed_by=F("author"), then=Value("solved"))
    return Case(closed_by_author, *cases, default=F("thread__close_reason_text"))


def _build_post_table(kind: PostKind, key: str, **columns: Any) -> Table:
    """Return the table of the posts whose `post_type` is `kind`."""
    # A merged post is deleted just after the post that takes its text has recorded its id.
    is_merged = Q(Exists(POSTS.filter(**{f"old_{kind}_id": OuterRef("pk")})))
    comments = POSTS.filter(post_type="comment", parent__post_type=kind.value, deleted=False)
    votes = Vote.objects.filter(voted_post__post_type=kind.value)
    return Table(
        rows=POSTS.filter(post_type=kind.value, thread__isnull=False),
        key=key,
        thread="thread",
        created="added_at",
        body="html",
        author="author",
        votes=Link(votes, f"voted_post__{key}", "voted_at", value="vote"),
        comments=Link(comments, f"parent__{key}", "added_at", author="author"),
        deleted=Q(deleted=True) | is_merged,
        deleted_at="deleted_at",
        deleted_by="deleted_by",
        delete_reason=Case(When(is_merged, then=Value("merged"))),
        **columns,
    )


def _recount_tags(thread: Any, moderator: User | None) -> None:
    """Recount the tags of `thread`. Askbot's deletion lowers a count; its restore leaves it."""
    tags: Any = use_primary(Tag.objects.filter(threads=thread))
    for tag in tags:
        tag.used_count = use_primary(tag.threads.filter(deleted=False)).count()
        tag.save()
    tags.filter(used_count__gt=0).mark_undeleted()
    unused = tags.filter(used_count=0, deleted=False)
    unused.update(deleted=True, deleted_at=timezone.now(), deleted_by=moderator)


class AskbotForum(TableForum):
    capabilities = frozenset({"votes", "closing", "accepting", "reports"})

    questions = _build_post_table(
        PostKind.QUESTION,
        key="thread",
        title="thread__title",
        topics="thread__tags__name",
        bookmarks=Link(FavoriteQuestion.objects.all(), "thread", "added_at"),
        accepted="thread__accepted_answer",
        accepted_at="thread__accepted_answer__endorsed_at",
        closed=Q(thread__closed=True),
        closed_at="thread__closed_at",
        close_reason=_build_close_reason(),
        url_needs=("thread",),
    )
    answers = _build_post_table(PostKind.ANSWER, key="pk")

    def watched(self) -> Sequence[type[Model]]:
        return [Post, Thread, Vote, FavoriteQuestion]

    def thread_key(self, row: Any) -> str | None:
        post = row.voted_post if isinstance(row, Vote) else row
        thread = post.pk if isinstance(post, Thread) else post.thread_id
        return question_key(thread) if thread else None

    def post_key(self, row: Any) -> str | None:
        kind = row.post_type if isinstance(row, Post) else None
        if kind == "question" or isinstance(row, Thread):
            return self.thread_key(row)
        return answer_key(row.pk) if kind == "answer" else None

    def on_erasure(self, erase: Callable[[str], None]) -> None:
        """Also detect an account's anonymization, which deletes no row and has no signal."""

        def erase_anonymized_user(instance: User, **kwargs: Any) -> None:
            is_renamed = instance.username == f"anonymous{instance.pk}"
            if is_renamed and not (instance.email or instance.password):
                erase(self.author_key(instance))

        super().on_erasure(erase)
        post_save.connect(
            erase_anonymized_user, get_user_model(), weak=False, dispatch_uid=ERASURE_DISPATCH_UID
        )

    def read(self, threads: Collection[str]) -> Iterable[Event]:
        """Read anonymous posts without an author, since Askbot hides it from moderators too."""
        thread_ids = self.questions.filter_by_keys(threads).values("thread")
        rows = POSTS.filter(thread__in=thread_ids, is_anonymous=True).only("post_type", "thread")
        anonymous_posts = set(map(self.post_key, rows))
        for event in super().read(threads):
            if isinstance(event, Question | Answer) and event.id in anonymous_posts:
                event = replace(event, author="")
            yield event

    def urls(self, posts: Collection[str]) -> dict[str, str]:
        urls = super().urls(list(filter(is_question_key, posts)))
        questions = self.questions.rows.filter(thread=OuterRef("thread")).values("pk")[:1]
        answers = self.answers.filter_by_keys([post for post in posts if not is_question_key(post)])
        for pk, question in answers.values_list("pk", Subquery(questions)):
            page = reverse("question", args=[question])
            urls[answer_key(pk)] = f"{page}?answer={pk}#post-id-{pk}"
        return urls

    def reports(self, threads: Collection[str]) -> Iterable[Report]:
        flagged = POSTS.filter(
            thread__in=self.questions.filter_by_keys(threads).values("thread"),
            post_type__in=["question", "answer"],
            offensive_flag_count__gt=0,
        )
        posts = flagged.only("post_type", "thread").in_bulk()
        for flag in FLAGS.filter(object_id__in=posts):
            post = posts[flag.object_id]
            thread, at = question_key(post.thread_id), normalize_datetime(flag.active_at)
            yield Report(str(flag.pk), thread, self.post_key(post) or "", at)

    def close_reports(self, post: str, moderator: User, upheld: bool) -> None:
        if (row := self.get_post_row(post)) is None:
            return
        if upheld:  # withdrawing the flags would refund the author, and may restore the post
            FLAGS.filter(object_id=row.pk).delete()
            self.save(row, {"offensive_flag_count": 0})
        else:
            moderator.flag_post(row, cancel_all=True, force=True)
        for user in self.moderators():
            user.update_response_counts()

    def visible_questions(self, user: User, rows: Rows) -> Rows:
        if askbot_settings.ASKBOT_CLOSED_FORUM_MODE and not user.is_active:
            return rows.none()
        return self.visible_answers(user, rows)

    def visible_answers(self, user: User, rows: Rows) -> Rows:
        if askbot_settings.GROUPS_ENABLED:
            is_shared = Q(group__name=askbot_settings.GLOBAL_GROUP_NAME)
            if user.is_active:
                is_shared |= Q(group__in=user.get_groups())
            rows = rows.filter(Exists(PostToGroup.objects.filter(is_shared, post=OuterRef("pk"))))
        return rows if self.remit(user) else rows.filter(deleted=False, approved=True)

    def remit(self, user: User) -> Remit:
        return Remit(everything=user.is_active and user.is_administrator_or_moderator())

    def moderators(self) -> Iterable[User]:
        active = get_user_queryset().filter(is_active=True).order_by("pk")
        return active.filter(askbot_profile__status__in=["d", "m"])

    def actions(self) -> Sequence[Action]:
        reasons = {reason: reason for reason in askbot_settings.QUESTION_CLOSE_REASONS}
        return [
            Action("delete", _("Delete"), "delete", reversible=True),
            Action("close", _("Close"), "close", True, for_answers=False, reasons=reasons),
        ]

    def act(self, action: str, row: Any, on: bool, moderator: User | None, reason: str) -> None:
        if moderator is None:
            self._set_hidden(row, on)
        elif action == "close" and on:
            moderator.close_question(question=row, reason=reason[:256])
        elif action == "close":
            moderator.reopen_question(question=row)
        elif on:
            moderator.delete_post(row)
        else:
            moderator.restore_post(row)
        if action == "delete" and row.is_question():
            _recount_tags(row.thread, moderator)

    def get_action_row(self, action: str, post: str) -> Any:
        row = self.get_post_row(post)
        return row.thread if row and action == "close" else row

    def get_action_field_names(self, action: str, post: str) -> Collection[str]:
        return ACTION_FIELDS[action]

    def get_action_fields(self, action: str, post: str) -> dict[str, Any]:
        fields = super().get_action_fields(action, post)
        if fields.get("deleted") and fields["deleted_by"] is None:
            # Blocking a spammer deletes all their posts, but skips one that a hold has hidden.
            fields["is_author_blocked"] = self.get_post_row(post).author.is_blocked()
        return fields

    def set_action_fields(self, action: str, post: str, fields: Mapping[str, Any]) -> None:
        super().set_action_fields(action, post, fields)
        if row := self.get_post_row(post):
            row.thread.reset_cached_data()

    def _set_hidden(self, row: Any, is_hidden: bool) -> None:
        """Hide or unhide `row` for a hold.

        Askbot's own deletion needs a user, logs the deletion under that user's name, and deletes
        the post's notifications permanently.
        """
        thread, deleted_at = row.thread, timezone.now() if is_hidden else None
        self.save(row, {"deleted": is_hidden, "deleted_at": deleted_at, "deleted_by": None})
        if row.is_question():
            self.save(thread, {"deleted": is_hidden})
        else:
            if row.endorsed and thread.accepted_answer_id in (row.pk, None):
                thread.accepted_answer = None if is_hidden else row
            thread.update_answer_count()
            thread.update_last_activity_info()
        thread.reset_cached_data()

"""Spirit. A topic's earliest comment is the question's body, and the others are answers."""

import logging
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db import transaction
from django.db.models import Case, Exists, F, Max, Model, OuterRef, Q, Subquery, Value, When
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.urls import is_valid_path
from django.utils import timezone
from django.utils.translation import gettext as _
from spirit.comment.flag.models import CommentFlag, Flag
from spirit.comment.like.models import CommentLike
from spirit.comment.models import Comment
from spirit.core.conf import settings
from spirit.topic.favorite.models import TopicFavorite
from spirit.topic.models import Topic

from cqa_insights.forums.base import Action, Remit, Report, User
from cqa_insights.forums.tables import Link, Rows, Table, TableForum, normalize_datetime
from cqa_insights.forums.tables.layout import get_user_queryset, use_primary
from cqa_insights.keys import answer_key, is_question_key, question_key

logger = logging.getLogger(__name__)

ACTION_FIELDS = {"remove": "is_removed", "lock": "is_closed"}
DELETE_VIEWS = {"spirit:topic:moderate:delete": Topic, "spirit:comment:delete": Comment}

# Moderators' actions are stored as comments too, and private messages as topics.
ALL_COMMENTS = use_primary(Comment._base_manager.all())
FLAGS, COMMENT_FLAGS = use_primary(Flag.objects.all()), use_primary(CommentFlag.objects.all())
COMMENTS = ALL_COMMENTS.filter(action=Comment.COMMENT, topic__category__is_private=False)
TOPIC_COMMENTS = COMMENTS.filter(topic=OuterRef("pk")).order_by("date", "pk")
ANY_MODERATOR = Value("moderator")  # Spirit records no actor, but only moderators can delete

# Topics are merged by moving their comments. An empty one with no views is still being created.
IS_MERGED = Q(~Exists(TOPIC_COMMENTS), view_count__gt=0)
IS_BODY_REMOVED = Exists(Comment._base_manager.filter(pk=OuterRef("body_pk"), is_removed=True))


def _is_reply(path: str = "") -> Exists:
    """Return the condition that the comment at `path` is not the first of its topic."""
    topic, date, pk = (OuterRef(path + name) for name in ("topic", "date", "pk"))
    is_earlier = Q(date__lt=date) | Q(date=date, pk__lt=pk)
    return Exists(Comment._base_manager.filter(is_earlier, topic=topic, action=Comment.COMMENT))


@receiver(post_save, sender=Flag)
def _reopen_flag(instance: Any, created: bool, raw: bool, using: str, **kwargs: Any) -> None:
    """Reopen a comment's flag on a new report. Spirit adds it to the closed flag, unlisted."""
    if created and not raw:
        flags = CommentFlag.objects.using(using).filter(comment=instance.comment_id, is_closed=True)
        try:
            with transaction.atomic(using):
                flags.update(is_closed=False, moderator=None)
        except Exception:
            logger.exception("Could not reopen the flag of comment %s", instance.comment_id)


class SpiritForum(TableForum):
    capabilities = frozenset({"votes", "closing", "reports"})

    questions = Table(
        rows=Topic._base_manager.alias(body_pk=Subquery(TOPIC_COMMENTS.values("pk")[:1])).filter(
            Q(Exists(TOPIC_COMMENTS)) | IS_MERGED, category__is_private=False
        ),
        created="date",
        title="title",
        body=Subquery(TOPIC_COMMENTS.values("comment_html")[:1]),
        author="user",
        topics="category__title",
        votes=Link(CommentLike.objects.filter(~_is_reply("comment__")), "comment__topic", "date"),
        bookmarks=Link(TopicFavorite.objects.all(), "topic", "date"),
        closed=Q(is_closed=True),
        deleted=Q(is_removed=True) | Q(IS_BODY_REMOVED) | IS_MERGED,
        deleted_by=ANY_MODERATOR,
        delete_reason=Case(When(IS_MERGED, then=Value("merged"))),
    )
    answers = Table(
        rows=COMMENTS.filter(_is_reply()),
        thread="topic",
        created="date",
        body="comment_html",
        author="user",
        votes=Link(CommentLike.objects.all(), "comment", "date"),
        deleted=Q(is_removed=True),
        deleted_by=ANY_MODERATOR,
    )

    def watched(self) -> Sequence[type[Model]]:
        return [Topic, Comment, CommentLike, TopicFavorite, Flag, CommentFlag]

    def thread_key(self, row: Any) -> str | None:
        if isinstance(row, CommentLike | Flag | CommentFlag):
            row = row.comment
        topic = row if isinstance(row, Topic) else row.topic
        is_private = topic.category_id == settings.ST_TOPIC_PRIVATE_CATEGORY_PK
        return None if is_private else question_key(topic.pk)

    def post_key(self, row: Model) -> str | None:
        if isinstance(row, Topic):
            return question_key(row.pk)
        return answer_key(row.pk) if isinstance(row, Comment) else None

    def get_updated_row(self, path: str) -> Model | None:
        match = is_valid_path(path)
        if not (match and match.view_name in DELETE_VIEWS):
            return None
        rows = DELETE_VIEWS[match.view_name]._base_manager.using(self.database)
        row: Model | None = rows.filter(pk=match.kwargs["pk"]).first()
        return row

    def reports(self, threads: Collection[str]) -> Iterable[Report]:
        comments = COMMENTS.filter(topic__in=self.questions.filter_by_keys(threads).values("pk"))
        flags = FLAGS.filter(comment__in=comments, comment__commentflag__is_closed=False)
        for flag in flags.annotate(is_reply=_is_reply("comment__"), topic=F("comment__topic")):
            thread = question_key(flag.topic)
            post = answer_key(flag.comment_id) if flag.is_reply else thread
            reason = flag.body or str(flag.get_reason_display())
            yield Report(str(flag.pk), thread, post, normalize_datetime(flag.date), reason)

    def close_reports(self, post: str, moderator: User, upheld: bool) -> None:
        column = "body_pk" if is_question_key(post) else "pk"
        comment = self.get_table(post).filter_by_keys([post]).values_list(F(column))
        for flag in COMMENT_FLAGS.filter(comment__in=comment, is_closed=False):
            self.save(flag, {"is_closed": True, "moderator": moderator})

    def reopen_reports(self, reports: Collection[str]) -> None:
        comments = FLAGS.filter(pk__in=reports).values("comment")
        for flag in COMMENT_FLAGS.filter(comment__in=comments):
            self.save(flag, {"is_closed": False, "moderator": None})

    def visible_questions(self, user: User, rows: Rows) -> Rows:
        if settings.ST_PRIVATE_FORUM and not user.is_active:
            return rows.none()
        if self.remit(user):
            return rows
        visible_topic = Topic.objects.visible().filter(pk=OuterRef("pk"))
        return rows.filter(Exists(visible_topic), ~IS_BODY_REMOVED)

    def visible_answers(self, user: User, rows: Rows) -> Rows:
        return rows if self.remit(user) else rows.filter(is_removed=False)

    def remit(self, user: User) -> Remit:
        return Remit(everything=user.is_active and user.st.is_moderator)

    def moderators(self) -> Iterable[User]:
        return get_user_queryset().filter(is_active=True, st__is_moderator=True)

    def actions(self) -> Sequence[Action]:
        return [
            Action("remove", _("Remove"), "delete", reversible=True),
            Action("lock", _("Lock"), "close", reversible=True, for_answers=False),
        ]

    def act(self, action: str, row: Any, on: bool, moderator: User | None, reason: str) -> None:
        if getattr(row, ACTION_FIELDS[action]) == on:
            return
        changes: dict[str, Any] = {ACTION_FIELDS[action]: on}
        if isinstance(row, Topic):
            changes["reindex_at"] = timezone.now()  # for Spirit's search index
        self.save(row, changes)
        if action == "lock" and moderator:
            comment_action = Comment.CLOSED if on else Comment.UNCLOSED
            Comment.create_moderation_action(user=moderator, topic=row, action=comment_action)

    def get_action_field_names(self, action: str, post: str) -> Collection[str]:
        return [ACTION_FIELDS[action]]

    def get_action_fields(self, action: str, post: str) -> dict[str, Any]:
        fields = super().get_action_fields(action, post)
        if fields.get("is_closed"):  # only its comment distinguishes a lock from a later one
            comments = ALL_COMMENTS.filter(topic=self.get_post_row(post), action=Comment.CLOSED)
            fields |= comments.aggregate(last_comment_id=Max("pk"))
        return fields

"""Conversion of an event history into rows of the forum's tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from django.contrib.auth.models import Permission, User
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import Model
from django.utils import timezone
from django.utils.text import slugify

from cqa_insights.history import events as history
from cqa_insights.history.events import PostKind
from cqa_insights.history.text import sanitize_text
from cqa_insights.history.threads import PostState, Thread, group_threads
from example_site.forum.models import (
    Answer,
    AnswerComment,
    AnswerVote,
    Question,
    QuestionComment,
    QuestionVote,
    Topic,
)

MAX_SCORE = 1000  # a Score event becomes that many votes, up to this
MODERATOR_USERNAME = "moderator"
VOTE_MODELS: dict[PostKind, type[Model]] = {
    PostKind.QUESTION: QuestionVote,
    PostKind.ANSWER: AnswerVote,
}
COMMENT_MODELS: dict[PostKind, type[Model]] = {
    PostKind.QUESTION: QuestionComment,
    PostKind.ANSWER: AnswerComment,
}


@transaction.atomic
def load_forum(events: Sequence[history.Event], private_topics: Sequence[str] = ()) -> None:
    """Load time-ordered events into an empty forum, shifted so that the last one is now."""
    threads = group_threads(events)
    builder = _RowBuilder(threads, timezone.now() - events[-1].at, private_topics)
    rows: dict[type[Model], list[Model]] = {Question: [], Answer: []}
    for thread in threads:
        for row in builder.build_rows(thread):
            rows.setdefault(type(row), []).append(row)
    with connection.constraint_checks_disabled():  # a question references its accepted answer
        for model, instances in rows.items():
            model._default_manager.bulk_create(instances, batch_size=500)
    with connection.cursor() as cursor:  # the posts have explicit primary keys
        for statement in connection.ops.sequence_reset_sql(no_style(), [Question, Answer]):
            cursor.execute(statement)


def get_or_create_moderator() -> User:
    """Return the forum's moderator, who needs no staff status to use the review queue."""
    user, _ = User.objects.get_or_create(username=MODERATOR_USERNAME, defaults={"password": "!"})
    user.user_permissions.set(Permission.objects.filter(content_type__app_label="forum"))
    return user


class _RowBuilder:
    def __init__(
        self, threads: list[Thread], shift: timedelta, private_topics: Sequence[str]
    ) -> None:
        self.shift, self.moderator = shift, get_or_create_moderator()
        events = [event for thread in threads for event in thread.events]
        posts = [event for event in events if isinstance(event, history.Post)]
        self.pks = {post.id: pk for pk, post in enumerate(posts, 1)}

        authors = sorted({getattr(event, "author", "") for event in events} - {""})
        names = [f"user{author}" if author.isdigit() else author for author in authors]
        names = _make_unique_slugs(names, MODERATOR_USERNAME)
        users = User.objects.bulk_create(User(username=name, password="!") for name in names)
        self.users = dict(zip(authors, users, strict=True))

        # A question has one topic in this forum, so it gets the most frequent of its topics.
        self.topic_counts = Counter(topic for thread in threads for topic in thread.question.topics)
        names = sorted({self._select_topic(thread) for thread in threads})
        topics = Topic.objects.bulk_create(
            Topic(name=sanitize_text(name)[:100], slug=slug, is_private=name in private_topics)
            for name, slug in zip(names, _make_unique_slugs(names), strict=True)
        )
        self.topics = dict(zip(names, topics, strict=True))

    def build_rows(self, thread: Thread) -> Iterator[Model]:
        edit_times = {e.post: e.at for e in thread.events if isinstance(e, history.Edit)}
        for key, state in thread.states.items():
            yield self._build_post(thread, state, edit_times.get(key))
        scores: Counter[str] = Counter()
        for event in thread.events:
            post, at = history.get_post_id(event), event.at + self.shift
            post_id, kind = self.pks[post], thread.states[post].post.kind
            if isinstance(event, history.Comment):
                author = self.users.get(event.author)
                yield COMMENT_MODELS[kind](post_id=post_id, author=author, created_at=at)
            elif isinstance(event, history.Vote | history.Score):
                change = event.value
                if isinstance(event, history.Score):
                    change = max(-MAX_SCORE, min(MAX_SCORE, event.value)) - scores[post]
                scores[post] += change
                value = 1 if change > 0 else -1
                for _ in range(abs(change)):
                    yield VOTE_MODELS[kind](post_id=post_id, value=value, created_at=at)

    def _build_post(self, thread: Thread, state: PostState, edited_at: datetime | None) -> Model:
        post = state.post
        row: Question | Answer
        if isinstance(post, history.Answer):
            row = Answer(question_id=self.pks[post.post])
        else:
            accepted = (self.pks[key] for key, other in thread.states.items() if other.accepted)
            row = Question(
                title=sanitize_text(post.title)[:300] or "(no title)",
                topic=self.topics[self._select_topic(thread)],
                accepted_answer_id=next(accepted, None),
            )
            if state.closed:
                row.closed_at = state.closed.at + self.shift
                row.close_reason = sanitize_text(state.closed.reason)[:100]
        row.pk, row.body = self.pks[post.id], sanitize_text(post.body)
        row.author, row.created_at = self.users.get(post.author), post.at + self.shift
        row.edited_at = edited_at + self.shift if edited_at else None
        if deletion := state.deleted:
            row.deleted_at = deletion.at + self.shift
            if deletion.by == "author":
                row.deleted_by = row.author
            elif history.is_removal(deletion):
                row.deleted_by = self.moderator
        return row

    def _select_topic(self, thread: Thread) -> str:
        return max(thread.question.topics, key=self.topic_counts.__getitem__, default="General")


def _make_unique_slugs(names: list[str], *reserved: str) -> list[str]:
    """Return a unique slug for each of `names`, avoiding those in `reserved`."""
    counts, slugs = Counter(reserved), []
    for name in names:
        slug = slugify(name.removeprefix("name:"), allow_unicode=True)[:80] or "other"
        counts[slug] += 1
        slugs.append(slug if counts[slug] == 1 else f"{slug}--{counts[slug]}")
    return slugs

"""The view models of the queue's rows."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from uuid import uuid4

from django.db.models import Count, Min, Q
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from cqa_insights.admin import text
from cqa_insights.admin.charts import Color
from cqa_insights.admin.formatting import format_age, format_probability
from cqa_insights.admin.selection import Selection
from cqa_insights.admin.submission import SKIP, format_tokens
from cqa_insights.forums import get_forum
from cqa_insights.forums.base import User
from cqa_insights.history.events import PostKind
from cqa_insights.insights.forecasts import DAY_HOURS
from cqa_insights.insights.reader import MIN_SIMILARITY
from cqa_insights.models import LedgerPost, QuestionInsight, ReviewItem
from cqa_insights.models.base import now
from cqa_insights.review import decisions, permissions, queue, reports, wording
from cqa_insights.review.actions import QueueAction, get_actions
from cqa_insights.review.items import get_revision_text

State = ReviewItem.State

EXCERPT_LENGTH = 420
MAX_SIMILAR_QUESTIONS = 3
EFFECT_COLORS = {"approve": "success", "close": "warning", "delete": "danger"}
EFFECT_SHORTCUTS = {"approve": "a", "close": "c", "delete": "r"}  # in the order of the buttons
STATE_COLORS: dict[str, str] = {State.APPROVED: "success", State.REMOVED: "danger"}
# The heading of each kind of post that has no title. `title` is that of its question.
REPLY_HEADINGS: dict[str, Any] = {PostKind.ANSWER: gettext_lazy("Answer to “%(title)s”")}


class Button(NamedTuple):
    action: str
    label: str
    color: str
    shortcut: str


def build_buttons(actions: Iterable[QueueAction]) -> list[Button]:
    """Build a button for each action, reversible ones first. An effect's first has its shortcut.

    The button of an irreversible action only opens the confirmation.
    """
    effects, unused_shortcuts = list(EFFECT_SHORTCUTS), dict(EFFECT_SHORTCUTS)
    return [
        Button(
            action.name,
            str(action.label) if action.reversible else f"{action.label}…",
            EFFECT_COLORS[action.effect],
            unused_shortcuts.pop(action.effect, ""),
        )
        for action in sorted(actions, key=lambda a: (not a.reversible, effects.index(a.effect)))
    ]


def format_undo_tokens(items: Iterable[ReviewItem]) -> str:
    """Return the value of the button that undoes the decision or the skip of each of `items`."""
    values = {item.pk: SKIP if item.state == State.OPEN else item.decision for item in items}
    return format_tokens(values)


class SimilarQuestion(NamedTuple):
    title: str
    url: str
    status: str
    color: Color


class RelatedData:
    """The data beside `items`, as `user` may read it, loaded in a fixed number of queries."""

    def __init__(self, user: User, items: Collection[ReviewItem]) -> None:
        forum = get_forum()
        self.user_key = forum.author_key(user)
        user_keys = {key for i in items for key in (i.author, i.decided_by, i.claimed_by)} - {""}
        self.names = forum.author_names(user_keys)
        self.reports = reports.get_open_reports({item.thread for item in items if item.is_reported})
        self.author_stats = _load_author_stats({item.author for item in items} - {""})
        insights = QuestionInsight.objects.select_related("post").defer("post__body")
        self.insights = insights.in_bulk({item.thread for item in items})
        keys = {key for insight in self.insights.values() for key, _similarity in insight.similar}
        readable_keys = permissions.get_readable_posts(user, {key: key for key in keys})
        self._neighbors = insights.exclude(post__title="").in_bulk(readable_keys)
        post_keys = {key for item in items for key in (item.post, item.thread)}
        self.urls = forum.urls(post_keys | set(self._neighbors))

    def list_similar(self, item: ReviewItem, exclude: Collection[str]) -> list[SimilarQuestion]:
        """Return the earlier questions most similar to `item`, except the keys in `exclude`."""
        insight = self.insights.get(item.post)
        return [
            SimilarQuestion(neighbor.post.title, self.urls.get(key, ""), *_get_status(neighbor))
            for key, similarity in (insight.similar if insight else ())
            if similarity >= MIN_SIMILARITY and key not in exclude
            if (neighbor := self._neighbors.get(key))
        ][:MAX_SIMILAR_QUESTIONS]


def _load_author_stats(authors: Collection[str]) -> dict[str, Any]:
    posts = LedgerPost.objects.filter(author__in=authors).values("author")
    rows = posts.annotate(
        post_count=Count("pk"),
        removed_count=Count("removed_at"),
        accepted_count=Count("pk", filter=Q(accepted=True)),
        first_posted_at=Min("posted_at"),
    )
    return {row["author"]: row for row in rows}


def _get_status(question: QuestionInsight) -> tuple[str, Color]:
    post, count = question.post, question.answers
    if post.removed_at:
        return (_("removed") if post.deleted else _("closed")), "danger"
    if post.deleted:
        return _("deleted"), "muted"
    if not count:
        return _("no answers"), "muted"
    return ngettext("%d answer", "%d answers", count) % count, "success"


@dataclass
class QueuePost:
    """The display values of one review item."""

    item: ReviewItem
    related: RelatedData
    earlier_text: str  # the base of `diff`: the revision that the moderator last read, if known
    is_checked: bool

    def __post_init__(self) -> None:
        item, related = self.item, self.related
        self.report_reasons = [r.reason for r in related.reports[item.post] if r.reason]
        self.url = related.urls.get(item.post, "")
        self.author_name = related.names.get(item.author) or _("Unknown author")
        self.author_stats = related.author_stats.get(item.author)
        self.insight = related.insights.get(item.thread)
        self.claimant_name = related.names.get(item.claimant, "")
        self.is_claimed_by_user = bool(item.claimant) and item.claimant == related.user_key
        self.risk, self.age = format_probability(item.risk), format_age(item.posted_at)
        self.color = "danger" if item.risk >= 0.7 else "warning" if item.risk >= 0.2 else "muted"

    @property
    def reply_heading(self) -> str:
        title = Truncator(self.insight.post.title if self.insight else "").chars(90)
        return str(REPLY_HEADINGS.get(self.item.kind, "")) % {"title": title}

    @property
    def reasons(self) -> list[Any]:
        return [wording.REASONS[reason["code"]] for reason in self.item.reasons]

    @cached_property
    def segments(self) -> dict[str, list[text.Segment]]:
        """The highlighted "title", "excerpt" and "rest" of the text."""
        item, full_text = self.item, self.item.full_text
        spans = [span for reason in item.reasons for span in reason.get("spans", ())]
        start, stop = len(full_text) - len(item.text), len(full_text)
        end = text.find_excerpt_end(full_text, start, EXCERPT_LENGTH)
        parts = {"title": (0, len(item.title)), "excerpt": (start, end), "rest": (end, stop)}
        return {name: text.highlight_spans(full_text, spans, *parts[name]) for name in parts}

    @cached_property
    def diff(self) -> list[text.Segment]:
        return text.diff_words(self.earlier_text, self.item.full_text) if self.earlier_text else []

    @cached_property
    def domains(self) -> list[str]:
        return text.find_domains(self.item.full_text)

    @property
    def audience(self) -> dict[str, Any] | None:
        if not self.insight:
            return None
        outlook = self.insight.forecast.get_outlook(DAY_HOURS, now())
        return {
            "answer_count": round(outlook.expected) if outlook.expected >= 1 else 0,
            "answer_probability": format_probability(outlook.chance),
            "popularity": format_probability(self.insight.popularity),
        }

    @property
    def resolution(self) -> str:
        if self.item.state == State.OPEN:
            return _("Skipped")
        moderator_name = self.related.names.get(self.item.decided_by) or _("a former moderator")
        return wording.describe_resolution(self.item, moderator_name)


@dataclass
class ResolvedGroup:
    """The posts of one row that have the same `resolution`, rendered as one line."""

    resolution: str
    posts: list[QueuePost]

    def __post_init__(self) -> None:
        item = self.posts[0].item
        self.color = STATE_COLORS.get(item.state, "muted")
        self.age = format_age(item.decided_at)
        self.can_undo = item.state == State.OPEN or decisions.can_undo(item)
        self.undo_tokens = format_undo_tokens(post.item for post in self.posts)


class QueueRow:
    """One post or one cluster: a card for its pending posts, and lines for the resolved ones."""

    def __init__(
        self, row_id: int, posts: list[QueuePost], skipped_ids: Container[int], selection: Selection
    ) -> None:
        self.id, self.posts, self.decision_id = row_id, posts, uuid4()
        self.tokens = format_tokens({post.item.pk: post.item.revision for post in posts})
        self.is_selected = row_id in selection.selected_rows
        self.pending_posts: list[QueuePost] = []
        by_resolution: dict[str, list[QueuePost]] = defaultdict(list)
        for post in posts:
            is_pending = post.item.state == State.OPEN and post.item.pk not in skipped_ids
            (self.pending_posts if is_pending else by_resolution[post.resolution]).append(post)
        self.resolved_groups = [ResolvedGroup(*entry) for entry in by_resolution.items()]
        self.first_pending_post = next(iter(self.pending_posts), None)
        # A toggled post keeps its checkbox after the rest of its cluster is resolved.
        states = [post.is_checked for post in self.pending_posts]
        self.has_checkboxes = len(posts) > 1 or states == [not selection.checked_by_default]

    @property
    def buttons(self) -> list[Button]:
        items = [post.item for post in self.pending_posts]
        return build_buttons(a for a in get_actions() if all(map(a.is_available, items)))

    @property
    def similar_questions(self) -> list[SimilarQuestion]:
        first = self.pending_posts[0]
        return first.related.list_similar(first.item, {p.item.post for p in self.pending_posts})


def build_rows(
    user: User,
    items_by_row: Mapping[int, Sequence[ReviewItem]],
    selection: Selection,
    skipped_ids: Collection[int],
    read_revisions: Mapping[int, str],
) -> list[QueueRow]:
    """Build a row for each entry of `items_by_row`, from the items that `user` may read.

    `read_revisions` has the revision that `user` last read, by item id.
    """
    all_items = [item for items in items_by_row.values() for item in items]
    readable_items = set(queue.filter_readable(user, all_items))
    related = RelatedData(user, readable_items)

    def build_post(item: ReviewItem) -> QueuePost:
        revision = read_revisions.get(item.pk, item.revision)
        is_edited = revision != item.revision
        earlier_text = get_revision_text(item, revision) if is_edited else item.earlier_text
        return QueuePost(item, related, earlier_text, selection.is_checked(item.pk))

    return [
        QueueRow(row_id, posts, skipped_ids, selection)
        for row_id, items in items_by_row.items()
        if (posts := [build_post(item) for item in items if item in readable_items])
    ]

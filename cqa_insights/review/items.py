"""Operations on one item, shared by decisions, holds and the worker's updates."""

from collections.abc import Collection
from copy import copy
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import F
from django.dispatch import Signal

from cqa_insights import capture
from cqa_insights.forums import get_forum
from cqa_insights.forums.cleaning import sanitize_event
from cqa_insights.history.events import Post, Question
from cqa_insights.history.text import compute_text_key, get_display_text, get_plain_text
from cqa_insights.history.threads import PostState, group_threads
from cqa_insights.models import ReviewItem
from cqa_insights.models.base import get_database_alias, now
from cqa_insights.review import clusters

State, Source = ReviewItem.State, ReviewItem.Source

MAX_REVISIONS = 10  # earlier revisions stored on a pending item, besides `earlier_text`
EMPTY_TEXT_FIELDS: dict[str, Any] = {
    "title": "",
    "text": "",
    "earlier_text": "",
    "earlier_revisions": [],
    "simhash": "",
}


def build_item(post: Post, thread: str, author: str) -> ReviewItem:
    """Return an unsaved item for `post`, without its text and risk."""
    return ReviewItem(
        post=post.id, thread=thread, kind=post.kind.value, author=author, posted_at=post.at
    )


def lock_item(pk: int) -> ReviewItem:
    """Lock and return the item with `pk`. It locks by a write, which works on SQLite too."""
    ReviewItem.objects.filter(pk=pk).update(lock_version=F("lock_version") + 1)
    return ReviewItem.objects.get(pk=pk)


def lock_if_unchanged(item: ReviewItem) -> bool:
    """Lock the row of `item` if it is unchanged since it was read, and return whether it is."""
    item.lock_version += 1
    unchanged = ReviewItem.objects.filter(pk=item.pk, lock_version=item.lock_version - 1)
    return bool(unchanged.update(lock_version=item.lock_version))


def read_post_states(threads: Collection[str]) -> dict[str, PostState]:
    """Return the posts of `threads` by key, read from the forum and not from the ledger."""
    forum_threads = group_threads(map(sanitize_event, get_forum().read(threads))) if threads else []
    return {key: state for thread in forum_threads for key, state in thread.states.items()}


def get_topics(question: PostState) -> list[str]:
    assert isinstance(question.post, Question)
    return list(question.post.topics)


def set_text(item: ReviewItem, post: Post) -> None:
    """Set the text of `item` to that of `post`, and keep the earlier revisions for diffs.

    The text is stored so that no page has to parse it. An erased item stores only the revision.
    """
    revision = compute_text_key(post)
    if revision == item.revision and (item.full_text or item.erased):
        return
    if item.full_text:
        if not item.earlier_revisions:
            item.earlier_text = item.full_text
        revisions = [*item.earlier_revisions, [item.revision, item.full_text]]
        item.earlier_revisions = revisions[-MAX_REVISIONS:]
    if not item.erased:
        text = get_display_text(post)
        item.title, item.text = text.title, text.body
    item.revision, item.reasons = revision, []
    item.simhash = clusters.compute_simhash(get_plain_text(post).full)


def get_revision_text(item: ReviewItem, revision: str) -> str:
    """Return the full text of `revision`, or else the text as first flagged or last decided."""
    texts = dict(item.earlier_revisions) | {item.revision: item.full_text}
    return str(texts.get(revision, item.earlier_text))


def erase_text(item: ReviewItem) -> None:
    """Clear the text of `item` permanently. It keeps its state and its revision."""
    for name, value in EMPTY_TEXT_FIELDS.items():
        setattr(item, name, copy(value))
    item.erased = True


def load_erased_text(items: Collection[ReviewItem]) -> None:
    """Load the forum's text into the erased `items`, for display. Never save them afterwards."""
    erased = [item for item in items if item.erased]
    posts = read_post_states({item.thread for item in erased})
    for item in erased:
        if state := posts.get(item.post):
            text, revision = get_display_text(state.post), compute_text_key(state.post)
            if revision != item.revision:
                item.revision, item.reasons = revision, []
            item.title, item.text = text.title, text.body


def resolve_item(
    item: ReviewItem, state: str, action: str = "", moderator: str = "", reason: str = ""
) -> None:
    """Set the state and the decision fields of `item`, and clear its claim. It does not save."""
    item.state, item.action, item.decided_by, item.reason = state, action, moderator, reason
    item.decided_at, item.decision = now(), ""
    item.claimed_by, item.claimed_until, item.due_at = "", None, None
    item.earlier_revisions = []
    if item.erased:
        item.simhash = ""


def reopen_item(item: ReviewItem) -> None:
    resolve_item(item, State.OPEN)
    item.decided_at = None


def send_on_commit(signal: Signal, item: ReviewItem, **kwargs: Any) -> None:
    """Send `signal` for `item` after the commit. A receiver's error is only logged."""
    send = partial(signal.send_robust, ReviewItem, item=item, **kwargs)
    transaction.on_commit(send, using=get_database_alias())


def schedule_refresh(item: ReviewItem) -> None:
    """Schedule a refresh of the thread of `item`, which updates the ledger and the label."""
    capture.record_change(item.thread)

"""Keeps the text of erased authors and of pruned posts out of the ledger."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from cqa_insights.forums import get_forum
from cqa_insights.forums.placeholders import get_placeholder_authors
from cqa_insights.history.events import Comment, Delete, Edit, Event, Post, Question, get_post_id
from cqa_insights.history.text import compute_text_key
from cqa_insights.models import ErasedPost, Erasure, LedgerEvent, LedgerPost, Vector
from cqa_insights.models.base import now
from cqa_insights.models.ledger import POST_TYPES
from cqa_insights.utils.bulk import bulk_delete, bulk_upsert, chunked


class ErasedTextFilter:
    """A callable that clears erased and pruned text from events that the forum still returns.

    `rows` holds the ledger's posts for the threads of `events`, by key.
    """

    def __init__(self, events: Sequence[Event], rows: Mapping[str, LedgerPost]) -> None:
        authors = {event.author for event in events if isinstance(event, Post | Comment)} - {""}
        self._erasure_times = {
            erasure.author: erasure.at
            for chunk in chunked(authors)
            for erasure in Erasure.objects.filter(author__in=chunk)
        }
        posts = [event for event in events if isinstance(event, Post)]
        post_authors = {post.id: post.author for post in posts}
        recorded_keys = {
            key
            for chunk in chunked(post_authors)
            for key in ErasedPost.objects.filter(key__in=chunk).values_list("pk", flat=True)
        }
        self.erased_keys = {key for key, row in rows.items() if row.erased}
        self.erased_keys |= {post.id for post in posts if self._is_by_erased_author(post)}
        changed = {
            key: author
            for key, author in post_authors.items()
            if author and key not in self.erased_keys
            if key in recorded_keys or (key in rows and rows[key].author != author)
        }
        placeholders = get_placeholder_authors(get_forum()) if changed else set()
        # The posts that the forum has reassigned to another account, as in an account merge.
        self.new_authors = {key: new for key, new in changed.items() if new not in placeholders}
        self.erased_keys |= recorded_keys - self.new_authors.keys()
        deleted_keys = {event.post for event in events if isinstance(event, Delete)}
        live_threads = {post.id for post in posts if isinstance(post, Question)} - deleted_keys
        self.pruned_keys = {
            key
            for key, row in rows.items()
            if row.pruned and (key in deleted_keys or row.thread_id not in live_threads)
        }

    def __call__(self, events: Iterable[Event]) -> list[Event]:
        return [self._filter_event(event) for event in events]

    def _filter_event(self, event: Event) -> Event:
        if isinstance(event, Comment):
            return replace(event, author="") if self._is_by_erased_author(event) else event
        key = get_post_id(event)
        if key in self.erased_keys or key in self.pruned_keys:
            return clear_event_text(event, erased=key in self.erased_keys)
        return event

    def _is_by_erased_author(self, event: Post | Comment) -> bool:
        erased_at = self._erasure_times.get(event.author)
        # An event that is undated or dated in the future may precede the erasure.
        return erased_at is not None and not erased_at < event.at <= now()


def record_erasure(author: str, post_keys: Iterable[str] = ()) -> None:
    """Record that `author` is erased as of now, and that `post_keys` are their posts."""
    bulk_upsert([Erasure(author=author)])
    rows = [ErasedPost(key=key) for key in post_keys]
    ErasedPost.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)


def detect_deleted_authors(events: Iterable[Event], rows: Mapping[str, LedgerPost]) -> None:
    """Record an erasure for each author in `rows` whom the forum deleted without a signal."""
    authors = {event.id: event.author for event in events if isinstance(event, Post)}
    previous_authors = {row.author for key, row in rows.items() if row.author != authors.get(key)}
    if candidates := previous_authors - {""}:
        for author in candidates - get_forum().author_names(candidates).keys():
            record_erasure(author)


def clear_post_text(posts: Collection[LedgerPost], erased: bool) -> None:
    """Drop the text and vectors of `posts`. With `erased`, drop their author too, else prune."""
    keys = [post.key for post in posts]
    revisions = LedgerEvent.objects.filter(post__in=keys, type__in=(*POST_TYPES, "edit"))
    bulk_upsert([row.set_event(clear_event_text(row.event, erased)) for row in revisions])
    for post in posts:
        post.title = post.body = ""
        if erased:
            post.author, post.erased = "", True
        else:
            post.pruned = True
        if not post.erased:  # an erased post keeps its `text_key`, to detect a later edit
            post.text_key = compute_text_key(post.as_post())
    bulk_upsert(list(posts), ["title", "body", "text_key", "author", "erased", "pruned"])
    bulk_delete(Vector, keys, "post")


def clear_event_text(event: Event, erased: bool = False) -> Event:
    """Return `event` without its title and body. With `erased`, also drop a post's author."""
    if isinstance(event, Question | Edit):
        event = replace(event, title="")
    if isinstance(event, Post | Edit):
        event = replace(event, body="")
    return replace(event, author="") if erased and isinstance(event, Post) else event

"""Restricts a history to what an anonymous visitor can read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from django.contrib.auth.models import AnonymousUser
from msgspec.structs import replace

from cqa_insights.forums import get_forum
from cqa_insights.history.events import Comment, Edit, Event, Post, Question, get_post_id
from cqa_insights.models import LedgerPost, ThreadTopic
from cqa_insights.sync.erasure import clear_event_text
from cqa_insights.utils.bulk import chunked

NO_TOPICS = frozenset({""})  # groups the threads that have no topic


class PublicHistoryFilter:
    """Keeps a text only if an anonymous visitor can read it now.

    Nothing records whether a deleted post or a superseded revision was ever public, so both lose
    their text. A deleted post keeps its events, and so its label, if its thread is public, or is
    deleted and shares a topic with a public thread.
    """

    def __init__(self) -> None:
        posts = list(LedgerPost.objects.values_list("key", "thread", "deleted"))
        deleted = {key for key, _, is_deleted in posts if is_deleted}
        live = {key for key, thread, _ in posts if key not in deleted and thread not in deleted}
        self.text_hashes: dict[str, int] = {}  # of each public post's current revision
        for keys in chunked(live):
            visible = LedgerPost.objects.filter(key__in=get_forum().visible(AnonymousUser(), keys))
            self.text_hashes |= {row.key: _hash_text(row) for row in visible}

        topics = defaultdict(set)
        for thread, name in ThreadTopic.objects.values_list("thread", "name"):
            topics[thread].add(name)
        threads = {thread: topics.get(thread, NO_TOPICS) for _, thread, _ in posts}
        included = threads.keys() & self.text_hashes.keys()
        self.public_topics = {name for thread in included for name in threads[thread]}
        included |= {key for key in deleted & threads.keys() if threads[key] & self.public_topics}
        self.omitted_thread_count = len(threads) - len(included)
        self.post_keys = {
            key
            for key, thread, _ in posts
            if thread in included and (key in self.text_hashes or key not in live)
        }

    def filter_events(self, history: Iterable[Event]) -> Iterator[Event]:
        """Yield the exportable events of `history`, without any field that may be private."""
        return (self._redact_event(e) for e in history if get_post_id(e) in self.post_keys)

    def _redact_event(self, event: Event) -> Event:
        public_hash = self.text_hashes.get(get_post_id(event))
        if isinstance(event, Question | Edit):  # it may have been moved from a private topic
            topics = tuple(name for name in event.topics if name in self.public_topics)
            event = replace(event, topics=() if public_hash is None else topics)
        if isinstance(event, Post | Edit) and _hash_text(event) != public_hash:
            event = clear_event_text(event)
        if isinstance(event, Post | Comment) and public_hash is None:
            event = replace(event, author="")
        return event


def _hash_text(revision: LedgerPost | Post | Edit) -> int:
    return hash((getattr(revision, "title", ""), revision.body))

"""Reads the current state of threads from the forum, and their deletions from change records."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from cqa_insights.conf import get_config
from cqa_insights.forums import get_forum
from cqa_insights.forums.actors import find_admin_deletion
from cqa_insights.forums.cleaning import sanitize_event
from cqa_insights.history.events import Answer, Delete, Event, Post, get_post_id
from cqa_insights.models import ChangeRecord

Kind = ChangeRecord.Kind


class ForumSnapshot:
    """The adapter's events and report ids, by thread. A thread that is missing has no events."""

    def __init__(self, keys: Collection[str]) -> None:
        forum = get_forum()
        events = [sanitize_event(event) for event in forum.read(keys)]
        parents = {event.id: event.post for event in events if isinstance(event, Answer)}
        self.events: dict[str, list[Event]] = {key: [] for key in keys}
        for event in events:
            post_key = get_post_id(event)
            if (thread_key := parents.get(post_key, post_key)) in self.events:
                self.events[thread_key].append(event)
        self.reports = defaultdict(list)
        for report in forum.reports(keys):
            self.reports[report.thread].append(report.id)

    def get_posts(self, thread_key: str) -> list[Post]:
        return [event for event in self.events[thread_key] if isinstance(event, Post)]

    def compute_fingerprint(self, thread_key: str) -> str:
        """Hash the thread's events and reports, regardless of their order."""
        values = [*self.events[thread_key], *self.reports[thread_key]]
        encoded = b"".join(sorted(map(msgspec.json.encode, values)))
        return blake2b(encoded, digest_size=16).hexdigest()


class DeletionLog:
    """The text and actor of deletions, which change records keep and the forum's tables may not."""

    def __init__(self, changes: Sequence[ChangeRecord]) -> None:
        self.deletions: dict[str, dict[str, ChangeRecord]] = defaultdict(dict)
        self.changes_by_post: dict[str, ChangeRecord] = {}
        # Of a post's records, a direct deletion takes precedence, then a cascade, then the newest.
        for change in sorted(changes, key=lambda c: (c.kind == Kind.DELETED, c.kind, c.pk)):
            self.changes_by_post[change.post] = change
            if change.data:
                self.deletions[change.thread][change.post] = change

    def get_deleted_events(self, thread_key: str) -> list[Event]:
        """Return the events of the thread's hard-deleted posts, as captured before the deletion."""
        return [event for change in self.deletions[thread_key].values() for event in change.events]

    def attribute_deletion(self, post: Post, deletion: Delete) -> Delete:
        """Return the unexplained `deletion` of `post` with its actor and time, if known."""
        if change := self.changes_by_post.get(post.id):
            if change.kind != Kind.CHANGED:
                deletion = replace(deletion, at=min(deletion.at, change.at))
            if change.kind == Kind.CASCADED:
                return replace(deletion, by="system", reason="cascade")
            if change.actor and change.actor == post.author:
                return replace(deletion, by="author", reason="")
            if change.actor and change.actor in self._moderator_keys:
                return replace(deletion, by="moderator", reason="")
        if log_entry := find_admin_deletion(get_forum(), post.id, deletion.at):
            actor, logged_at = log_entry
            deletion = replace(deletion, at=min(deletion.at, logged_at), reason="")
            # Any other user who may delete the post in the admin counts as a moderator.
            return replace(deletion, by="author" if actor == post.author else "moderator")
        if get_config().count_unknown_deletions:
            return replace(deletion, by="moderator", reason="")
        return deletion

    @cached_property
    def _moderator_keys(self) -> set[str]:
        forum = get_forum()
        return {forum.author_key(user) for user in forum.moderators()}

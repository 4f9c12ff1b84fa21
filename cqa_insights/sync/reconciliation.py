"""Computes the events that bring a stored thread to the forum's state. No database access."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter

from msgspec.structs import replace

from cqa_insights.history.events import (
    NEUTRAL_REASONS,
    Accept,
    Approve,
    Bookmark,
    Close,
    Comment,
    Delete,
    Edit,
    Event,
    Post,
    Question,
    Reopen,
    Restore,
    Score,
    Vote,
    get_post_id,
    is_removal,
)
from cqa_insights.history.threads import PostState, Thread

MAX_EVENTS_PER_TYPE = 1000  # votes, comments or bookmarks of a post; further votes become a Score
# Excludes the two reasons that a forum reports when it has no information.
EXPLICIT_NEUTRAL_REASONS = NEUTRAL_REASONS - {"unknown", "cascade"}


@dataclass(frozen=True)
class ObservedState:
    """A thread's current state, from every source."""

    forum_events: Sequence[Event]  # from the adapter
    deleted_post_events: Sequence[Event] = ()  # captured before a hard deletion
    decisions: Sequence[Event] = ()  # from the review queue, with their actor and reason
    attribute_deletion: Callable[[Post, Delete], Delete] = lambda post, deletion: deletion
    edited_posts: Collection[str] = ()  # known to have new text, even if no stored event differs


def build_thread(events: Iterable[Event]) -> Thread:
    """Return a thread of `events`, stably sorted by time."""
    return Thread(tuple(sorted(events, key=attrgetter("at"))))


def reconcile_events(
    stored: Sequence[Event], observed: ObservedState, now: datetime
) -> list[Event]:
    """Return the `stored` events, followed by those that lead to the `observed` state.

    A stored event is dropped only when a moderator's decision is undone or explains a removal.
    An undated event is dated `now`, so that current totals do not leak into past features.
    """
    now = max([now, *(event.at for event in stored)])
    existing = {event.id for event in observed.forum_events if isinstance(event, Post)}
    captured = (e for e in observed.deleted_post_events if get_post_id(e) not in existing)
    observed_by_post = _group_by_post([*observed.forum_events, *captured])
    events = [*stored, *_find_new_events(_group_by_post(stored), observed_by_post, now)]
    if not events:
        return []
    thread, history = build_thread(events), _group_by_post(events)
    decisions, question_key = _group_by_post(observed.decisions), thread.question.id

    retracted: list[Event] = []
    for key, state in thread.states.items():
        target = _compute_state(observed_by_post.get(key, ()))
        target = target or PostState(state.post, state.score, closed=state.closed)
        if key not in existing and not target.deleted:
            is_cascade = key != question_key and question_key not in existing
            reason = "cascade" if is_cascade else "unknown"
            target.deleted = Delete(at=now, post=key, by="system", reason=reason)
        is_new = not state.deleted or (key in existing and _is_unexplained(state.deleted))
        if target.deleted and target.deleted.reason == "unknown" and is_new:
            target.deleted = observed.attribute_deletion(state.post, target.deleted)
        reconciler = _PostReconciler(state, history[key], decisions.get(key, []), now)
        events += reconciler.diff_state(target, is_edited=key in observed.edited_posts)
        retracted += reconciler.retracted
    events += _diff_acceptance(thread, _filter_by_type(Accept, observed.forum_events), now)
    return [event for event in events if event not in retracted] if retracted else events


def _is_unexplained(event: Close | Delete) -> bool:
    """Return whether `event` is a hold or a deletion with no known actor."""
    return isinstance(event, Delete) and (event.by, event.reason) == ("system", "unknown")


def _group_by_post(events: Iterable[Event]) -> dict[str, list[Event]]:
    grouped = defaultdict(list)
    for event in events:
        grouped[get_post_id(event)].append(event)
    return dict(grouped)


def _filter_by_type[E: Event](event_type: type[E], events: Iterable[Event]) -> list[E]:
    return [event for event in events if isinstance(event, event_type)]


def _find_post(events: Iterable[Event]) -> Post | None:
    return next((event for event in events if isinstance(event, Post)), None)


def _compute_state(events: Sequence[Event]) -> PostState | None:
    """Return the state after one post's `events`, even if some are dated before the post."""
    if not (post := _find_post(events)):
        return None
    updates = build_thread(event for event in events if not isinstance(event, Post | Accept))
    return Thread((post, *updates.events)).states[post.id]


def _find_new_events(
    stored: dict[str, list[Event]], observed: dict[str, list[Event]], now: datetime
) -> Iterator[Event]:
    """Yield the `observed` posts, votes, comments and bookmarks that are not in `stored`."""
    posts = [post for events in (observed | stored).values() if (post := _find_post(events))]
    question = next((post for post in posts if isinstance(post, Question)), None)
    if question is None:
        return
    for post in sorted(posts, key=lambda post: (post is not question, post.at, post.id)):
        posted_at = _clamp(post.at, question.at, now)
        if post.id not in stored:
            yield replace(post, at=posted_at)
        for event_type in (Vote, Comment, Bookmark):
            is_vote = event_type is Vote
            old = _filter_by_type(event_type, stored.get(post.id, ()))
            current = _filter_by_type(event_type, observed.get(post.id, ()))
            # A vote with no usable date goes into a Score. The other types are matched by count.
            current = [event for event in current if not is_vote or event.at <= now]
            limit = MAX_EVENTS_PER_TYPE if is_vote else min(len(current), MAX_EVENTS_PER_TYPE)
            if current and (capacity := limit - len(old)) > 0:
                dated = (replace(event, at=_clamp(event.at, posted_at, now)) for event in current)
                new = build_thread((Counter(dated) - Counter(old)).elements()).events
                yield from new[:capacity] if is_vote else new[-capacity:]


@dataclass
class _PostReconciler:
    """Computes the changes to one post. Stored events that no longer apply go in `retracted`."""

    state: PostState
    history: list[Event]
    decisions: list[Event]
    now: datetime
    retracted: list[Event] = field(default_factory=list)

    def diff_state(self, target: PostState, is_edited: bool) -> Iterator[Event]:
        """Yield the events that turn `self.state` into `target`."""
        state, post = self.state, self.state.post
        if (edit := self._build_edit(target.post)) != self._build_edit(post) or is_edited:
            yield edit
        if target.score != state.score:
            yield Score(at=self.now, post=post.id, value=target.score)
        yield from self._diff_removal(state.closed, target.closed, Reopen)
        yield from self._diff_removal(state.deleted, target.deleted, Restore)
        stored = _filter_by_type(Approve, self.history)
        approvals = _filter_by_type(Approve, self.decisions)
        expected = [replace(approval, at=max(approval.at, post.at)) for approval in approvals]
        self.retracted += [approval for approval in stored if approval not in expected]
        yield from (approval for approval in expected if approval not in stored)

    def _build_edit(self, post: Post) -> Edit:
        edit = Edit(at=self.now, post=post.id, body=post.body, format=post.format)
        if isinstance(post, Question):
            return replace(edit, title=post.title, topics=post.topics)
        return edit

    def _diff_removal(
        self,
        stored: Close | Delete | None,
        observed: Close | Delete | None,
        undo_type: type[Reopen | Restore],
    ) -> Iterator[Event]:
        if not observed:
            if stored:
                yield undo_type(at=self.now, post=stored.post)
            return
        undo_times = (event.at for event in _filter_by_type(undo_type, self.history))
        since = max([self.state.post.at, *undo_times])
        decisions = [e for e in _filter_by_type(type(observed), self.decisions) if e.at >= since]
        if stored and not decisions and _is_unexplained(stored) and is_removal(observed):
            since, stored = max(since, stored.at), None  # a moderator deleted a post on hold
        removal = decisions[-1] if decisions else stored or observed
        # The forum interprets a reason code that a moderator chose from its list.
        if decisions and removal.reason and observed.reason in EXPLICIT_NEUTRAL_REASONS:
            removal = replace(removal, reason=observed.reason)
        if not stored:
            yield replace(removal, at=_clamp(removal.at, since, self.now))
        elif (replacement := replace(removal, at=stored.at)) != stored:
            self.retracted.append(stored)
            yield replacement


def _diff_acceptance(thread: Thread, observed: list[Accept], now: datetime) -> Iterator[Accept]:
    """Yield the newest of `observed`, unless `thread` already has that accepted answer."""
    unaccepted = Accept(at=now, post=thread.question.id)
    stored = _filter_by_type(Accept, thread.events)
    candidates = (event for event in observed if event.post in thread.states)
    accept = max(candidates, key=attrgetter("at"), default=unaccepted)
    if accept.post != (stored[-1] if stored else unaccepted).post:
        since = max([thread.states[accept.post].post.at, *(event.at for event in stored)])
        yield replace(accept, at=_clamp(accept.at, since, now))


def _clamp(at: datetime, earliest: datetime, latest: datetime) -> datetime:
    return min(max(at, earliest), latest)

"""Groups events into threads, and replays them to get each post's state."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from operator import attrgetter

from msgspec.structs import replace

from cqa_insights.history import events
from cqa_insights.history.events import Answer, Close, Delete, Event, Post, Question, is_removal


@dataclass(slots=True)
class PostState:
    post: Post  # with its newest text
    score: int = 0
    comment_count: int = 0
    bookmark_count: int = 0
    accepted: bool = False
    approved: bool = False  # applies to the current text: an edit resets it
    closed: Close | None = None
    deleted: Delete | None = None

    @property
    def removal(self) -> Close | Delete | None:
        """The closure or deletion that marks the post as bad, if any."""
        return next((e for e in (self.closed, self.deleted) if e and is_removal(e)), None)


@dataclass(frozen=True)
class Thread:
    """A question, followed by all the other events of its thread in time order."""

    events: tuple[Event, ...]

    @property
    def question(self) -> Question:
        """The question as first posted."""
        assert isinstance(self.events[0], Question)
        return self.events[0]

    @property
    def answers(self) -> list[Answer]:
        """Every answer as first posted, including deleted ones."""
        return [event for event in self.events if isinstance(event, Answer)]

    @cached_property
    def states(self) -> dict[str, PostState]:
        """Each post's state after the last event, by id, oldest first."""
        states: dict[str, PostState] = {}
        for event in self.events:
            apply_event(states, event)
        return states

    def as_of(self, at: datetime) -> "Thread":
        """Return the thread without the events after `at`. It always keeps its question."""
        count = bisect_right(self.events, at, lo=1, key=attrgetter("at"))
        return self if count == len(self.events) else Thread(self.events[:count])


def apply_event(states: dict[str, PostState], event: Event) -> None:
    """Update `states`, a thread's post states by id, with `event`."""
    if isinstance(event, Post):
        states[event.id] = PostState(event)
        return
    state = states[event.post]
    match event:
        case events.Vote():
            state.score += event.value
        case events.Score():
            state.score = event.value
        case events.Comment():
            state.comment_count += 1
        case events.Bookmark():
            state.bookmark_count += 1
        case events.Accept():
            for other in states.values():
                other.accepted = other is state and isinstance(state.post, Answer)
        case events.Edit():
            state.approved = False
            state.post = replace(state.post, body=event.body, format=event.format)
            if isinstance(state.post, Question):
                state.post = replace(state.post, title=event.title, topics=event.topics)
        case events.Close():
            state.closed = event
        case events.Reopen():
            state.closed = None
        case events.Delete():
            state.deleted = event
        case events.Restore():
            state.deleted = None
        case events.Approve():
            state.approved = True


def group_threads(events: Iterable[Event]) -> list[Thread]:
    """Group `events`, in any order, into threads, oldest question first.

    An event dated before its post gets the post's time. An event whose post is absent is
    dropped, as dumps keep the votes of posts that they omit.
    """
    all_events = list(events)
    questions = {e.id: e for e in all_events if isinstance(e, Question)}
    threads: dict[str, list[Event]] = {key: [question] for key, question in questions.items()}
    post_times = {key: question.at for key, question in questions.items()}
    thread_ids = {key: key for key in questions}

    answers = [e for e in all_events if isinstance(e, Answer) and e.post in questions]
    for event in [*answers, *(e for e in all_events if not isinstance(e, Post))]:
        if event.post in thread_ids:
            earliest = post_times[event.post]
            clamped = event if event.at >= earliest else replace(event, at=earliest)
            threads[thread_ids[event.post]].append(clamped)
            if isinstance(event, Answer):
                post_times[event.id], thread_ids[event.id] = clamped.at, event.post

    # The sort is stable, so a post precedes its other events at the same time.
    unordered = (Thread(tuple(sorted(group, key=attrgetter("at")))) for group in threads.values())
    return sorted(unordered, key=lambda thread: (thread.question.at, thread.question.id))

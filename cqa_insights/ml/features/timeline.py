"""The counters of a thread's posts, such as score and comment count, at any time."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from cqa_insights.history.events import Comment, Post, get_post_id
from cqa_insights.history.threads import PostState, Thread, apply_event
from cqa_insights.ml.arrays import Array


class PostCounter(IntEnum):
    """The index of a counter on the last axis of the arrays that `Timeline` returns."""

    SCORE = 0
    COMMENTS = 1
    BOOKMARKS = 2
    ACCEPTED = 3
    CLOSED = 4
    DELETED = 5
    ASKER_COMMENTS = 6


@dataclass(frozen=True)
class Timeline:
    """Every change to a counter, as parallel arrays in time order."""

    times: Array
    post_indices: Array
    counters: Array
    deltas: Array

    @classmethod
    def from_thread(cls, thread: Thread) -> "Timeline":
        states: dict[str, PostState] = {}
        indices: dict[str, int] = {}
        previous: dict[str, tuple[int, ...]] = {}
        rows = []
        accepted_key, asker = thread.question.id, thread.question.author
        for event in thread.events:
            apply_event(states, event)
            key = get_post_id(event)
            if isinstance(event, Post):
                indices[key], previous[key] = len(indices), _read_counters(states[key])
                continue
            at = event.at.timestamp()
            for changed in dict.fromkeys((key, accepted_key)):  # an accept unsets the previous one
                if (current := _read_counters(states[changed])) != previous[changed]:
                    pairs = enumerate(zip(current, previous[changed], strict=True))
                    rows += [(at, indices[changed], i, a - b) for i, (a, b) in pairs if a != b]
                    previous[changed] = current
            if states[key].accepted:
                accepted_key = key
            if isinstance(event, Comment) and asker and event.author == asker:
                rows.append((at, indices[key], PostCounter.ASKER_COMMENTS, 1))
        times, posts, counters, deltas = np.array(rows, np.float64).reshape(-1, 4).T
        return cls(times, posts.astype(np.int32), counters.astype(np.int32), deltas)

    def get_post_counters(self, at: float, post_count: int) -> Array:
        """Return the counters at time `at`, shaped [post, counter]."""
        end = self.times.searchsorted(at, "right")
        cells = self.post_indices[:end] * len(PostCounter) + self.counters[:end]
        sums = np.bincount(cells, self.deltas[:end], post_count * len(PostCounter))
        return sums.reshape(post_count, len(PostCounter))

    def get_totals(self, times: Array) -> Array:
        """Return the question's counters and the sum of its answers', shaped [time, 2, counter]."""
        deltas = np.zeros((len(self.times) + 1, 2, len(PostCounter)))
        rows, is_answer = np.arange(len(self.times)) + 1, np.minimum(self.post_indices, 1)
        deltas[rows, is_answer, self.counters] = self.deltas
        return deltas.cumsum(0)[self.times.searchsorted(times, "right")]


def _read_counters(state: PostState) -> tuple[int, ...]:
    """Return the counters that `state` has, in the order of `PostCounter`."""
    flags = state.accepted, bool(state.closed), bool(state.deleted)
    return state.score, state.comment_count, state.bookmark_count, *flags

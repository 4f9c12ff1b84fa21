"""The queue's input: each post of the scored threads, with its risk and its open reports."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec

from cqa_insights.forums.base import Report
from cqa_insights.history.events import Edit, Post, Restore, get_post_id
from cqa_insights.history.text import compute_text_key, get_display_spans
from cqa_insights.history.threads import PostState, Thread
from cqa_insights.ml.predictions import Prediction, Reason, Risk
from cqa_insights.models import LedgerPost, ReviewItem
from cqa_insights.review import holds, items, reports

# Computes the reasons for the risk of the post with a key, in a thread.
Explainer = Callable[[Thread, str], tuple[Reason, ...]]
# A thread, its prediction, and by post key the spam that an edit added.
ScoredThread = tuple[Thread, Prediction, Mapping[str, Reason]]


@dataclass(frozen=True)
class ScoredPost:
    key: str
    thread: Thread
    risk: Risk
    text_changed_at: datetime
    reports: list[Report]
    version: int | None  # of the model
    explain: Explainer
    author: str
    is_erased: bool  # if so, its text was read from the forum and must not be stored
    added_spam: Reason | None

    @property
    def state(self) -> PostState:
        return self.thread.states[self.key]

    @property
    def thread_key(self) -> str:
        return self.thread.question.id

    @property
    def topics(self) -> list[str]:
        return items.get_topics(self.thread.states[self.thread_key])

    @property
    def revision(self) -> str:
        return compute_text_key(self.state.post)

    @property
    def is_deleted(self) -> bool:
        """Whether the post or its question is deleted. A hold does not cascade to answers."""
        deletion = self.thread.states[self.thread_key].deleted
        is_cascaded = deletion and deletion != holds.create_hold_event(deletion.post, deletion.at)
        return bool(self.state.deleted or is_cascaded)

    @property
    def is_closed_as_bad(self) -> bool:
        """Whether the post's closure is a removal, and is later than its current text."""
        closure = self.state.closed
        if not closure or closure != self.state.removal:
            return False
        return self.text_changed_at <= self.state.post.at or closure.at > self.text_changed_at

    def is_restored_since(self, since: datetime | None) -> bool:
        """Return whether the post or its question was undeleted at or after `since`."""
        return since is not None and any(
            event.post in (self.key, self.thread_key) and event.at >= since
            for event in self.thread.events
            if isinstance(event, Restore)
        )

    def copy_to(self, item: ReviewItem, *, with_reasons: bool) -> None:
        """Set the text, topics and risk of `item`. Computing the reasons is slow."""
        items.set_text(item, self.state.post)
        item.topics, item.scored_revision, item.version = self.topics, item.revision, self.version
        item.risk, item.newcomer = self.risk.value, self.risk.newcomer
        item.reasons = msgspec.to_builtins(self._compute_reasons()) if with_reasons else []

    def _compute_reasons(self) -> list[Reason]:
        """Return the highest-weighted reason of each code, with spans in the displayed text."""
        reasons = [*self.explain(self.thread, self.key), *filter(None, [self.added_spam])]
        by_code: dict[str, Reason] = {}
        for reason in sorted(reasons, key=lambda reason: -reason.weight):
            spans = get_display_spans(self.state.post, reason.spans)
            by_code.setdefault(reason.code, Reason(reason.code, reason.weight, spans))
        return list(by_code.values())


def get_scored_posts(
    scored_threads: Sequence[ScoredThread], version: int | None, explain: Explainer
) -> Iterator[ScoredPost]:
    """Yield each post of `scored_threads` that has a risk."""
    thread_keys = [thread.question.id for thread, *_ in scored_threads]
    open_reports = reports.get_open_reports(thread_keys)
    rows = LedgerPost.objects.filter(thread__in=thread_keys).values_list("key", "author", "erased")
    authors = {key: (author, is_erased) for key, author, is_erased in rows}
    for thread, prediction, additions in scored_threads:
        change_times = get_text_change_times(thread)
        risks = {thread.question.id: prediction.risk} | {a.id: a.risk for a in prediction.answers}
        for key, risk in risks.items():
            author, is_erased = authors[key]
            yield ScoredPost(
                key=key,
                thread=thread,
                risk=risk,
                text_changed_at=change_times[key],
                reports=open_reports[key],
                version=version,
                explain=explain,
                author=author,
                is_erased=is_erased,
                added_spam=additions.get(key),
            )


def get_text_change_times(thread: Thread) -> dict[str, datetime]:
    """Return when each post's text last changed. A change of topic or of format does not count."""
    revisions: dict[str, Post | Edit] = {}
    times = {}
    for event in thread.events:
        if isinstance(event, Post | Edit):
            key = get_post_id(event)
            if key not in revisions or _has_new_text(revisions[key], event):
                times[key] = event.at
            revisions[key] = event
    return times


def _has_new_text(before: Post | Edit, after: Post | Edit) -> bool:
    """Compare two revisions. An identical one records an edit of a moved or erased post."""
    old, new = (
        (getattr(event, "title", ""), event.body, getattr(event, "topics", ()), event.format)
        for event in (before, after)
    )
    return old[:2] != new[:2] or old == new

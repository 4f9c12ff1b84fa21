"""Build training examples: each thread's features with its observed outcomes."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from cqa_insights.history.events import Approve, Post, Question, Score, Vote, get_post_id
from cqa_insights.history.facts import DAY, MAX_POST_AGE
from cqa_insights.history.labels import Label, get_label
from cqa_insights.history.text import get_plain_text
from cqa_insights.history.threads import Thread
from cqa_insights.ml.arrays import Array
from cqa_insights.ml.features.threads import ThreadFeatures, extract_features
from cqa_insights.ml.sources import FeatureSources

COHORT_SIZE = 2000  # popularity is relative to about this many consecutive questions
POPULAR_QUANTILE = 0.8
VALIDATION_FRACTION = 0.2


@dataclass(frozen=True)
class Example:
    """One thread with its targets. A target that is not yet known is NaN."""

    features: ThreadFeatures  # with each post's first revision
    observed_until: float  # the end of the history, in POSIX seconds
    recency: float  # from 0 for a forum's oldest thread to 1 for its newest
    labeled_features: ThreadFeatures  # with the revision that was removed or approved
    removed: float
    engagement: int
    popular: float
    engagement_percentile: float  # within its cohort, from 0 to 1
    final_scores: Array  # of its answers
    answer_labels: list[tuple[Post, bool]]  # each labeled answer, and whether it was removed
    forum: str = ""  # set where several forums are pooled

    @property
    def first_day_answer_count(self) -> int:
        asked_at = self.features.times[:1]
        count_posts = self.features.count_posts
        return int((count_posts(asked_at + DAY) - count_posts(asked_at))[0])


@dataclass(frozen=True)
class ExampleSet:
    examples: list[Example]
    label_delay: float  # the age in seconds at which a post gets its removal label


def build_training_examples(
    threads: Iterable[Thread],
    until: datetime,
    sources: FeatureSources,
    pending: Container[str] = (),
) -> ExampleSet:
    """Build the examples as of `until`. Posts whose ids are in `pending` get no removal label."""
    threads = sorted(
        (thread.as_of(until) for thread in threads if thread.question.at <= until),
        key=lambda thread: (thread.question.at, thread.question.id),
    )
    if not threads:
        return ExampleSet([], DAY)
    end = until.timestamp()
    ages = end - np.array([thread.question.at.timestamp() for thread in threads])
    label_delay = _estimate_outcome_delay(_iter_removal_delays(threads), ages[0] / 10)
    score_delay = _estimate_outcome_delay(_iter_vote_delays(threads), ages[0] / 4)
    retention_cutoff = _get_retention_cutoff(threads)
    engagements = [compute_engagement(thread) for thread in threads]
    popular, percentiles = _compute_popularity(np.array(engagements), ages >= score_delay)

    all_features = extract_features(threads, sources, newest_text=False)
    edited = {i: t for i, thread in enumerate(threads) if (t := _get_labeled_snapshot(thread))}
    labeled = dict(zip(edited, extract_features(list(edited.values()), sources), strict=True))
    examples = []
    for i, (thread, features) in enumerate(zip(threads, all_features, strict=True)):
        question, *answers = thread.states.values()
        is_pruned = np.array([_is_pruned(thread, post) for post in features.posts])
        if is_pruned[0]:
            continue
        question_label, *answer_labels = (
            _get_removal_target(thread, key)
            if retention_cutoff < at <= end - label_delay and key not in pending
            else None
            for key, at in zip(thread.states, features.times, strict=True)
        )
        scores = np.array([np.nan if s.deleted and not s.removal else s.score for s in answers])
        is_final = ~is_pruned[1:] & (end - features.times[1:] >= score_delay)
        examples.append(
            Example(
                features=features,
                observed_until=end,
                recency=(i + 0.5) / len(threads),
                labeled_features=labeled.get(i, features),
                removed=np.nan if question_label is None else float(question_label),
                engagement=engagements[i],
                popular=np.nan if question.deleted else popular[i],
                engagement_percentile=percentiles[i],
                final_scores=np.where(is_final, scores, np.nan),
                answer_labels=[
                    (state.post, label)
                    for state, label in zip(answers, answer_labels, strict=True)
                    if label is not None
                ],
            )
        )
    return ExampleSet(examples, label_delay)


def get_validation_mask(examples: Sequence[Example]) -> Array:
    """Return a mask of the newest `VALIDATION_FRACTION` of `examples`, which are oldest first."""
    return np.arange(len(examples)) >= (1 - VALIDATION_FRACTION) * len(examples) - 0.5


def get_sample_weights(examples: Sequence[Example]) -> Array:
    """Return weights that rise with recency, from 0.5 to 1.5."""
    return np.array([0.5 + example.recency for example in examples])


def compute_engagement(thread: Thread) -> int:
    """Return the question's score plus bookmarks at `MAX_POST_AGE`.

    If its votes are undated and the first score total is later, use that total as the score.
    """
    question, cutoff = thread.question, thread.question.at + timedelta(seconds=MAX_POST_AGE)
    events = tuple(event for event in thread.events if get_post_id(event) == question.id)
    state = Thread(events).as_of(cutoff).states[question.id]
    first = next((event for event in events if isinstance(event, Vote | Score)), None)
    score = first.value if isinstance(first, Score) and first.at > cutoff else state.score
    return score + state.bookmark_count


def _compute_popularity(engagements: Array, is_final: Array) -> tuple[Array, Array]:
    """Return each question's popularity label and mid-rank percentile within its cohort."""
    labels, percentiles = np.full((2, len(engagements)), np.nan)
    for cohort in np.array_split(np.flatnonzero(is_final), is_final.sum() // COHORT_SIZE + 1):
        values = engagements[cohort]
        if len(cohort) and np.ptp(values):
            labels[cohort] = values > np.quantile(values, POPULAR_QUANTILE)
            ordered = np.sort(values)
            left, right = ordered.searchsorted(values), ordered.searchsorted(values, "right")
            percentiles[cohort] = (left + right) / (2 * len(cohort))
    return labels, percentiles


def _get_removal_target(thread: Thread, key: str) -> bool | None:
    """Return whether post `key` was removed, or None if its label is unknown or it has no text."""
    label = get_label(thread, key)
    if label == Label.UNKNOWN or not get_plain_text(thread.states[key].post).full:
        return None
    return label == Label.REMOVED


def _is_pruned(thread: Thread, first_revision: Post) -> bool:
    """Return whether retention has blanked `first_revision` of a post in `thread`.

    Such a post is not trained on: a later revision may have been written because of the outcome.
    """
    if first_revision.body or getattr(first_revision, "title", ""):
        return False
    state = thread.states[first_revision.id]
    is_deleted = state.deleted or thread.states[thread.question.id].deleted
    return bool(is_deleted or get_plain_text(state.post).full)


def _get_retention_cutoff(threads: list[Thread]) -> float:
    """Return the time of the newest removed question whose text has been pruned.

    Kept posts that old must also be unlabeled, or the removal rate would be underestimated. An
    erased post has no text either, but it also has no author.
    """
    removed = (s.post for t in threads for s in t.states.values() if s.deleted and s.removal)
    pruned_times = [
        post.at.timestamp()
        for post in removed
        if isinstance(post, Question) and post.author and not (post.title or post.body)
    ]
    return max(pruned_times, default=-np.inf)


def _get_labeled_snapshot(thread: Thread) -> Thread | None:
    """Return `thread` as of its question's removal or last approval, or None if it is unedited."""
    question = thread.question
    state = thread.states[question.id]
    if state.post is question:
        return None
    approvals = [e for e in thread.events if isinstance(e, Approve) and e.post == question.id]
    decision = state.removal or (approvals[-1] if approvals else None)
    return thread.as_of(decision.at) if decision else None


def _estimate_outcome_delay(delays: Iterable[float], limit: float) -> float:
    """Return the 80% quantile of `delays`, capped at `limit` and at `MAX_POST_AGE`."""
    observed: list[float] = list(delays) or [DAY]
    quantile = float(np.quantile(observed, 0.8))
    return float(min(quantile, MAX_POST_AGE, limit))


def _iter_removal_delays(threads: list[Thread]) -> Iterator[float]:
    for thread in threads:
        if removal := thread.states[thread.question.id].removal:
            yield (removal.at - thread.question.at).total_seconds()


def _iter_vote_delays(threads: list[Thread]) -> Iterator[float]:
    for thread in threads:
        for event in thread.events:
            if isinstance(event, Vote | Score):
                delay = (event.at - thread.states[event.post].post.at).total_seconds()
                if delay <= MAX_POST_AGE or isinstance(event, Score):
                    yield delay

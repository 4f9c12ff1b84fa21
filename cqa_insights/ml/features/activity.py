"""Features that change as a thread grows: of the thread, of each post, and of each answer."""

from collections.abc import Sequence

import numpy as np

from cqa_insights.history.events import Answer
from cqa_insights.ml.arrays import HOUR, Array, log_hours, signed_log, stack_columns
from cqa_insights.ml.features import threads
from cqa_insights.ml.features.names import add_prefix, get_indices
from cqa_insights.ml.features.records import AUTHOR_FEATURES
from cqa_insights.ml.features.style import STYLE_FEATURES
from cqa_insights.ml.features.threads import ThreadFeatures
from cqa_insights.ml.features.timeline import PostCounter

DECAY_HOURS = (0.1, 0.4, 1.5, 6, 24)  # the time constants of the exponentially weighted rates
MAX_RATE_EVENTS = 200  # a rate is estimated from this many of the newest events
POST_LAGS = (2, 3, 6, 16)  # a post's rank from the newest

_ANSWERER_FEATURES = (
    *("answer_count", "answer_score", "accept_rate"),
    *("answer_delay", "subsequent_answers", "score_margin"),
)
_ANSWERER_COLUMNS = get_indices(AUTHOR_FEATURES, _ANSWERER_FEATURES)
_POST_FEATURES = ("body_length", *add_prefix("author", _ANSWERER_FEATURES))
_COUNTERS = tuple(counter.name.lower() for counter in PostCounter)
_RATE_FEATURES = (
    *(f"rate_{hours}h" for hours in DECAY_HOURS),
    *(f"rate_change_{hours}h" for hours in DECAY_HOURS[1:]),
    "idle_time",
)

ACTIVITY_FEATURES = (
    *("age", "idle_time", "post_count", "post_rate", "first_answer_delay"),
    *(f"post_age_lag_{lag}" for lag in POST_LAGS),
    *add_prefix("answer", _RATE_FEATURES),
    *add_prefix("comment", _RATE_FEATURES),
    *add_prefix("question", _COUNTERS),
    *add_prefix("answer_total", _COUNTERS),
    *add_prefix("answer_mean", (*_POST_FEATURES, "is_by_asker")),
    *add_prefix("last_answer", (*_POST_FEATURES, "is_by_asker")),
    *threads.CYCLIC_TIME_FEATURES,
)
MARK_FEATURES = (
    *("gap", "delay", "position", "comment_count", "new_comment_count", "followers"),
    *_POST_FEATURES,
    *threads.CYCLIC_TIME_FEATURES,
)
# These depend on how many readers have seen an answer, rather than on its content or author.
EXPOSURE_FEATURES = (
    *("position", "relative_position", "delay", "age", "gap", "score", "relative_score"),
    *("comment_count", "asker_comment_count", "is_accepted", "influence"),
)
ANSWER_FEATURES = (
    *EXPOSURE_FEATURES,
    *("is_by_asker", "followers", "question_similarity", "answer_similarity"),
    *STYLE_FEATURES,
    *add_prefix("author", AUTHOR_FEATURES),
)


def build_activity_features(thread: ThreadFeatures, times: Array) -> Array:
    """Return a row of `ACTIVITY_FEATURES` for each of `times`. These are Liu's social factors."""
    post_times, post_count, timeline = thread.times, thread.count_posts(times), thread.timeline
    age: Array = times - post_times[0]
    first_delay: Array = post_times[np.minimum(post_count - 1, 1)] - post_times[0]
    lagged_indices: Array = post_count[:, None] - np.array(POST_LAGS)
    is_answer: Array = np.arange(len(post_times)) > 0
    answers = stack_columns(_build_post_features(thread), _is_by_asker(thread)) * is_answer[:, None]
    answer_count: Array = np.maximum(post_count - 1, 1)
    return stack_columns(
        log_hours(age),
        log_hours(times - post_times[post_count - 1]),
        np.log(post_count),
        np.log(post_count) - log_hours(age + 600),
        log_hours(np.where(post_count > 1, first_delay, age)),
        log_hours(times[:, None] - post_times[np.maximum(lagged_indices, 0)]),
        _build_rate_features(post_times[1:], times, age),
        _build_rate_features(timeline.times[timeline.counters == PostCounter.COMMENTS], times, age),
        signed_log(timeline.get_totals(times).reshape(len(times), -1)),
        answers.cumsum(0)[post_count - 1] / answer_count[:, None],
        answers[post_count - 1],
        threads.encode_cyclic_time(times),
    )


def stack_activity(batch: Sequence[ThreadFeatures], questions: Array, times: list[Array]) -> Array:
    """Return a thread's row of `questions` and its `ACTIVITY_FEATURES` for each of its `times`."""
    activity = [build_activity_features(t, at) for t, at in zip(batch, times, strict=True)]
    return stack_columns(questions.repeat([len(at) for at in times], 0), np.concatenate(activity))


def build_mark_features(thread: ThreadFeatures) -> Array:
    """Return a row of `MARK_FEATURES` per post, as of its creation: the point process's marks."""
    times = thread.times
    comment_count = thread.timeline.get_totals(times)[..., PostCounter.COMMENTS].sum(1)
    return stack_columns(
        log_hours(np.diff(times, prepend=times[0])),
        log_hours(times - times[0]),
        np.log1p(np.arange(len(times))),
        np.log1p(comment_count),
        np.log1p(np.diff(comment_count, prepend=0)),
        _get_log_followers(thread),
        _build_post_features(thread),
        threads.encode_cyclic_time(times),
    )


def build_answer_features(thread: ThreadFeatures, at: float, influence: Array) -> Array:
    """Return a row of `ANSWER_FEATURES` per answer at `at`. `influence` has a value per post."""
    post_count = len(influence)
    times, answers = thread.times[:post_count], slice(1, post_count)
    counters = thread.timeline.get_post_counters(at, post_count)[answers]
    embeddings = thread.token_embeddings[:post_count].astype(np.float32)
    mean_of_others = (embeddings[answers].sum(0) - embeddings[answers]) / max(post_count - 2, 1)
    score, position = counters[:, PostCounter.SCORE], np.arange(1, post_count)
    return stack_columns(
        np.log(position),
        position / post_count,
        log_hours(times[answers] - times[0]),
        log_hours(at - times[answers]),
        log_hours(np.diff(times)),
        signed_log(score),
        score / (np.abs(score).max() + 1),
        np.log1p(counters[:, PostCounter.COMMENTS]),
        np.log1p(counters[:, PostCounter.ASKER_COMMENTS]),
        counters[:, PostCounter.ACCEPTED],
        np.log1p(influence[answers] * post_count),
        _is_by_asker(thread)[answers],
        _get_log_followers(thread)[answers],
        embeddings[answers] @ embeddings[0],
        (embeddings[answers] * mean_of_others).sum(1),
        thread.styles[answers],
        thread.authors[answers],
    )


def _build_rate_features(event_times: Array, times: Array, age: Array) -> Array:
    """Return a row of `_RATE_FEATURES` for each of `times`, at which the thread has `age`."""
    lags: Array = np.arange(min(len(event_times), MAX_RATE_EVENTS) + 1)
    indices: Array = event_times.searchsorted(times, "right")[:, None] - lags
    padded_times: Array = np.append(-np.inf, event_times)
    event_ages: Array = times[:, None] - padded_times[np.maximum(indices, 0)]
    decay_seconds: Array = np.array(DECAY_HOURS) * HOUR
    event_weights: Array = np.exp(-event_ages[..., None] / decay_seconds)
    exponents: Array = -(age[:, None] + 120) / decay_seconds
    exposure_hours: Array = -np.expm1(exponents) * decay_seconds / HOUR
    rates: Array = (event_weights.sum(1) + 0.3) / exposure_hours
    log_rates: Array = np.log(rates)
    idle_seconds: Array = np.minimum(event_ages[:, 0], age)
    return stack_columns(log_rates, np.diff(log_rates), log_hours(idle_seconds))


def _build_post_features(thread: ThreadFeatures) -> Array:
    """Return a row of `_POST_FEATURES` per post."""
    body_length = thread.styles[:, STYLE_FEATURES.index("body_length")]
    return stack_columns(body_length, thread.authors[:, _ANSWERER_COLUMNS])


def _is_by_asker(thread: ThreadFeatures) -> Array:
    asker = thread.question.author
    return np.array([bool(asker) and post.author == asker for post in thread.posts])


def _get_log_followers(thread: ThreadFeatures) -> Array:
    counts = [(post.followers or 0) if isinstance(post, Answer) else 0 for post in thread.posts]
    return signed_log(np.array(counts, np.float64))

"""Compute the risk threshold for flagging from the strategy in the `ReviewPolicy`."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate
from math import inf, nextafter
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from cqa_insights.forums import get_forum
from cqa_insights.history.labels import Label
from cqa_insights.models import FirstScore, ReviewPolicy, ThreadTopic, versions
from cqa_insights.models.base import now
from cqa_insights.review.labels import annotate_labels

WINDOW = timedelta(days=30)
MAX_POSTS = 20_000
MIN_THRESHOLD, MAX_THRESHOLD = 0.02, 0.9  # of the workload and precision strategies
MIN_REMOVALS = 10  # that the precision strategy needs

# The automatic strategy limits its flags on kept posts below `MAX_AUTOMATIC_THRESHOLD` to a
# fraction of all posts or a number per day, whichever is larger.
MAX_FLAG_RATE, MAX_FLAGS_PER_DAY, MAX_AUTOMATIC_THRESHOLD = 0.1, 2, 0.5

# A flood is a window with at least this many risky posts, and this multiple of the mean rate.
FLOOD_MIN_POSTS, FLOOD_FACTOR = 20, 5
FLOOD_WINDOWS = (timedelta(minutes=10), timedelta(hours=1), timedelta(days=1))


class PostScore(NamedTuple):
    risk: float
    removed: bool
    is_labeled: bool = True  # False while its outcome is unknown


class ThresholdPreview(NamedTuple):
    threshold: float
    flagged: int
    per_day: float
    caught: int
    precision: float


@dataclass(frozen=True)
class ScoreWindow:
    """The first scores in `WINDOW`, by descending risk, without exempt ones or floods."""

    posts: list[PostScore]
    days: float

    @property
    def removed(self) -> int:
        return sum(post.removed for post in self.posts)

    def preview_threshold(self, threshold: float) -> ThresholdPreview:
        """Return the workload and the precision that `threshold` would have had."""
        flagged = [post for post in self.posts if post.risk >= threshold]
        count, true_positives = len(flagged), sum(post.removed for post in flagged)
        precision = true_positives / max(sum(post.is_labeled for post in flagged), 1)
        return ThresholdPreview(threshold, count, count / self.days, true_positives, precision)

    def find_threshold_for_count(self, count: float) -> float:
        """Return the lowest threshold that flags no more than `count` posts."""
        return nextafter(self.posts[int(count)].risk, inf) if count < len(self.posts) else 0

    def find_threshold_for_precision(self, precision: float) -> float:
        """Return the lowest threshold that reaches `precision` on the labeled posts, or else 1."""
        posts = [post for post in self.posts if post.is_labeled]
        true_positives = accumulate(post.removed for post in posts)
        # Later entries replace earlier ones, so posts of equal risk are counted together.
        precisions = {posts[i].risk: count / (i + 1) for i, count in enumerate(true_positives)}
        return min((risk for risk, value in precisions.items() if value >= precision), default=1)


def load_score_window(policy: ReviewPolicy) -> ScoreWindow:
    on_exempt_topic = ThreadTopic.objects.filter(
        thread=OuterRef("post__thread"), name__in=policy.exempt_topics
    )
    scores = FirstScore.objects.filter(posted_at__range=(now() - WINDOW, now()))
    newest = annotate_labels(scores.filter(~Exists(on_exempt_topic))).order_by("-posted_at")
    columns = ("posted_at", "post__author", "risk_on_merit", "label")
    rows = list(newest.values_list(*columns)[:MAX_POSTS])
    days = max((now() - rows[-1][0]) / timedelta(days=1), 1) if rows else 1
    exempt_authors = get_exempt_authors(policy, {author for _, author, *_ in rows})
    timed_posts = [
        (at, PostScore(risk, label == Label.REMOVED, label != Label.UNKNOWN))
        for at, author, risk, label in rows
        if author not in exempt_authors
    ]
    floods = find_floods([at for at, post in timed_posts if post.risk >= MIN_THRESHOLD], days)
    posts = [post for at, post in timed_posts if post.risk < MIN_THRESHOLD or at not in floods]
    return ScoreWindow(sorted(posts, reverse=True), days)


def find_floods(times: Sequence[datetime], days: float) -> set[datetime]:
    """Return those of `times`, which span `days`, that are in a flood.

    Short windows go first, so that a brief flood does not mark its whole day as one.
    """
    remaining = sorted(times)
    for window in FLOOD_WINDOWS:
        limit = max(FLOOD_MIN_POSTS, FLOOD_FACTOR * len(remaining) * window / timedelta(days=days))
        non_flood, flood_end = [], 0
        for index, start in enumerate(remaining):
            if (end := bisect_right(remaining, start + window)) - index >= limit:
                flood_end = end
            if index >= flood_end:
                non_flood.append(start)
        remaining = non_flood
    return set(times) - set(remaining)


def get_exempt_authors(policy: ReviewPolicy, authors: Collection[str]) -> set[str]:
    """Return those of `authors` who are in a group that `policy` exempts."""
    if not policy.exempt_groups:
        return set()
    groups = get_forum().author_groups(set(authors) - {""})
    return {author for author, names in groups.items() if names & set(policy.exempt_groups)}


def compute_threshold(policy: ReviewPolicy, window: ScoreWindow) -> float | None:
    """Return the threshold that meets `policy` on `window`, or None for the model's default."""
    if policy.strategy == ReviewPolicy.Strategy.WORKLOAD and window.posts:
        threshold = window.find_threshold_for_count(policy.per_day * window.days)
    elif policy.strategy == ReviewPolicy.Strategy.PRECISION and window.removed >= MIN_REMOVALS:
        threshold = window.find_threshold_for_precision(policy.precision_percent / 100)
    else:
        return _compute_automatic_threshold(window)
    return min(max(threshold, MIN_THRESHOLD), MAX_THRESHOLD)


def get_active_threshold(policy: ReviewPolicy) -> float:
    card = versions.get_live_card()
    return policy.threshold or (card.threshold if card else MAX_AUTOMATIC_THRESHOLD)


def update_threshold() -> None:
    """Recompute and store the threshold, unless a moderator changes the policy meanwhile."""
    policy = ReviewPolicy.objects.get_or_create()[0]
    unchanged = ReviewPolicy.objects.filter(strategy=policy.strategy, threshold=policy.threshold)
    unchanged.update(threshold=compute_threshold(policy, load_score_window(policy)))


def _compute_automatic_threshold(window: ScoreWindow) -> float | None:
    """Return a threshold above the model's default if that flags too many kept posts, or None."""
    kept = [p for p in window.posts if p.risk < MAX_AUTOMATIC_THRESHOLD and not p.removed]
    max_count = max(MAX_FLAG_RATE * len(window.posts), MAX_FLAGS_PER_DAY * window.days)
    threshold = ScoreWindow(kept, window.days).find_threshold_for_count(max_count)
    threshold, card = min(threshold, MAX_AUTOMATIC_THRESHOLD), versions.get_live_card()
    return threshold if card and threshold > card.threshold else None

"""Select the posts that enter the queue."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from django.db import IntegrityError
from django.utils.crypto import salted_hmac

from cqa_insights import signals
from cqa_insights.conf import get_config
from cqa_insights.forums import get_forum
from cqa_insights.forums.base import User
from cqa_insights.history.text import compute_text_key
from cqa_insights.insights.eligibility import RISK_LIMIT
from cqa_insights.ml.predictions import ModelCard
from cqa_insights.models import Checkpoint, LedgerPost, ReviewItem, ReviewPolicy
from cqa_insights.models.base import atomic, now
from cqa_insights.review import accuracy, clusters, holds, items, permissions, reports, thresholds
from cqa_insights.review.items import Source, State
from cqa_insights.review.scored_posts import ScoredPost

MAX_TEXT_AGE = timedelta(days=14)  # so that a new model does not flag old text
REPORT_PRIORITY = 0.6  # the minimum priority of a reported post
MAX_SAMPLES_PER_DAY = 5


class FlaggingPolicy:
    """The `ReviewPolicy`, applied to one batch of scored posts."""

    def __init__(self, posts: Sequence[ScoredPost], card: ModelCard) -> None:
        self.settings = ReviewPolicy.get_current()
        self.threshold = self.settings.threshold or card.threshold
        lookback = timedelta(days=get_config().review_days_before_install)
        self.report_cutoff = Checkpoint.objects.get_install_time() - lookback
        self.text_cutoff = max(self.report_cutoff, now() - MAX_TEXT_AGE)
        authors = {post.author for post in posts if post.text_changed_at >= self.report_cutoff}
        self.exempt_authors = thresholds.get_exempt_authors(self.settings, authors)

    def is_risky(self, post: ScoredPost) -> bool:
        return post.risk.on_merit >= self.threshold

    def get_source(self, post: ScoredPost, item: ReviewItem | None) -> str | None:
        """Return the `Source` under which `post`, which is not pending, should enter the queue."""
        if post.is_deleted or (item and item.due_at):
            return None
        is_decided = item is not None and (
            item.state in (State.APPROVED, State.REMOVED) and item.revision == post.revision
        )
        can_flag = self._is_in_scope(post) and not (is_decided or post.state.approved)
        if can_flag and self.is_risky(post):
            return Source.RISK
        known_ids = {entry["id"] for entry in item.reports} if item else set()
        if any(r.id not in known_ids and r.at >= self.report_cutoff for r in post.reports):
            return Source.REPORT
        return Source.SAMPLE if can_flag and not item and self._is_sampled(post) else None

    def enqueue_post(self, post: ScoredPost, item: ReviewItem | None, source: str) -> None:
        """Create a pending item for `post`, or reopen `item`."""
        if not post.is_erased and LedgerPost.objects.filter(pk=post.key, erased=True).exists():
            return  # erased since it was scored, which has scheduled another refresh
        item = item or items.build_item(post.state.post, post.thread_key, post.author)
        item.erased |= post.is_erased
        items.reopen_item(item)
        post.copy_to(item, with_reasons=self.is_risky(post))
        item.source, item.flagged_at = source, now()
        item.reports = reports.merge_reports(item, post.reports)
        item.priority = max(item.risk, REPORT_PRIORITY if item.is_reported else 0)
        item.cluster = item.post if source == Source.SAMPLE else clusters.find_cluster(item)
        try:
            with atomic():
                if item.pk and not items.lock_if_unchanged(item):
                    items.schedule_refresh(item)
                    return
                item.save()
                if self._should_hold(post, source):
                    holds.apply_hold(item, now() + timedelta(hours=self.settings.hold_hours))
                if source != Source.SAMPLE:
                    items.send_on_commit(signals.post_flagged, item)
        except IntegrityError:
            if not ReviewItem.objects.filter(post=post.key).exists():
                raise

    def _is_in_scope(self, post: ScoredPost) -> bool:
        is_new_to_readers = post.text_changed_at >= self.text_cutoff or (
            self.is_risky(post)
            and post.text_changed_at >= self.report_cutoff
            and post.is_restored_since(self.text_cutoff)
        )
        return (
            is_new_to_readers
            and not self.settings.paused
            and not post.is_closed_as_bad
            and post.author not in self.exempt_authors
            and set(post.topics).isdisjoint(self.settings.exempt_topics)
        )

    def _is_sampled(self, post: ScoredPost) -> bool:
        """Select spot checks by a keyed hash: it is stable, and authors cannot predict it."""
        digest = salted_hmac("cqa_insights.sample", post.key, algorithm="sha1")
        bucket, day_ago = int(digest.hexdigest(), 16) % 100, now() - timedelta(days=1)
        if bucket >= self.settings.sample_percent or post.state.post.at < day_ago:
            return False
        samples = ReviewItem.objects.filter(source=Source.SAMPLE, flagged_at__gte=day_ago)
        return samples.count() < MAX_SAMPLES_PER_DAY

    def _should_hold(self, post: ScoredPost, source: str) -> bool:
        return (
            self.settings.hold
            and source == Source.RISK
            and post.risk.on_merit >= accuracy.HIGH_RISK
            and post.state.post.at >= now() - holds.MAX_POST_AGE
            and holds.is_available()
        )


def request_review(user: User, post_key: str) -> ReviewItem | None:
    """Queue a post that is demoted for its risk but was not flagged, so that it can be approved.

    Return its item, which is unchanged if it is pending or has a decision on the current text.
    Return None if the post is deleted or below `RISK_LIMIT`, or if `user` does not moderate it.
    """
    row = LedgerPost.objects.filter(pk=post_key).first()
    if not (row and permissions.get_readable_posts(user, {post_key: row.thread_id})):
        return None
    states = items.read_post_states([row.thread_id])
    state, question = states.get(post_key), states.get(row.thread_id)
    if not (state and question) or state.deleted or question.deleted:
        return None
    topics, insight = items.get_topics(question), getattr(row, f"{state.post.kind}_insight", None)
    is_moderator = get_forum().remit(user).covers(topics)
    if not (is_moderator and insight and insight.risk_on_merit >= RISK_LIMIT):
        return None
    existing, revision = ReviewItem.objects.filter(post=post_key), compute_text_key(state.post)
    with suppress(IntegrityError), atomic():  # a worker may flag the post at the same time
        if item := existing.first():
            item = items.lock_item(item.pk)
            is_decided = item.state != State.WITHDRAWN and item.revision == revision
            if item.state == State.OPEN or item.due_at or is_decided:
                return item
        item = item or items.build_item(state.post, row.thread_id, row.author)
        item.erased |= row.erased
        items.reopen_item(item)
        items.set_text(item, state.post)
        item.source, item.flagged_at, item.cluster = Source.RISK, now(), post_key
        item.risk = item.priority = insight.risk
        item.topics, item.newcomer, item.version = topics, insight.newcomer, insight.version
        item.scored_revision = ""  # so that the refresh adds the reasons
        item.save()
        items.schedule_refresh(item)
    return existing.get()

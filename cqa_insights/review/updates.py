"""Update the queue from scored threads. `get_expected_state` decides when an item leaves it."""

from collections.abc import Sequence

from cqa_insights import signals
from cqa_insights.forums.base import User
from cqa_insights.history.text import compute_text_key
from cqa_insights.history.threads import PostState
from cqa_insights.ml.predictions import ModelCard
from cqa_insights.models import AuditEntry, ChangeRecord, ReviewItem
from cqa_insights.models.base import atomic, now
from cqa_insights.review import audit, holds, items, permissions, reports
from cqa_insights.review.flagging import MAX_TEXT_AGE, FlaggingPolicy
from cqa_insights.review.items import Source, State
from cqa_insights.review.scored_posts import Explainer, ScoredPost, ScoredThread, get_scored_posts

AUDIT_EVENTS = {
    State.APPROVED: AuditEntry.Event.APPROVE,
    State.REMOVED: AuditEntry.Event.REMOVE,
    State.WITHDRAWN: AuditEntry.Event.WITHDRAW,
}


def update_queue(
    scored_threads: Sequence[ScoredThread], card: ModelCard, version: int | None, explain: Explainer
) -> None:
    """Flag the posts of `scored_threads`, and update their existing items. It is idempotent.

    `card`, `version` and `explain` are those of the model that scored the threads.
    """
    posts = list(get_scored_posts(scored_threads, version, explain))
    policy = FlaggingPolicy(posts, card)
    existing = ReviewItem.objects.in_bulk([post.key for post in posts], field_name="post")
    stale = []
    for post in posts:
        if item := existing.get(post.key):
            if _is_stale(item, post, policy):
                stale.append((item, post))
        elif source := policy.get_source(post, None):
            policy.enqueue_post(post, None, source)
    # A moderator may have acted since the worker read the thread, so read the forum again.
    forum_states = items.read_post_states({post.thread_key for _, post in stale})
    for item, post in stale:
        if _matches_forum(post, forum_state := forum_states.get(post.key)):
            _update_item(item, post, policy, forum_state)


def get_expected_state(item: ReviewItem, post: ScoredPost, policy: FlaggingPolicy) -> str:
    """Return the state that `item` should have, given the state of `post` in the forum.

    Apart from a moderator's decision, only this function resolves an item, and only when its post
    is deleted or closed as bad, or its reports are closed, or its spot check has expired. Edits,
    moves, erasures, merges and changes of the model or the policy never do. An undecided item is
    reopened if its post is restored, and so is a removed one that a non-moderator restores.
    """
    if item.due_at or item.held_until:
        return item.state
    if item.state != State.OPEN and not _has_reappeared(item, post):
        is_restored = item.state == State.REMOVED and not (post.state.closed or post.is_deleted)
        if not is_restored:
            return item.state
        return State.OPEN if _is_changed_by_member(item) else State.APPROVED
    if post.is_deleted:
        is_pending = False
    elif any(entry["open"] for entry in reports.merge_reports(item, post.reports)):
        is_pending = True
    elif post.is_closed_as_bad:
        is_pending = False
    elif item.source == Source.RISK or policy.is_risky(post):
        is_pending = True
    elif item.source == Source.REPORT:  # until the forum closes a report that the item has open
        is_pending = item.state == State.OPEN and not item.is_reported
    else:
        is_pending = item.state == State.OPEN and item.flagged_at >= now() - MAX_TEXT_AGE
    if is_pending:
        return State.OPEN
    return State.REMOVED if post.state.removal else State.WITHDRAWN


def _is_stale(item: ReviewItem, post: ScoredPost, policy: FlaggingPolicy) -> bool:
    """Return whether `_update_item` may change `item`."""
    if (item.thread, item.author, item.erased) != (post.thread_key, post.author, post.is_erased):
        return True
    is_suspended = holds.SUSPENDED_KEY in item.hold_data
    if is_suspended or get_expected_state(item, post, policy) != item.state:
        return True
    if item.state != State.OPEN:
        return bool(policy.get_source(post, item))
    return bool(
        item.held_until  # the ledger cannot show whether a hidden post still exists
        or item.scored_revision != post.revision
        or item.topics != post.topics
        or item.reports != reports.merge_reports(item, post.reports)
    )


def _matches_forum(post: ScoredPost, forum_state: PostState | None) -> bool:
    """Return whether `post` is unchanged since it was scored. If not, another refresh follows."""
    if not forum_state:
        return post.is_deleted
    scored = post.revision, bool(post.state.closed), bool(post.state.deleted)
    revision = compute_text_key(forum_state.post)
    return scored == (revision, bool(forum_state.closed), bool(forum_state.deleted))


def _update_item(
    item: ReviewItem, post: ScoredPost, policy: FlaggingPolicy, forum_state: PostState | None
) -> None:
    """Update and save `item`, unless its row has changed since it was read."""
    has_moved = item.thread != post.thread_key
    if not item.due_at:
        holds.sync_hold(item, forum_state, post.thread_key)
    state = get_expected_state(item, post, policy)
    was_sample, previous_priority = item.source == Source.SAMPLE, item.priority
    item.thread, item.author = post.thread_key, post.author
    if post.is_erased and not item.erased:
        items.erase_text(item)
    if item.state == State.OPEN:
        if item.scored_revision != post.revision and not post.is_deleted:
            _apply_edit(item, post, policy)
        item.topics, item.reports = post.topics, reports.merge_reports(item, post.reports)
    elif source := (item.source if state == State.OPEN else policy.get_source(post, item)):
        policy.enqueue_post(post, item, source)
        return
    with atomic():
        is_locked = items.lock_if_unchanged(item)
        if has_moved or not is_locked:  # after a move, the new thread records the item's decision
            items.schedule_refresh(item)
        if not is_locked:
            return
        if state != item.state:
            items.resolve_item(item, state)
            audit.log_event(_find_moderator(item), AUDIT_EVENTS[State(state)], item)
        elif was_sample and item.source == Source.RISK:
            items.send_on_commit(signals.post_flagged, item)
        item.save()
    if item.priority > previous_priority:  # a cluster is listed at the priority of its first item
        earlier = ReviewItem.objects.filter(cluster=item.cluster, state=State.OPEN, pk__lt=item.pk)
        earlier.filter(priority__lt=item.priority).update(priority=item.priority)


def _apply_edit(item: ReviewItem, post: ScoredPost, policy: FlaggingPolicy) -> None:
    """Copy the new text and risk of `post` to `item`, whose priority never decreases."""
    previous_risk, is_risky = item.risk, policy.is_risky(post)
    post.copy_to(item, with_reasons=is_risky)
    if item.risk > previous_risk:
        item.priority = max(item.priority, item.risk)
    if is_risky:
        item.source = Source.RISK


def _find_moderator(item: ReviewItem) -> User | None:
    """Return the moderator whose request removed or restored the post in the forum, if known."""
    if item.state == State.WITHDRAWN or not (actors := _get_actors(item)):
        return None
    return permissions.get_moderators_by_key().get(actors[-1])


def _is_changed_by_member(item: ReviewItem) -> bool:
    """Return whether the post's pending changes have known actors, none of them a moderator."""
    actors = _get_actors(item)
    return bool(actors) and permissions.get_moderators_by_key().keys().isdisjoint(actors)


def _get_actors(item: ReviewItem) -> list[str]:
    """Return the known actors of the pending changes to the post of `item`, oldest first."""
    changes = ChangeRecord.objects.filter(thread=item.thread, post=item.post).exclude(actor="")
    return list(changes.order_by("pk").values_list("actor", flat=True))


def _has_reappeared(item: ReviewItem, post: ScoredPost) -> bool:
    """Return whether `item` was resolved by the deletion of `post`, which is visible again."""
    if item.action or item.state == State.APPROVED or post.is_deleted:
        return False
    if item.thread != post.thread_key:  # the old thread records a move as a deletion
        return True
    return item.state == State.WITHDRAWN and post.is_restored_since(item.decided_at)

"""Apply and undo decisions. A decision has an id, and names its items and their revisions."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from django.db.models import Q
from django.utils.translation import gettext

from cqa_insights import signals
from cqa_insights.conf import get_config
from cqa_insights.forums import get_forum
from cqa_insights.forums.base import User
from cqa_insights.history.events import Approve, Close, Delete, Event
from cqa_insights.history.text import compute_text_key, sanitize_text
from cqa_insights.history.threads import PostState
from cqa_insights.models import AuditEntry, Decision, ReviewItem
from cqa_insights.models.base import atomic, now
from cqa_insights.review import audit, claims, holds, items, permissions, queue, reports
from cqa_insights.review.actions import QueueAction, get_action
from cqa_insights.review.actions.approve import ApproveAction
from cqa_insights.review.batches import BatchResult, ConflictError, apply_to_items
from cqa_insights.review.items import EMPTY_TEXT_FIELDS, State
from cqa_insights.review.removals import atomic_with_forum, hash_json

logger = logging.getLogger(__name__)

AuditEvent = AuditEntry.Event

APPROVE = ApproveAction.name
MAX_BATCH_SIZE = 1000
MAX_REASON_LENGTH = 100
UNDO_WINDOW = timedelta(minutes=5)  # before an action that the forum cannot reverse


def decide_items(
    user: User,
    revisions: Mapping[int, str],
    action_name: str,
    reason: str = "",
    *,
    decision_id: UUID | None = None,
    confirmed: bool = False,
) -> BatchResult:
    """Apply one action to the items in `revisions`, which maps ids to the revisions `user` read.

    Repeating a call with its `decision_id` has no further effect, even after an undo. An
    irreversible action requires `confirmed`.
    """
    forum, action = get_forum(), get_action(action_name)
    moderator, remit = forum.author_key(user), forum.remit(user)
    reason = sanitize_text(reason).strip()[:MAX_REASON_LENGTH]
    decision = str(decision_id or uuid4())
    is_unconfirmed = action is not None and not (action.reversible or confirmed)
    request = [moderator, sorted(revisions.items()), action_name, reason]
    is_id_reused = bool(decision_id) and not is_unconfirmed and not _reserve_id(decision, request)
    posts = _sync_items(list(queue.filter_items(queue.get_items(user)).filter(pk__in=revisions)))

    def decide_item(item: ReviewItem) -> None:
        if is_id_reused:
            raise ConflictError("repeated")
        if item.decision == decision:
            return
        if decision_id and _is_superseded(decision, item):
            raise ConflictError("repeated")
        claims.check_available(user, item)
        if not (action and action.is_available(item)):
            raise ConflictError("not_offered")
        if item.post not in posts or not remit.covers(items.get_topics(posts[item.thread])):
            raise ConflictError("missing")
        if posts[item.post].deleted and not item.held_until:
            raise ConflictError("decided", gettext("Removed in the forum"))
        if not revisions[item.pk] == item.revision == compute_text_key(posts[item.post].post):
            raise ConflictError("edited")
        is_approval = action.effect == "approve"
        if is_approval and not permissions.can_approve(user, item):
            raise ConflictError("own_post")
        if is_unconfirmed:
            raise ConflictError("unconfirmed", str(action.label))

        state = State.APPROVED if is_approval else State.REMOVED
        items.resolve_item(item, state, action.name, moderator, reason)
        item.decision, item.undo_data = decision, {}
        event = AuditEvent.APPROVE if is_approval else AuditEvent.REMOVE
        audit.log_event(user, event, item, text="" if action.reversible else item.full_text)
        if action.reversible:
            _apply_action(action, item, user)
        else:
            item.due_at = now() + UNDO_WINDOW

    result = apply_to_items(user, revisions, decide_item)
    result.decision = decision if result.succeeded else ""
    return result


def undo_items(user: User, decisions: Mapping[int, str]) -> BatchResult:
    """Undo the decisions in `decisions`, which maps item ids to decision ids."""

    def undo_item(item: ReviewItem) -> None:
        if item.decision != decisions[item.pk]:
            claims.check_available(user, item)  # names the later decision or claim
            raise ConflictError("final")
        if not (can_undo(item) and (action := get_action(item.action))):
            raise ConflictError("final")
        if item.state == State.REMOVED and not permissions.can_approve(user, item):
            raise ConflictError("own_post")
        undo_data, item.undo_data = item.undo_data, {}
        if not item.due_at:
            action.revert(item, user, undo_data.get("action"))
            reports.reopen_reports(item)
            items.send_on_commit(signals.decision_undone, item, user=user)
        audit.log_event(user, AuditEvent.UNDO, item)
        items.reopen_item(item)
        items.schedule_refresh(item)
        held_until = undo_data.get("held_until")
        if held_until and (expiry := datetime.fromisoformat(held_until)) > now():
            holds.apply_hold(item, expiry)

    return apply_to_items(user, decisions, undo_item)


def undo_decision(user: User, decision: str) -> BatchResult:
    """Undo the decision with the id `decision` on each item of `user` that still has it."""
    decided = queue.get_items(user).filter(decision=decision).exclude(decision="")
    return undo_items(user, dict.fromkeys(decided.values_list("pk", flat=True), decision))


def get_last_decision(user: User) -> str:
    """Return the id of the latest decision of `user`, or "" if no item still has it."""
    entries = AuditEntry.objects.filter(
        actor=get_forum().author_key(user), event__in=(AuditEvent.APPROVE, AuditEvent.REMOVE)
    )
    latest = entries.exclude(decision="").order_by("-pk").values_list("decision", flat=True).first()
    return latest if latest and ReviewItem.objects.filter(decision=latest).exists() else ""


def can_undo(item: ReviewItem) -> bool:
    """Return whether `item` has a decision that is not applied yet, or that can be reverted."""
    action = get_action(item.action)
    if not (action and item.decided_at and item.revision):
        return False
    is_pruned = item.decided_at < now() - timedelta(days=get_config().removed_text_days)
    return bool(item.due_at) or (action.reversible and not is_pruned)


def apply_due_actions() -> None:
    """Apply the irreversible actions whose undo window has passed."""
    due = list(ReviewItem.objects.filter(due_at__lte=now()).order_by("due_at")[:MAX_BATCH_SIZE])
    moderators = permissions.get_moderators_by_key() if due else {}
    for item in due:
        with atomic():
            if items.lock_if_unchanged(item):
                if not _apply_due_action(item, moderators.get(item.decided_by)):
                    audit.log_event(None, AuditEvent.CANCEL, item)
                    items.reopen_item(item)
                    items.schedule_refresh(item)
                item.save()


def sync_decisions(threads: Collection[str]) -> dict[str, list[Event]]:
    """End the overridden holds in `threads`, and return the active decisions and holds by thread.

    They are events for the ledger. Call this before deleting the threads' `ChangeRecord` rows.
    """
    holds.end_overridden_holds(threads)
    events: dict[str, list[Event]] = defaultdict(list)
    rows = ReviewItem.objects.filter(thread__in=threads).order_by().defer(*EMPTY_TEXT_FIELDS)
    for item in rows.exclude(action="", held_until=None):
        at, post, action = item.decided_at, item.post, get_action(item.action)
        if item.held_until:
            events[item.thread].append(holds.create_hold_event(post, item.flagged_at))
        elif at and item.state == State.APPROVED:
            events[item.thread].append(Approve(at=at, post=post))
        elif at and action and not item.due_at:
            event_type = Close if action.effect == "close" else Delete
            # Free text stays out of the ledger, where "solved" would cancel the label.
            reason = item.reason if item.reason in action.reasons else ""
            events[item.thread].append(event_type(at=at, post=post, reason=reason))
    return dict(events)


def _reserve_id(decision: str, request: object) -> bool:
    """Bind the id `decision` to `request`. Return False if another request already has it."""
    request_hash = hash_json(request)
    row, _ = Decision.objects.get_or_create(pk=decision, defaults={"request_hash": request_hash})
    return row.request_hash == request_hash


def _is_superseded(decision: str, item: ReviewItem) -> bool:
    """Return whether `decision` was already applied to `item`, or was undone on any item."""
    entries = AuditEntry.objects.filter(decision=decision)
    return entries.filter(Q(item=item) | Q(event=AuditEvent.UNDO)).exists()


def _apply_due_action(item: ReviewItem, moderator: User | None) -> bool:
    """Apply the action of `item`. Return False if the decision is stale or the forum fails."""
    try:
        with atomic_with_forum():
            action = get_action(item.action)
            state = items.read_post_states([item.thread]).get(item.post)
            is_current = state and item.revision in (compute_text_key(state.post), "")
            if not (action and moderator and is_current):
                return False
            _apply_action(action, item, moderator)
    except Exception:
        logger.exception("Could not apply action %s to post %s", item.action, item.post)
        item.refresh_from_db()
        return False
    return True


def _apply_action(action: QueueAction, item: ReviewItem, user: User) -> None:
    held_until = item.held_until
    if holds.release_hold(item) and held_until:
        item.undo_data["held_until"] = held_until.isoformat()
    reports.close_reports(item, user)
    item.undo_data["action"], item.due_at = action.apply(item, user), None
    items.send_on_commit(
        signals.post_decided, item, user=user, action=item.action, reason=item.reason
    )
    items.schedule_refresh(item)


def _sync_items(pending: list[ReviewItem]) -> dict[str, PostState]:
    """Update `pending` with the forum changes that no worker has seen, and return the posts."""
    posts = items.read_post_states({item.thread for item in pending})
    for item in pending:
        state = posts.get(item.post)
        if not state or (state.deleted and not item.held_until):
            items.schedule_refresh(item)
        elif compute_text_key(state.post) != item.revision:
            with atomic():
                if items.lock_if_unchanged(item):
                    items.set_text(item, state.post)
                    item.save()
                    items.schedule_refresh(item)
    holds.end_overridden_holds({item.thread for item in pending if item.held_until})
    return posts

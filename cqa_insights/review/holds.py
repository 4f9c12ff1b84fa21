"""Hide a high-risk post until it is reviewed. Holds are opt-in, need proven precision, and expire.

Ending a hold restores the post only if nobody deleted it in the forum meanwhile. The evidence is a
change in the fields that the hold wrote. A deletion with no timestamp may change none of them, so
there a captured save of the post that changed nothing else counts as a deletion too.

A post that is missing from its thread was either hard-deleted or moved. Its hold is suspended, and
resumes if the post is found in another thread.
"""

import logging
from collections.abc import Collection
from datetime import datetime, timedelta

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import UNDATED, Action, ActionError
from cqa_insights.history.events import Delete
from cqa_insights.history.text import compute_text_key
from cqa_insights.history.threads import PostState
from cqa_insights.models import AuditEntry, ChangeRecord, ReviewItem
from cqa_insights.models.base import atomic, now
from cqa_insights.review import accuracy, audit, items, permissions, removals
from cqa_insights.review.removals import hash_json

logger = logging.getLogger(__name__)

MIN_PRECISION = 0.85  # the minimum lower bound of the precision on high-risk posts
MAX_POST_AGE = timedelta(days=1)  # readers have already seen an older post
SUSPENDED_KEY = "held_until"  # in `hold_data`: the expiry of a suspended hold


def get_hide_action() -> Action | None:
    """Return the forum's reversible action that hides any kind of post, if it has one."""
    deletions = (action for action in get_forum().actions() if action.effect == "delete")
    return next((action for action in deletions if action.reversible and action.for_answers), None)


def is_available() -> bool:
    """Return whether the forum can hide posts, and the measured precision permits it."""
    if not get_hide_action():
        return False
    return accuracy.load_report().high_risk_precision.lower_bound >= MIN_PRECISION


def create_hold_event(post: str, at: datetime) -> Delete:
    """Create the ledger event of a hold: a deletion that is not a training label."""
    return Delete(at=at, post=post, by="system", reason="unknown")


def apply_hold(item: ReviewItem, held_until: datetime) -> None:
    """Hide the post of the locked `item`. If the forum fails to, the item stays pending."""
    action, state = get_hide_action(), items.read_post_states([item.thread]).get(item.post)
    if not (action and state) or state.deleted:
        return
    try:
        with removals.atomic_with_forum():
            snapshot = removals.apply_removal(action, item, None)
    except ActionError as error:
        logger.info("The forum refused to hide post %s: %s", item.post, error)
        return
    except Exception:
        logger.exception("Could not hide post %s", item.post)
        return
    item.held_until, item.hold_data = held_until, {"snapshot": snapshot, **_get_checkpoint(state)}
    item.save()
    audit.log_event(None, AuditEntry.Event.HOLD, item)
    items.schedule_refresh(item)


def release_hold(item: ReviewItem) -> bool:
    """End any hold on the locked `item`, and return whether that restored the post."""
    state = items.read_post_states([item.thread]).get(item.post) if item.held_until else None
    if item.held_until and not state:
        _suspend_hold(item)
        return False
    can_restore = bool(item.held_until) and not _is_overridden(item, state)
    if can_restore and (action := get_hide_action()):
        removals.revert_removal(action, item, None, item.hold_data.get("snapshot"))
    item.held_until, item.hold_data = None, {}
    return can_restore


def expire_holds() -> None:
    """Unhide the posts whose hold has expired. Their items stay pending."""
    for item in ReviewItem.objects.filter(held_until__lte=now(), due_at=None):
        try:
            with removals.atomic_with_forum():
                if items.lock_if_unchanged(item):
                    if release_hold(item):
                        audit.log_event(None, AuditEntry.Event.LAPSE, item)
                    item.save()
                    items.schedule_refresh(item)
        except Exception:
            logger.exception("Could not unhide post %s; it will be retried", item.post)


def end_overridden_holds(threads: Collection[str]) -> None:
    """End the holds in `threads` whose post was deleted or restored in the forum.

    The worker calls this before it deletes the threads' `ChangeRecord` rows, which it reads.
    """
    held_items = ReviewItem.objects.filter(thread__in=threads, held_until__isnull=False)
    for pk in held_items.values_list("pk", flat=True):
        with atomic():
            item = items.lock_item(pk)
            if not item.held_until:
                continue
            state = items.read_post_states([item.thread]).get(item.post)
            if not state:  # hard-deleted, or moved to another thread
                continue
            if _is_overridden(item, state):
                item.held_until, item.hold_data = None, {}
                items.schedule_refresh(item)
            elif item.hold_data.get("content_hash") != _hash_content(state):
                item.hold_data |= _get_checkpoint(state)
            item.save()


def sync_hold(item: ReviewItem, state: PostState | None, thread: str) -> None:
    """Suspend, end or resume the hold on `item`, given its post's `state` in `thread`."""
    if not state:
        _suspend_hold(item)
    elif not state.deleted:
        item.held_until, item.hold_data = None, {}
    elif expiry := item.hold_data.pop(SUSPENDED_KEY, None):
        item.thread = thread
        if _is_overridden(item, state):
            item.hold_data = {}
        else:
            items.reopen_item(item)
            item.held_until = datetime.fromisoformat(expiry)
            items.schedule_refresh(item)


def _suspend_hold(item: ReviewItem) -> None:
    if item.held_until:
        item.hold_data[SUSPENDED_KEY], item.held_until = item.held_until.isoformat(), None


def _is_overridden(item: ReviewItem, state: PostState | None) -> bool:
    """Return whether something other than the hold now determines if the post is deleted."""
    action = get_hide_action()
    if not (action and state and state.deleted):
        return True
    snapshot, deletion = item.hold_data.get("snapshot"), state.deleted
    checked_at = datetime.fromisoformat(item.hold_data["checked_at"])
    # A migrated hold has no snapshot, but its deletion has no actor and precedes `checked_at`.
    if not snapshot and (deletion.reason != "unknown" or checked_at < deletion.at != UNDATED):
        return True
    if removals.has_changed(action, item, snapshot):
        return True
    return deletion.at == UNDATED and _has_unexplained_save(item, state, checked_at)


def _has_unexplained_save(item: ReviewItem, state: PostState, checked_at: datetime) -> bool:
    """Return whether a captured save of the post since `checked_at` may have been a deletion."""
    changes = ChangeRecord.objects.filter(thread=item.thread, post=item.post, at__gt=checked_at)
    author_keys = {"", state.post.author}  # "" is an unknown actor
    saves = sorted(changes, key=lambda save: (save.actor not in author_keys, save.at))
    if item.hold_data.get("content_hash") not in (None, _hash_content(state)):
        saves = saves[1:]  # an edit accounts for one save, preferably the author's first
    if hold_fields := item.hold_data.get("snapshot", {}).get("fields_before", {}).keys():
        saves = [s for s in saves if not s.update_fields or hold_fields & s.update_fields.split()]
    actors = {save.actor for save in saves}
    return bool(actors and actors & {*author_keys, *permissions.get_moderators_by_key()})


def _get_checkpoint(state: PostState) -> dict[str, str]:
    """Return the entries of `hold_data` which record that all saves so far are accounted for."""
    return {"checked_at": now().isoformat(), "content_hash": _hash_content(state)}


def _hash_content(state: PostState) -> str:
    revision, topics = compute_text_key(state.post), getattr(state.post, "topics", ())
    return hash_json([revision, topics, state.score, state.accepted, state.closed])

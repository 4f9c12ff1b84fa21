"""Execution of the button that a moderator pressed in the queue."""

from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from cqa_insights.admin.selection import Selection
from cqa_insights.admin.submission import SKIP, QueueSubmission
from cqa_insights.forums.base import User
from cqa_insights.review import claims, decisions, queue
from cqa_insights.review.actions import get_action
from cqa_insights.review.batches import BatchResult

CLAIM_COMMANDS = {"claim": claims.claim_items, "release": claims.release_items}
MAX_CONFLICT_MESSAGES = 5


def run_command(
    request: HttpRequest, submission: QueueSubmission, selection: Selection
) -> BatchResult:
    """Apply `submission`, update `selection`, and add messages that report the result."""
    user, name = request.user, submission.action
    revisions = submission.get_target_revisions(include_unchecked=name in CLAIM_COMMANDS)
    if submission.undo_decisions:
        result, label = _undo_items(user, submission.undo_decisions, selection), _("Undone")
    elif not revisions:
        messages.warning(request, _("No post is ticked, so nothing changed."), fail_silently=True)
        return BatchResult()
    elif name in CLAIM_COMMANDS:
        result = CLAIM_COMMANDS[name](user, revisions)
        label = _("Claimed") if name == "claim" else _("Released")
    elif name == SKIP:
        result, label = _skip_items(user, list(revisions), selection), _("Skipped")
    else:
        decision_id, confirmed = submission.get_decision_id(), submission.is_confirmed
        result = decisions.decide_items(
            user, revisions, name, submission.reason, decision_id=decision_id, confirmed=confirmed
        )
        for id_set in (selection.skipped, selection.toggled):
            id_set.update(remove={item.pk for item in result.succeeded})
        label = action.log_label if (action := get_action(name)) else ""
    if name not in CLAIM_COMMANDS:
        _deselect_finished_rows(submission, result, selection)
    _add_messages(request, result, label)
    return result


def _skip_items(user: User, ids: list[int], selection: Selection) -> BatchResult:
    open_items = queue.filter_items(queue.get_items(user)).filter(pk__in=ids)
    items = queue.filter_readable(user, open_items)
    claims.release_items(user, [item.pk for item in items if item.claimant])
    selection.skipped.update(add=[item.pk for item in items])
    return BatchResult(items)


def _undo_items(user: User, decision_by_id: dict[int, str], selection: Selection) -> BatchResult:
    skipped_ids = [pk for pk, decision in decision_by_id.items() if decision == SKIP]
    open_items = queue.filter_items(queue.get_items(user)).in_bulk(skipped_ids)
    decided = {pk: decision for pk, decision in decision_by_id.items() if pk not in open_items}
    result = decisions.undo_items(user, decided)
    result.succeeded += queue.filter_readable(user, open_items.values())
    selection.skipped.update(remove=decision_by_id)
    return result


def _deselect_finished_rows(
    submission: QueueSubmission, result: BatchResult, selection: Selection
) -> None:
    """Deselect each row that the command changed without a conflict."""
    succeeded_ids = {item.pk for item in result.succeeded}
    conflict_ids = {conflict.item_id for conflict in result.conflicts}
    for row_id, ids in submission.rows.items():
        if succeeded_ids.intersection(ids) and conflict_ids.isdisjoint(ids):
            selection.selected_rows.discard(row_id)


def _add_messages(request: HttpRequest, result: BatchResult, label: str) -> None:
    if count := len(result.succeeded):
        text = ngettext("%(outcome)s: %(count)d post", "%(outcome)s: %(count)d posts", count)
        messages.success(request, text % {"outcome": label, "count": count}, fail_silently=True)
    for conflict in result.conflicts[:MAX_CONFLICT_MESSAGES]:
        messages.warning(request, conflict.message, fail_silently=True)
    if count := len(result.conflicts[MAX_CONFLICT_MESSAGES:]):
        text = ngettext("%d more post was not changed.", "%d more posts were not changed.", count)
        messages.warning(request, text % count, fail_silently=True)

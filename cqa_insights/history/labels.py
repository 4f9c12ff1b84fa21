"""The rule that derives a post's training label from its thread's events."""

from enum import StrEnum

from cqa_insights.history.threads import Thread


class Label(StrEnum):
    REMOVED = "removed"
    KEPT = "kept"
    UNKNOWN = "unknown"  # excluded from training and from accuracy


def get_label(thread: Thread, post_id: str) -> Label:
    """Return the label of post `post_id` after the last event of `thread`.

    Training, live accuracy, the threshold preview, backtests and studies all use this rule.
    """
    state = thread.states[post_id]
    if state.removal:
        return Label.REMOVED
    if state.deleted or (state.closed and state.closed.reason == "unknown"):
        return Label.UNKNOWN
    # An answer that was deleted with its question could no longer be removed by a moderator.
    if thread.states[thread.question.id].deleted and not state.approved:
        return Label.UNKNOWN
    return Label.KEPT

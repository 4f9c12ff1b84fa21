"""The text that moderators see for codes and counts."""

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from cqa_insights.models import ReviewItem
from cqa_insights.review.actions import get_action
from cqa_insights.review.queue import COUNT_LIMIT

REASONS = {
    "spam": _("Reads like advertising"),
    "junk": _("Not a real post"),
    "links": _("Suspect links"),
    "wording": _("Worded like removed posts"),
    "short": _("Very short"),
    "shouting": _("Shouting"),
    "topic": _("Topic with many removals"),
    "author_record": _("Author's poor record"),
}


def format_count(number: int) -> str:
    """Format `number`, as "999+" if it reached `COUNT_LIMIT`."""
    return f"{COUNT_LIMIT - 1}+" if number >= COUNT_LIMIT else str(number)


def describe_resolution(item: ReviewItem, moderator: str) -> str:
    """Return the status line of the resolved `item`. `moderator` is the decider's display name."""
    if item.state == ReviewItem.State.WITHDRAWN:
        return gettext("No longer needs review")
    is_removed = item.state == ReviewItem.State.REMOVED
    if not item.action:
        return gettext("Removed in the forum") if is_removed else gettext("Restored in the forum")
    if action := get_action(item.action):
        return action.describe_resolution(moderator)
    return gettext("Decided by %(name)s") % {"name": moderator}  # the action is no longer offered

"""Apply a moderator's request to a batch of items, of which each may succeed or conflict."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from django.utils.translation import gettext_lazy as _

from cqa_insights.forums.base import ActionError, User
from cqa_insights.models import ReviewItem
from cqa_insights.review import items, queue
from cqa_insights.review.removals import atomic_with_forum

logger = logging.getLogger(__name__)

ConflictCode = Literal[
    "missing",
    "decided",
    "claimed",
    "edited",
    "own_post",
    "not_offered",
    "unconfirmed",
    "repeated",
    "final",
    "changed",
    "failed",
]

CONFLICT_MESSAGES = {
    "missing": _("That post is no longer in your queue."),
    "decided": _("“%(title)s” is already settled. %(detail)s."),
    "claimed": _("%(detail)s is reviewing “%(title)s”."),
    "edited": _("“%(title)s” was edited after you read it. Read the change, then decide again."),
    "own_post": _("“%(title)s” is your own post, so another moderator must review it."),
    "not_offered": _("The forum does not offer that action for “%(title)s”."),
    "unconfirmed": _("“%(detail)s” cannot be reversed, so confirm it for “%(title)s”."),
    "repeated": _("This decision was sent before, so “%(title)s” is unchanged. Decide again."),
    "changed": _("“%(title)s” has changed in the forum since the decision, so it was not undone."),
    "final": _("There is no decision on “%(title)s” that can be undone."),
    "failed": _("The forum could not change “%(title)s”. %(detail)s"),
}


class Conflict(NamedTuple):
    item_id: int
    code: ConflictCode
    message: str


@dataclass
class BatchResult:
    succeeded: list[ReviewItem] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    decision: str = ""  # the id of the decision taken, if it applied to any item


class ConflictError(Exception):
    """Rolls back the change to one item. `code` selects a message, into which `detail` goes."""

    def __init__(self, code: ConflictCode, detail: str = "") -> None:
        self.code, self.detail = code, detail


def apply_to_items(
    user: User, ids: Collection[int], change: Callable[[ReviewItem], None]
) -> BatchResult:
    """Call `change` on each item with one of `ids`, and save it, in one transaction per item.

    The item is locked meanwhile. An id that `user` may not read is a "missing" conflict.
    """
    requested = queue.get_items(user).filter(pk__in=ids)
    readable = {item.pk: item for item in queue.filter_readable(user, requested)}
    result = BatchResult()
    for pk in dict.fromkeys(ids):
        try:
            if pk not in readable:
                raise ConflictError("missing")
            with atomic_with_forum():
                item = items.lock_item(pk)
                change(item)
                item.save()
        except Exception as error:  # an error in the forum must not stop the other items
            conflict = _to_conflict_error(error)
            title = readable[pk].heading if pk in readable else ""
            message = CONFLICT_MESSAGES[conflict.code] % {"title": title, "detail": conflict.detail}
            result.conflicts.append(Conflict(pk, conflict.code, message))
        else:
            result.succeeded.append(item)
    return result


def _to_conflict_error(error: Exception) -> ConflictError:
    if isinstance(error, ConflictError):
        return error
    if isinstance(error, ActionError):
        return ConflictError("failed", str(error))
    logger.error("Could not change a review item", exc_info=error)
    return ConflictError("failed", str(_("The site's log has the error.")))

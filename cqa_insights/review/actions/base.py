"""The base class of the decisions that a moderator can take on a review item."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from django.utils.translation import gettext

from cqa_insights.forums.base import User
from cqa_insights.models import ReviewItem

if TYPE_CHECKING:
    from django.utils.functional import _StrOrPromise


class QueueAction(ABC):
    """One way to resolve an item. Subclass it, and add the subclass to `ACTION_CLASSES`.

    `review.decisions` handles permissions, locking, confirmation, holds, reports and the audit log.
    `apply` and `revert` run in a transaction; an `ActionError` rolls it back and is shown.
    The result of `apply` is stored, and erasure does not inspect it: keep personal data out of it.
    """

    name: str  # unique, at most 40 characters
    label: "_StrOrPromise"
    effect: Literal["approve", "close", "delete"]  # the post's state afterwards, and its label
    reversible: bool = True  # if False, it needs confirmation and runs after the undo window
    reasons: Mapping[str, str] = {}  # labels by code

    @classmethod
    def create_instances(cls) -> Sequence[Self]:
        """Create the actions that this class provides."""
        return [cls()]

    def is_available(self, item: ReviewItem) -> bool:
        """Return whether to offer the action for `item`. It runs per row, so it makes no query."""
        return True

    @abstractmethod
    def apply(self, item: ReviewItem, user: User) -> Any:
        """Change the forum, and return the JSON value that `revert` gets as `undo_data`."""

    @abstractmethod
    def revert(self, item: ReviewItem, user: User, undo_data: Any) -> None:
        """Restore what `apply` changed, or raise `ConflictError("changed")` if it changed again."""

    @property
    def log_label(self) -> str:
        """Return the action's name in the audit log."""
        return str(self.label)

    def describe_resolution(self, moderator_name: str) -> str:
        """Return the status line of an item that `moderator_name` resolved with this action."""
        return gettext("%(action)s, by %(name)s") % {"action": self.label, "name": moderator_name}

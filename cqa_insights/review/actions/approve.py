"""The action that keeps a post as it is."""

from typing import Any

from django.utils.translation import gettext, gettext_lazy

from cqa_insights.forums.base import User
from cqa_insights.models import ReviewItem
from cqa_insights.review.actions.base import QueueAction


class ApproveAction(QueueAction):
    name = "approve"
    label = gettext_lazy("Approve")
    effect = "approve"

    def apply(self, item: ReviewItem, user: User) -> None:
        """Leave the forum unchanged."""

    def revert(self, item: ReviewItem, user: User, undo_data: Any) -> None:
        """Leave the forum unchanged."""

    @property
    def log_label(self) -> str:
        return gettext("Approved")

    def describe_resolution(self, moderator_name: str) -> str:
        return gettext("Approved by %(name)s") % {"name": moderator_name}

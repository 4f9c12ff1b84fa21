"""The actions that close, hide or delete a post: one for each that the forum's adapter lists."""

from collections.abc import Sequence
from typing import Self

from django.utils.translation import gettext

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import Action, User
from cqa_insights.history.events import PostKind
from cqa_insights.models import ReviewItem
from cqa_insights.review import removals
from cqa_insights.review.actions.base import QueueAction
from cqa_insights.review.batches import ConflictError


class RemoveAction(QueueAction):
    def __init__(self, forum_action: Action) -> None:
        self.forum_action = forum_action
        self.name, self.label = forum_action.name, forum_action.label
        self.effect, self.reversible = forum_action.effect, forum_action.reversible
        self.reasons = forum_action.reasons

    @classmethod
    def create_instances(cls) -> Sequence[Self]:
        return [cls(forum_action) for forum_action in get_forum().actions()]

    def is_available(self, item: ReviewItem) -> bool:
        return self.forum_action.for_answers or item.kind == PostKind.QUESTION

    def apply(self, item: ReviewItem, user: User) -> removals.Snapshot | None:
        if self.reversible:
            return removals.apply_removal(self.forum_action, item, user, item.reason)
        get_forum().perform(self.name, item.post, user, item.reason)
        return None

    def revert(self, item: ReviewItem, user: User, undo_data: removals.Snapshot | None) -> None:
        if removals.has_changed(self.forum_action, item, undo_data):
            raise ConflictError("changed")
        removals.revert_removal(self.forum_action, item, user, undo_data)

    @property
    def log_label(self) -> str:
        return gettext("Closed") if self.effect == "close" else gettext("Removed")

    def describe_resolution(self, moderator_name: str) -> str:
        if self.effect == "close":
            return gettext("Closed by %(name)s") % {"name": moderator_name}
        return gettext("Removed by %(name)s") % {"name": moderator_name}

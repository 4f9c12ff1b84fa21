"""The registry of queue actions. The admin and the API offer every action that it lists."""

from cqa_insights.models import ReviewItem
from cqa_insights.review.actions.approve import ApproveAction
from cqa_insights.review.actions.base import QueueAction
from cqa_insights.review.actions.remove import RemoveAction

__all__ = ["ACTION_CLASSES", "QueueAction", "get_action", "get_actions"]

ACTION_CLASSES: list[type[QueueAction]] = [ApproveAction, RemoveAction]


def get_actions(item: ReviewItem | None = None) -> list[QueueAction]:
    """Return the actions available for `item`, or all actions, with irreversible ones last."""
    actions = (action for cls in ACTION_CLASSES for action in cls.create_instances())
    available = (action for action in actions if item is None or action.is_available(item))
    return sorted(available, key=lambda action: not action.reversible)


def get_action(name: str) -> QueueAction | None:
    """Return the action called `name`, or None if there is none."""
    return next((action for action in get_actions() if action.name == name), None)

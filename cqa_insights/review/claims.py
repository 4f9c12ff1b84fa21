"""Claims: short exclusive reservations of items by a moderator."""

from collections.abc import Collection
from datetime import timedelta

from django.utils.translation import gettext

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import User
from cqa_insights.models import ReviewItem
from cqa_insights.models.base import now
from cqa_insights.review import permissions, wording
from cqa_insights.review.batches import BatchResult, ConflictError, apply_to_items

CLAIM_DURATION = timedelta(minutes=10)


def claim_items(user: User, ids: Collection[int]) -> BatchResult:
    """Reserve the items with `ids` for `user`, for `CLAIM_DURATION`."""

    def claim_item(item: ReviewItem) -> None:
        check_available(user, item)
        if not permissions.can_approve(user, item):
            raise ConflictError("own_post")
        item.claimed_by, item.claimed_until = get_forum().author_key(user), now() + CLAIM_DURATION

    return apply_to_items(user, ids, claim_item)


def release_items(user: User, ids: Collection[int]) -> BatchResult:
    """End the claims of `user` on the items with `ids`."""

    def release_item(item: ReviewItem) -> None:
        check_available(user, item)
        item.claimed_by, item.claimed_until = "", None

    return apply_to_items(user, ids, release_item)


def check_available(user: User, item: ReviewItem) -> None:
    """Raise `ConflictError` if `item` is resolved, or is claimed by someone other than `user`."""
    if item.state != ReviewItem.State.OPEN:
        name = _get_moderator_name(item.decided_by)
        raise ConflictError("decided", wording.describe_resolution(item, name))
    if item.claimant not in ("", get_forum().author_key(user)):
        raise ConflictError("claimed", _get_moderator_name(item.claimant))


def _get_moderator_name(moderator: str) -> str:
    return get_forum().author_names([moderator]).get(moderator) or gettext("A former moderator")

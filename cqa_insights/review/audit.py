"""The audit log: each decision and change of settings, with its actor and model version."""

from django.db.models import Q, QuerySet

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import User
from cqa_insights.models import AuditEntry, ReviewItem
from cqa_insights.review import permissions, queue


def log_event(
    user: User | None,
    event: str,
    item: ReviewItem | None = None,
    version: int | None = None,
    note: str = "",
    text: str = "",
) -> None:
    """Log `event`. `user` is None if the app acted, or if the actor in the forum is unknown."""
    actor = get_forum().author_key(user) if user else ""
    entry = AuditEntry(actor=actor, event=event, item=item, version=version, note=note, text=text)
    if item:
        entry.risk, entry.version = item.risk, item.version
        entry.action, entry.decision, entry.note = item.action, item.decision, note or item.reason
    entry.save()


def get_entries(user: User) -> QuerySet[AuditEntry]:
    """Return the entries that `user` may read, newest first."""
    entries = AuditEntry.objects.select_related("item").order_by("-pk")
    if get_forum().remit(user).everything:
        return entries
    condition = Q(item__in=queue.get_items(user))
    if permissions.can_configure(user):
        condition |= Q(item=None)
    return entries.filter(condition)

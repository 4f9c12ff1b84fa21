"""The workers' durable queue of threads that may have changed."""

from collections.abc import Iterable

import msgspec
from django.db import models

from cqa_insights import keys
from cqa_insights.history.events import Event
from cqa_insights.models.base import BaseModel, MomentField, now


class ChangeRecord(BaseModel):
    """A possible change to a thread. It has no unique key, so concurrent inserts never block."""

    class Kind(models.IntegerChoices):
        CHANGED = 0
        DELETED = 1  # `data` holds the post's events before the deletion
        CASCADED = 2  # the same, for a post deleted by a cascade

    thread = models.CharField(max_length=keys.MAX_LENGTH, db_index=True)
    post = models.CharField(max_length=keys.MAX_LENGTH, blank=True)
    kind = models.PositiveSmallIntegerField(choices=Kind.choices, default=Kind.CHANGED)
    actor = models.CharField(max_length=keys.MAX_LENGTH, blank=True)
    update_fields = models.TextField(blank=True)  # space-separated; empty if any may have changed
    data = models.TextField(blank=True)
    at = MomentField(default=now)

    def __str__(self) -> str:
        return f"{self.thread}: {self.get_kind_display()}"

    @staticmethod
    def serialize_events(events: Iterable[Event]) -> str:
        return msgspec.json.encode(list(events)).decode()

    @property
    def events(self) -> list[Event]:
        return msgspec.json.decode(self.data or "[]", type=list[Event])

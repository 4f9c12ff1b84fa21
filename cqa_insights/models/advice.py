"""The table through which a draft question reaches a worker and its advice returns."""

from datetime import timedelta
from uuid import uuid4

from django.db import models

from cqa_insights import keys
from cqa_insights.models.base import BaseModel, MomentField, now

DRAFT_TTL = timedelta(seconds=20)


class DraftQuerySet(models.QuerySet["Draft"]):
    def unexpired(self) -> "DraftQuerySet":
        return self.filter(sent_at__gt=now() - DRAFT_TTL)

    def expired(self) -> "DraftQuerySet":
        return self.filter(sent_at__lte=now() - DRAFT_TTL)


class Draft(BaseModel):
    """A worker clears the text after reading it. Fetching the advice deletes the row."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    author = models.CharField(max_length=keys.MAX_LENGTH, db_index=True)
    sent_at = MomentField(default=now)
    title = models.TextField(blank=True)
    body = models.TextField(blank=True)
    ready = models.BooleanField(default=False)
    suggestions = models.JSONField(default=list)  # keys of `api.advice.SUGGESTIONS`
    similar = models.JSONField(default=list)  # [key, cosine], nearest first, unfiltered

    objects = DraftQuerySet.as_manager()

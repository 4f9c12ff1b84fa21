"""The URL of the queue."""

from contextlib import suppress

from django.urls import NoReverseMatch, reverse

SITE_NAME = "cqa_moderation"


def get_queue_url() -> str:
    """Return the queue's path in the moderation site, or else in the admin, or else ""."""
    for name in (f"{SITE_NAME}:queue", "admin:cqa_insights_reviewitem_changelist"):
        with suppress(NoReverseMatch):
            return reverse(name)
    return ""

"""The daily email to subscribed moderators. It is plain text, so post titles cannot add markup."""

import logging
from datetime import timedelta
from urllib.parse import urljoin

from django.conf import settings
from django.core.mail import send_mail
from django.utils import translation
from django.utils.translation import gettext as _

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import User
from cqa_insights.insights import InsightReader
from cqa_insights.models import Subscription
from cqa_insights.models.base import now
from cqa_insights.review import permissions, queue, wording

logger = logging.getLogger(__name__)

SEND_INTERVAL = timedelta(days=1)
RETRY_DELAY = timedelta(hours=1)
MAX_LIST_LENGTH = 5


def subscribe(user: User, queue_url: str) -> None:
    """Send `user` the digest, in the active language, with links relative to `queue_url`."""
    language = translation.get_language() or settings.LANGUAGE_CODE
    defaults = {"queue_url": queue_url, "language": language}
    Subscription.objects.update_or_create(moderator=get_forum().author_key(user), defaults=defaults)


def unsubscribe(user: User) -> None:
    Subscription.objects.filter(moderator=get_forum().author_key(user)).delete()


def is_subscribed(user: User) -> bool:
    return Subscription.objects.filter(moderator=get_forum().author_key(user)).exists()


def get_email_address(user: User) -> str:
    return getattr(user, user.get_email_field_name(), "") or ""


def send_due_digests() -> None:
    """Send each digest that is due, once even if several workers call this."""
    due = list(Subscription.objects.filter(due_at__lte=now()))
    moderators = permissions.get_moderators_by_key() if due else {}
    for subscription in due:
        row = Subscription.objects.filter(pk=subscription.pk)
        is_acquired = row.filter(due_at=subscription.due_at).update(due_at=now() + SEND_INTERVAL)
        user = moderators.get(subscription.moderator)
        if is_acquired and user and get_email_address(user):
            try:
                with translation.override(subscription.language):
                    _send_digest(user, subscription.queue_url)
            except Exception:
                logger.exception("Could not send the digest to moderator %s", subscription.pk)
                row.update(due_at=now() + RETRY_DELAY)


def _send_digest(user: User, queue_url: str) -> None:
    pending = queue.filter_items(queue.get_items(user))
    count = queue.count_items(pending)
    unanswered = InsightReader(user).list_unanswered(MAX_LIST_LENGTH)
    if not (count or unanswered):
        return
    lines = [_("Waiting for review: %s") % wording.format_count(count)]
    for cluster in queue.get_pending_clusters(pending, None, MAX_LIST_LENGTH):
        if readable := queue.filter_readable(user, cluster):
            first, *others = readable
            suffix = f" (+{len(others)})" if others else ""
            lines += [f"  {first.risk:4.0%}  {_format_title(first.heading)}{suffix}"]
    lines += [queue_url]
    if unanswered:
        lines += ["", _("Questions that need an answer:")]
    for question in unanswered:
        lines += [f"  {_format_title(question.title)}", f"  {urljoin(queue_url, question.url)}"]
    lines += ["", _("To stop these emails, open the queue's settings.")]
    subject = _("Moderation digest: %s waiting") % wording.format_count(count)
    send_mail(subject, "\n".join(lines), None, [get_email_address(user)])


def _format_title(title: str) -> str:
    return " ".join(title.split())[:200]

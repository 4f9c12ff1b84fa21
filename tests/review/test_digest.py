from unittest.mock import patch

import pytest
from django.core.mail.backends.locmem import EmailBackend
from django.utils import timezone

from cqa_insights.models import Subscription
from cqa_insights.review import digest
from tests.helpers import create_question, create_topic, create_user

URL = "https://forum.example/moderate/"


def subscribe_user(user):
    user.email = f"{user.username}@forum.example"
    user.save()
    digest.subscribe(user, URL)
    return user


def test_digest_is_plain_text_once_a_day(flag_question, work, moderator, mailoutbox):
    good = create_question("How long should rye rest?")
    flag_question(title="<b>Pills</b>\r\nBcc: someone@else.example")
    subscribe_user(moderator)
    digest.send_due_digests()
    digest.send_due_digests()
    (mail,) = mailoutbox
    assert (mail.subject, mail.recipients()) == ("Moderation digest: 1 waiting", [moderator.email])
    assert mail.message().get_content_type() == "text/plain"
    assert " 80%  <b>Pills</b> Bcc: someone@else.example\n" in mail.body
    assert f"How long should rye rest?\n  https://forum.example/questions/{good.pk}/" in mail.body


def test_digest_lists_only_moderated_topics(flag_question, mailoutbox):
    create_topic("bread").members.add(subscribe_user(create_user("baker")))
    subscribe_user(create_user("no_longer_a_moderator"))
    flag_question(title="About bread")
    flag_question(title="Members only", topic=create_topic("secret", is_private=True))
    digest.send_due_digests()
    (mail,) = mailoutbox
    assert "About bread" in mail.body
    assert "Members only" not in mail.body


@pytest.mark.usefixtures("forum")
def test_empty_digest_is_not_sent(moderator, mailoutbox):
    subscribe_user(moderator)
    digest.send_due_digests()
    assert not mailoutbox


def test_failed_send_is_retried_after_delay(flag_question, moderator, mailoutbox, monkeypatch):
    flag_question()
    subscribe_user(moderator)
    start = timezone.now()
    with patch.object(EmailBackend, "send_messages", side_effect=OSError) as send_messages:
        digest.send_due_digests()
    assert send_messages.call_count == 1
    retry_at = Subscription.objects.get().due_at
    assert start + digest.RETRY_DELAY <= retry_at <= timezone.now() + digest.RETRY_DELAY

    digest.send_due_digests()
    assert not mailoutbox
    monkeypatch.setattr(digest, "now", lambda: retry_at)
    digest.send_due_digests()
    assert [mail.recipients() for mail in mailoutbox] == [[moderator.email]]

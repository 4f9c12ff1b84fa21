import json
from datetime import timedelta

import pytest
from django.apps import apps
from django.contrib.auth.models import AnonymousUser, User
from django.utils import timezone

from cqa_insights import privacy
from cqa_insights.history.facts import get_author_subject
from cqa_insights.models import LedgerEvent, LedgerPost, StoredFact, Vector
from cqa_insights.models.features import hash_name
from cqa_insights.workers import retention
from example_site.forum.models import Question
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    create_user,
    get_key,
    run_commit_hooks,
)


def dump_tables():
    """Return the content of all this app's tables as one string."""
    models = apps.get_app_config("cqa_insights").get_models()
    return repr([list(model._base_manager.values()) for model in models])


@pytest.fixture
def user(work):
    """Return a user with an edited question, an answer, a comment and a hard-deleted post."""
    question = create_question("Secret title", by="user", body="Secret first draft")
    other = create_question("Public question")
    create_answer(question, "Public answer")
    create_answer(other, "Secret answer", by="user")
    other.comments.create(author=create_user("user"), body="Comment")
    work()
    question.body = "Secret second draft"
    question.save()
    work()
    create_question("Secret and deleted", by="user").delete()
    run_commit_hooks()
    return create_user("user")


@pytest.mark.parametrize("erase", [privacy.erase_user, User.delete])
def test_erasure_is_complete_and_permanent(work, user, erase):
    author = str(user.pk)
    assert "Secret first draft" in dump_tables()
    erase(user)
    run_commit_hooks()
    for _ in range(2):
        assert "Secret" not in dump_tables()
        assert not LedgerEvent.objects.filter(author=author).exists()
        assert not LedgerPost.objects.filter(author=author).exists()
        assert not StoredFact.objects.filter(subject=hash_name(get_author_subject(author))).exists()
        assert {vector.post.body[:6] for vector in Vector.objects.all()} == {"Public", "I feed"}
        Question.objects.filter(title="Secret title").update(body="Secret third draft")
        work()


def test_post_written_after_erasure_is_stored(work, user):
    privacy.erase_user(user)
    question = create_question("A new start", by="user")
    work()
    assert LedgerPost.objects.get(pk=get_key(question)).title == "A new start"


def test_export_has_every_revision_and_no_other_author(work, user):
    work()
    exported = json.dumps(privacy.export_user(user))
    for text in ("first draft", "second draft", "Secret answer", "Secret and deleted", "risk"):
        assert text in exported
    assert "Public" not in exported


def test_pruned_text_is_stored_again_when_the_post_is_restored(work, configure):
    configure(REMOVED_TEXT_DAYS=30)
    start = timezone.now()
    fields = {"created_at": start - timedelta(days=60), "deleted_by": create_moderator()}
    old = create_question("Long gone", deleted_at=start - timedelta(days=31), **fields)
    create_question("Just gone", deleted_at=start - timedelta(days=29), **fields)
    work()
    retention.prune_text()
    old.save()
    work()
    assert "Long gone" not in dump_tables()
    assert "Just gone" in dump_tables()
    assert LedgerPost.objects.get(pk=get_key(old)).removed_at
    assert not Vector.objects.filter(post=get_key(old)).exists()

    old.deleted_at = None
    old.save()
    work()
    assert LedgerPost.objects.get(pk=get_key(old)).title == "Long gone"


def test_unsynced_posts_are_erased_with_their_author(work):
    create_question("Secret title", by="user")
    create_answer(create_question("Public question"), "Secret answer", by="user")
    create_user("user").delete()
    work()
    assert "Secret" not in dump_tables()
    assert LedgerPost.objects.filter(erased=True).count() == 2


def test_sweep_detects_an_unrecorded_erasure(work, user, monkeypatch):
    work()
    with monkeypatch.context() as patch:
        patch.setattr(privacy, "atomic_with_lock_timeout", None)
        user.delete()
        run_commit_hooks()
    assert "Secret" in dump_tables()
    work()
    work()
    assert "Secret" not in dump_tables()


def test_clearing_a_post_author_does_not_erase_the_user(work, user):
    Question.objects.filter(title="Secret title").update(author=None)
    work()
    work()
    assert "Secret answer" in dump_tables()


@pytest.mark.parametrize("function", [privacy.erase_user, privacy.export_user])
def test_user_without_a_key_is_rejected(work, function):
    Question.objects.create(title="By a guest", topic=create_topic())
    work()
    with pytest.raises(ValueError, match="has no key"):
        function(AnonymousUser())
    assert "By a guest" in dump_tables()

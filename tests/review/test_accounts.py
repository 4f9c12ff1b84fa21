"""Deleting and merging accounts whose posts the forum keeps."""

from datetime import timedelta

import pytest
from django.db import models
from django.utils import timezone

from cqa_insights.history.facts import get_author_subject
from cqa_insights.models import LedgerEvent, LedgerPost, ReviewItem, StoredFact, Vector
from cqa_insights.models.features import hash_name
from example_site.forum.models import Answer, Question
from tests.helpers import create_answer, create_question, create_user, get_key, run_commit_hooks
from tests.review.fixtures import decide_item, edit_post, get_item, undo_item
from tests.test_privacy import dump_tables


@pytest.mark.parametrize("scored_first", [True, False])
def test_deleted_authors_posts_stay_in_the_queue(forum, work, moderator, client, scored_first):
    question = create_question("Secret title", "spammer", body="Secret cheap pills risk=90")
    answer = create_answer(create_question(), "Secret answer risk=80", by="spammer")
    if scored_first:
        work()
    create_user("spammer").delete()
    work()
    assert list(ReviewItem.objects.values_list("post", "state", "author", "risk")) == [
        (get_key(question), "open", "", 0.9),
        (get_key(answer), "open", "", 0.8),
    ]
    client.force_login(moderator)
    for path in ("/moderate/", "/cqa/api/queue/"):
        content = client.get(path).content.decode()
        assert "Secret title" in content
        assert "Secret answer" in content

    assert decide_item(moderator, get_item(answer), "remove").succeeded
    work()
    assert undo_item(moderator, get_item(answer)).succeeded
    assert decide_item(moderator, get_item(question), "delete").succeeded
    work()
    assert get_item(answer).state == "open"
    assert not Answer.objects.get().deleted_at
    assert "Secret" not in dump_tables()
    assert not Vector.objects.filter(post__in=[get_key(question), get_key(answer)]).exists()


@pytest.mark.parametrize("edited_first", [True, False])
def test_erased_old_post_is_flagged_only_if_it_is_edited(forum, work, edited_first):
    last_year = timezone.now() - timedelta(days=365)
    untouched = create_question(by="spammer", body="risk=90", created_at=last_year)
    edited = create_question(by="spammer", created_at=last_year)
    work()
    if edited_first:
        edit_post(edited, "Secret risk=90")
    create_user("spammer").delete()
    if not edited_first:
        work()
        edit_post(edited, "Secret risk=90")
    work()
    assert (get_item(untouched), get_item(edited).state) == (None, "open")
    assert "Secret" not in dump_tables()


@pytest.mark.parametrize("scored_first", [True, False])
@pytest.mark.parametrize("deleted_first", [True, False])
@pytest.mark.parametrize("method", ["save", "update"])
def test_merge_erases_only_unmoved_posts(forum, work, scored_first, deleted_first, method):
    question = create_question("Kept title", "duplicate", body="risk=90")
    answer = create_answer(question, "Kept answer", by="duplicate")
    unmoved = create_question("Secret title", "duplicate")
    old, new = str(create_user("duplicate").pk), str(create_user("survivor").pk)
    if scored_first:
        work()
    if deleted_first:
        create_user("duplicate").delete()
    for post in (question, answer):
        if method == "update":
            type(post).objects.filter(pk=post.pk).update(author=new)
        else:
            post.author = create_user("survivor")
            post.save()
    if not deleted_first:
        create_user("duplicate").delete()
    run_commit_hooks()
    assert not LedgerEvent.objects.filter(author=old).exists()
    assert not ReviewItem.objects.filter(author=old).exists()
    work()
    work()
    assert set(LedgerPost.objects.values_list("key", "author", "body")) == {
        (get_key(question), new, "risk=90"),
        (get_key(answer), new, "Kept answer"),
        (get_key(unmoved), "", ""),
    }
    item = get_item(question)
    assert (item.state, item.author, item.title) == ("open", new, "Kept title")
    assert StoredFact.objects.filter(subject=hash_name(get_author_subject(new))).exists()
    assert "Secret" not in dump_tables()


def test_ledger_and_the_item_follow_a_change_of_author(flag_question, work):
    question, _ = flag_question()
    Question.objects.update(author=create_user("other"))
    work()
    author = str(create_user("other").pk)
    assert LedgerPost.objects.get().author == get_item(question).author == author
    assert LedgerEvent.objects.get().event.author == author


def test_anonymized_post_is_erased_with_its_author(flag_question, work):
    question, _ = flag_question(title="Secret title")
    Question.objects.update(author=None)
    work()
    assert (get_item(question).author, get_item(question).title) == ("", "Secret title")
    create_user("asker").delete()
    run_commit_hooks()
    assert "Secret" not in dump_tables()


@pytest.mark.parametrize("scored_first", [True, False])
def test_placeholder_account_is_not_a_merge(forum, work, monkeypatch, scored_first):
    relation = Question._meta.get_field("author").remote_field
    monkeypatch.setattr(relation, "on_delete", models.SET(lambda: create_user("deleted")))
    question = create_question("Secret title", "leaver", body="risk=90")
    if scored_first:
        work()
    create_user("leaver").delete()
    work()
    assert Question.objects.get().author == create_user("deleted")
    assert get_item(question).state == "open"
    assert "Secret" not in dump_tables()

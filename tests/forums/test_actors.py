"""The attribution of deletions, with the README's settings and no `InsightsMiddleware`."""

from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.contrib import admin
from django.contrib.admin.models import CHANGE, DELETION, LogEntry
from django.contrib.auth.models import Permission
from django.utils import timezone

from cqa_insights import capture
from cqa_insights.forums import get_forum
from cqa_insights.models import ChangeRecord, LedgerEvent
from example_site.forum.models import Question
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_user,
    get_key,
    run_commit_hooks,
)

pytestmark = pytest.mark.django_db

MODELS = ("Question", "Answer")


@pytest.fixture(autouse=True)
def _readme_settings(settings, configure):
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if "cqa_insights" not in name]
    question, answer = ({"model": f"forum.{name}", "deleted_by": False} for name in MODELS)
    configure(FORUM={"question": question, "answer": answer, "visible": "moderators"})


def get_deletion(post_key, thread_key=None):
    thread_key = thread_key or post_key
    deletion = LedgerEvent.objects.load_threads([thread_key])[thread_key].states[post_key].deleted
    return deletion.reason or deletion.by


def delete_in_admin(client, question, is_bulk):
    data = {"post": "yes", "action": "delete_selected", "_selected_action": [question.pk]}
    path = "" if is_bulk else f"{question.pk}/delete/"
    assert client.post(f"/admin/forum/question/{path}", data).status_code == 302


@pytest.mark.parametrize("is_bulk", [False, True])
def test_a_hard_deletion_in_the_admin_is_attributed_to_a_moderator(work, admin_client, is_bulk):
    answer = create_answer(question := create_question())
    delete_in_admin(admin_client, question, is_bulk)
    work()
    assert get_deletion(get_key(question)) == "moderator"
    assert get_deletion(get_key(answer), get_key(question)) == "cascade"


@pytest.mark.parametrize(("username", "expected"), [("asker", "author"), ("staff", "moderator")])
def test_a_bulk_soft_deletion_that_sends_no_signal(work, client, monkeypatch, username, expected):
    def soft_delete(request, queryset):
        queryset.update(deleted_at=timezone.now())

    monkeypatch.setattr(admin.site._registry[Question], "delete_queryset", soft_delete)
    question, user = create_question(), create_user(username)
    user.is_staff = True
    user.save()
    user.user_permissions.set(Permission.objects.filter(codename__regex="(view|delete)_question"))
    work()
    client.force_login(user)
    delete_in_admin(client, question, is_bulk=True)
    work()
    assert get_deletion(get_key(question)) == expected


@pytest.mark.parametrize("flag", [CHANGE, DELETION])
@pytest.mark.parametrize(("age_days", "expected"), [(0, "moderator"), (1, "unknown")])
def test_a_soft_deletion_matches_only_a_simultaneous_log_entry(work, rf, flag, age_days, expected):
    question, request = create_question(), rf.post("/")
    request.user = create_moderator()
    Question.objects.update(deleted_at=timezone.now())
    admin.site._registry[Question].log_change(request, question, "")
    LogEntry.objects.update(action_flag=flag, action_time=timezone.now() - timedelta(days=age_days))
    work()
    assert get_deletion(get_key(question)) == expected


@pytest.mark.parametrize(("username", "expected"), [("asker", "author"), ("mod", "moderator")])
def test_a_soft_deletion_in_the_forums_own_view(work, client, username, expected):
    question, _moderator = create_question(), create_moderator()
    client.force_login(create_user(username))
    client.post(f"/questions/{question.pk}/delete/")
    work()
    assert get_deletion(get_key(question)) == expected


def test_the_actor_is_known_under_asgi(async_client):
    question, user = create_question(), create_moderator()
    async_client.force_login(user)
    async_to_sync(async_client.post)(f"/questions/{question.pk}/delete/")
    run_commit_hooks()
    assert ChangeRecord.objects.filter(post=get_key(question), actor=str(user.pk)).exists()


def test_a_deletion_after_a_request_is_not_attributed_to_its_user(work, client):
    question = create_question()
    question_key = get_key(question)
    client.force_login(create_moderator())
    client.get(question.get_absolute_url())
    question.delete()
    work()
    assert get_deletion(question_key) == "unknown"


@pytest.mark.parametrize("has_middleware", [False, True])
@pytest.mark.parametrize(("username", "record_count"), [("mod", 1), ("asker", 0)])
def test_a_moderators_update_without_a_signal_is_recorded(
    client, settings, monkeypatch, has_middleware, username, record_count
):
    settings.MIDDLEWARE += ["cqa_insights.middleware.InsightsMiddleware"] * has_middleware
    question, user = create_question(), create_moderator()
    run_commit_hooks()
    ChangeRecord.objects.all().delete()
    monkeypatch.setattr(get_forum(), "get_updated_row", {"/hide/": question}.get)
    monkeypatch.setattr("django.db.transaction.on_commit", lambda callback, using: callback())
    client.force_login(create_user(username))
    client.get("/hide/")
    client.post("/hide/")
    assert (
        list(ChangeRecord.objects.values_list("actor", flat=True)) == [str(user.pk)] * record_count
    )


def test_a_hard_deletion_without_a_change_record_is_found_in_the_log(work, admin_client):
    question = create_question()
    work()
    with capture.paused():
        delete_in_admin(admin_client, question, is_bulk=False)
    LogEntry.objects.update(action_time=timezone.now() - timedelta(days=1))
    work()
    assert get_deletion(get_key(question)) == "moderator"

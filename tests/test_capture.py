import asyncio
import json
from unittest import mock

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models.signals import post_migrate, pre_migrate
from django.test.utils import CaptureQueriesContext

from cqa_insights import capture
from cqa_insights.forums import get_forum
from cqa_insights.middleware import InsightsMiddleware
from cqa_insights.models import ChangeRecord, LedgerPost
from example_site.forum.models import Question
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    create_user,
    create_vote,
    get_key,
    run_commit_hooks,
)

pytestmark = pytest.mark.django_db


def get_statements(queries, prefix):
    return [query["sql"] for query in queries if query["sql"].startswith(prefix)]


def test_a_change_is_recorded_on_commit():
    question = create_question()
    assert not ChangeRecord.objects.exists()
    run_commit_hooks()
    assert [change.thread for change in ChangeRecord.objects.all()] == [get_key(question)]


def test_a_rollback_records_no_change():
    with transaction.atomic():
        create_question().delete()
        transaction.set_rollback(True)
    run_commit_hooks()
    assert not ChangeRecord.objects.exists()


def test_a_rolled_back_post_is_not_recorded_with_a_later_commit(work):
    with transaction.atomic():
        create_question("Never happened").delete()
        transaction.set_rollback(True)
    create_question("Happened")
    work()
    assert [post.title for post in LedgerPost.objects.all()] == ["Happened"]


def test_one_commit_costs_one_write():
    question = create_question()
    question.save()
    create_vote(create_answer(question))
    with CaptureQueriesContext(connection) as queries:
        run_commit_hooks()
    assert len(get_statements(queries, "INSERT")) == 1


def test_a_request_with_many_commits_costs_one_write(rf):
    def view(request):
        for _ in range(3):
            create_question()
            run_commit_hooks()

    with CaptureQueriesContext(connection) as queries:
        InsightsMiddleware(view)(rf.get("/"))
    assert sum("cqa_insights_changerecord" in sql for sql in get_statements(queries, "INSERT")) == 1
    assert ChangeRecord.objects.count() == 3


def test_the_middleware_keeps_an_async_site_async(rf):
    async def view(request):
        return "response"

    assert asyncio.run(InsightsMiddleware(view)(rf.get("/"))) == "response"


@pytest.mark.parametrize(
    ("username", "is_label"), [("asker", False), ("mod", True), ("other", False)]
)
def test_a_deletion_is_attributed_to_the_request_user(work, rf, username, is_label):
    question, request = create_question(), rf.post("/")
    create_moderator()
    request.user = create_user(username)
    InsightsMiddleware(lambda request: question.delete())(request)
    work()
    assert bool(LedgerPost.objects.get().removed_at) == is_label


def test_deleting_a_thread_reads_it_once():
    def count_queries(answer_count):
        question = create_question()
        for _ in range(answer_count):
            create_vote(create_answer(question))
        question = Question.objects.get(pk=question.pk)
        with CaptureQueriesContext(connection) as queries:
            question.delete()
        return len(queries)

    assert count_queries(2) == count_queries(20)


def test_fixtures_migrations_and_paused_blocks_record_no_change(tmp_path):
    from django.apps import apps

    row = {
        "model": "forum.question",
        "pk": 90,
        "fields": {"title": "t", "topic": create_topic().pk},
    }
    (tmp_path / "rows.json").write_text(json.dumps([row]))
    call_command("loaddata", tmp_path / "rows.json", verbosity=0)
    with capture.paused():
        create_question()
    config = apps.get_app_config("cqa_insights")
    kwargs = {"app_config": config, "verbosity": 0, "interactive": False, "using": "default"}
    pre_migrate.send(config, **kwargs)
    create_question()
    post_migrate.send(config, **kwargs)
    run_commit_hooks()
    assert (Question.objects.count(), ChangeRecord.objects.count()) == (3, 0)


@pytest.mark.parametrize("method", ["thread_key", "post_key", "read"])
def test_an_adapter_that_raises_breaks_no_save_or_delete(monkeypatch, caplog, method):
    def raise_error(*args):
        raise RuntimeError("broken adapter")

    monkeypatch.setattr(get_forum(), method, raise_error)
    create_question().delete()
    run_commit_hooks()
    assert not Question.objects.exists()
    assert "broken adapter" in caplog.text


def test_missing_tables_break_no_save(monkeypatch, caplog):
    monkeypatch.setattr(ChangeRecord._meta, "db_table", "cqa_insights_missing")
    create_question()
    run_commit_hooks()
    assert Question.objects.exists()
    assert "The sweep will find it" in caplog.text


def test_rolled_back_changes_are_not_saved_by_the_next_commit():
    with transaction.atomic():
        create_question()
        create_question()
        transaction.set_rollback(True)
    question = create_question(id=99)
    run_commit_hooks()
    assert [change.thread for change in ChangeRecord.objects.all()] == [get_key(question)]


def test_a_bulk_deletion_reads_a_limited_number_of_threads(work, monkeypatch):
    monkeypatch.setattr(capture, "MAX_THREADS_READ", 2)
    for _ in range(4):
        create_question()
    work()
    with mock.patch.object(get_forum(), "read", wraps=get_forum().read) as read:
        Question.objects.all().delete()
    work(sweeping=False)
    assert read.call_count == 2
    assert LedgerPost.objects.filter(deleted=True).count() == 4

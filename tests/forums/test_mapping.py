"""The mapping's defaults, and edge cases of its rows."""

from datetime import UTC, datetime, timedelta, timezone
from io import StringIO

import pytest
from django.contrib.auth.models import AnonymousUser, User
from django.core.management import call_command
from django.db.models import FETCH_RAISE
from msgspec.structs import replace

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import UNDATED
from cqa_insights.forums.cleaning import MIN_DATETIME
from cqa_insights.forums.tables import normalize_datetime
from cqa_insights.models import ChangeRecord, LedgerPost, QuestionInsight
from example_site.forum.models import Answer, AnswerVote, Question
from tests.forums import test_docs
from tests.forums.test_checks import build_mapping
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

EAST, WEST = timezone(timedelta(hours=14)), timezone(timedelta(hours=-12))


class ReplicaRouter:
    """Send reads of the forum and its users to an alias that does not exist."""

    def db_for_read(self, model, **hints):
        return "default" if model._meta.app_label == "cqa_insights" else "replica"

    def db_for_write(self, model, **hints):
        return "default"


@pytest.mark.parametrize("rule", ["everyone", "members"])
def test_a_named_rule_excludes_a_private_category(configure, rule):
    configure(FORUM=build_mapping(visible=rule))
    public, private = (
        create_answer(create_question()),
        create_answer(create_question(topic=create_topic("staff", is_private=True))),
    )
    posts = {get_key(post) for answer in (public, private) for post in (answer, answer.question)}
    assert get_forum().visible(create_user("reader"), posts) == {
        get_key(public),
        get_key(public.question),
    }
    assert get_forum().visible(create_moderator(), posts) == posts


def test_an_empty_filter_permits_every_question(configure):
    configure(FORUM=build_mapping(visible={}))
    posts = {get_key(create_question(topic=create_topic("staff", is_private=True)))}
    assert get_forum().visible(AnonymousUser(), posts) == posts


def test_a_default_manager_may_be_distinct(configure, monkeypatch):
    configure(FORUM=build_mapping())
    posts = [get_key(create_question("Listed")), get_key(create_question("Unlisted"))]
    listed = Question.objects.filter(title="Listed").distinct()
    get_forum().check()
    monkeypatch.setattr(Question._default_manager, "get_queryset", listed.all)
    assert get_forum().visible(AnonymousUser(), posts) == {posts[0]}


@pytest.mark.parametrize("is_active", [True, False])
def test_an_active_superuser_moderates_regardless_of_the_filter(configure, is_active):
    configure(FORUM=build_mapping(moderators={"groups__name": "Moderators"}))
    user = User.objects.create_superuser("root", is_active=is_active)
    assert get_forum().remit(user).everything == is_active
    assert list(get_forum().moderators()) == [user] * is_active


@pytest.mark.parametrize("adapter", ["mapping", "tables"])
def test_an_adapter_reads_the_primary(settings, configure, adapter):
    answer = create_answer(create_question())
    posts, author = [get_key(answer.question), get_key(answer)], str(answer.author_id)
    settings.DATABASE_ROUTERS = [ReplicaRouter()]
    configure(FORUM=build_mapping(moderators={"is_staff": True}, answer__votes="votes"))
    forum = (
        get_forum()
        if adapter == "mapping"
        else test_docs.run_example(test_docs.ADAPTER)["MyForum"]()
    )

    assert [event.id for event in forum.read(posts)] == posts
    assert forum.list_threads("", 5)[0] == posts[:1]
    assert forum.visible(AnonymousUser(), posts) == set(forum.urls(posts)) == set(posts)
    assert forum.author_names([author]) == {author: "answerer"}
    assert forum.groups() == []
    if adapter == "mapping":
        assert forum.thread_key(AnswerVote(post_id=answer.pk)) == posts[0]
        assert (list(forum.moderators()), bool(forum.remit(answer.author))) == ([], False)


@pytest.mark.parametrize("model", [Answer, AnswerVote])
@pytest.mark.parametrize("method", ["save", "delete"])
def test_a_row_that_blocks_fetching_is_recorded(model, method, caplog):
    create_vote(answer := create_answer(create_question()))
    run_commit_hooks()
    ChangeRecord.objects.all().delete()
    getattr(model.objects.fetch_mode(FETCH_RAISE).only("created_at").get(), method)()
    run_commit_hooks()
    assert {record.thread for record in ChangeRecord.objects.all()} == {get_key(answer.question)}
    assert not caplog.records


def test_a_custom_adapter_may_follow_a_relation_that_is_blocked(monkeypatch):
    answer = create_answer(create_question())
    run_commit_hooks()
    ChangeRecord.objects.all().delete()
    monkeypatch.setattr(get_forum(), "thread_key", lambda row: get_key(row.question))
    Answer.objects.fetch_mode(FETCH_RAISE).get().save()
    run_commit_hooks()
    assert ChangeRecord.objects.get().thread == get_key(answer.question)


def test_minimum_and_maximum_datetimes_are_clamped(settings):
    assert normalize_datetime(datetime.min.replace(tzinfo=EAST)) == MIN_DATETIME
    assert normalize_datetime(datetime.max.replace(tzinfo=WEST)) == UNDATED
    settings.TIME_ZONE = "Asia/Kolkata"
    assert normalize_datetime(datetime.fromisoformat("0001-01-01")) == MIN_DATETIME


@pytest.mark.parametrize(
    "at",
    [
        datetime.min.replace(tzinfo=UTC),
        datetime.min.replace(tzinfo=EAST),
        datetime.max.replace(tzinfo=WEST),
    ],
)
def test_a_thread_dated_in_year_1_or_9999_is_scored(work, monkeypatch, at):
    create_vote(create_answer(question := create_question()))
    create_answer(question, deleted_at=question.created_at, deleted_by=create_moderator())
    read = get_forum().read
    monkeypatch.setattr(get_forum(), "read", lambda keys: [replace(e, at=at) for e in read(keys)])
    work()
    call_command("cqa_dry_run", stdout=StringIO())
    assert (
        MIN_DATETIME <= LedgerPost.objects.get(pk=get_key(question)).posted_at <= datetime.now(UTC)
    )
    assert QuestionInsight.objects.filter(pk=get_key(question)).exists()

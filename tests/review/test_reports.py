"""Members' reports share the queue."""

import pytest

from cqa_insights.forums import Forum
from cqa_insights.models import LedgerPost, ReviewItem, ReviewPolicy
from cqa_insights.review import flagging, queue
from tests.review.fixtures import (
    FullForum,
    decide_item,
    edit_post,
    get_item,
    report_post,
    undo_item,
)


@pytest.fixture
def reported_question(flag_question, work):
    question, _ = flag_question(1)
    report_post(question)
    work()
    return question


def test_report_is_queued_while_paused_and_then_closed(forum, flag_question, work, moderator):
    question, _ = flag_question(1)
    ReviewPolicy.objects.update(paused=True)
    report_post(question)
    work()
    item = get_item(question)
    assert (item.source, item.priority) == ("report", flagging.REPORT_PRIORITY)
    assert list(queue.filter_items(queue.get_items(moderator), reason="report")) == [item]
    decide_item(moderator, item)
    assert (forum.open_reports, list(forum.closed_reports.values())) == ([], [False])

    report_post(question, "r2")
    work()
    assert [r["open"] for r in get_item(question).reports] == [False, True]

    forum.open_reports.clear()  # closed in the forum's own pages
    work()
    assert get_item(question).state == "withdrawn"


@pytest.mark.parametrize("reopens", [True, False])
def test_undo_reopens_report_if_supported(
    forum, reported_question, work, moderator, monkeypatch, reopens
):
    if not reopens:
        monkeypatch.setattr(FullForum, "reopen_reports", Forum.reopen_reports)
    decide_item(moderator, get_item(reported_question))
    assert undo_item(moderator, get_item(reported_question)).succeeded
    work()
    item = get_item(reported_question)
    assert (item.state, item.is_reported, bool(forum.open_reports)) == ("open", reopens, reopens)


def test_undo_keeps_earlier_reports_closed(forum, reported_question, work, moderator):
    decide_item(moderator, get_item(reported_question))
    edit_post(reported_question, "risk=90")
    work()
    decide_item(moderator, get_item(reported_question))
    assert undo_item(moderator, get_item(reported_question)).succeeded
    assert not forum.open_reports


@pytest.mark.parametrize(("action", "state"), [("remove", "removed"), ("approve", "open")])
def test_only_removal_closes_unsynced_report(forum, flag_question, work, moderator, action, state):
    question, item = flag_question()
    report_post(question)
    decide_item(moderator, item, action)
    work()
    assert (get_item(question).state, bool(forum.open_reports)) == (state, state == "open")


def test_closed_question_can_be_reported(flag_question, work, moderator):
    question, item = flag_question()
    decide_item(moderator, item, "close")
    work()
    report_post(question)
    work()
    assert (get_item(question).state, get_item(question).source) == ("open", "report")
    assert LedgerPost.objects.get().removed_at


def test_report_text_is_displayed_but_not_stored(client, reported_question, moderator):
    client.force_login(moderator)
    assert "<bdi>Rude</bdi>" in client.get("/moderate/").content.decode()
    assert "Rude" not in str(ReviewItem.objects.values().get())

from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from cqa_insights.models import LedgerThread
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    create_user,
    create_vote,
)

pytestmark = pytest.mark.django_db


def call_dry_run(*arguments):
    call_command("cqa_dry_run", *arguments, stdout=(out := StringIO()))
    return out.getvalue()


def test_it_prints_the_five_newest_threads_and_stores_nothing():
    for number in range(7):
        create_question(f"Question {number}")
    titles = [line for line in call_dry_run().splitlines() if "title:" in line]
    assert titles == [f"  title: Question {number}" for number in (6, 5, 4, 3, 2)]
    assert not LedgerThread.objects.exists()


def test_it_prints_who_can_view_each_post():
    staff = create_topic("staff", is_private=True)
    staff.members.add(create_user("insider"))
    create_question(topic=staff)
    create_vote(
        create_answer(create_question(), deleted_at=timezone.now(), deleted_by=create_moderator())
    )
    output = call_dry_run("--user", "insider")
    assert [line.strip() for line in output.splitlines() if "seen by" in line] == [
        "seen by: visitors, voter (member), mod (moderator), insider",
        "seen by: mod (moderator)",
        "seen by: mod (moderator), insider",
    ]
    assert "score 1, deleted (counts as a bad post)" in output


def test_a_post_cannot_control_the_terminal():
    create_question("\x1b[2JGone")
    assert "\x1b" not in call_dry_run()


def test_an_empty_forum_and_an_unknown_user():
    assert "no questions yet" in call_dry_run()
    with pytest.raises(CommandError, match="no user 'nobody'"):
        call_dry_run("--user", "nobody")

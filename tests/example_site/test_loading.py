from datetime import UTC, datetime, timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.utils import timezone

from cqa_insights.forums import get_forum
from cqa_insights.history import events as history
from cqa_insights.history.jsonl import write_history
from cqa_insights.history.threads import group_threads
from example_site.forum.loading import load_forum
from example_site.forum.models import Question, Topic
from example_site.simulation import simulate
from tests.helpers import create_answer, create_question

pytestmark = pytest.mark.django_db
NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)


def summarize_threads(events):
    threads = group_threads(events)
    start = threads[0].question.at
    return [
        [
            (s.post.at - start, s.post.body, s.score, s.comment_count, s.accepted, bool(s.removal))
            for s in thread.states.values()
        ]
        for thread in threads
    ]


def test_adapter_reads_back_the_loaded_history():
    load_forum(events := simulate(80))
    keys, _ = get_forum().list_threads("", 1000)
    loaded = list(get_forum().read(keys))
    assert summarize_threads(loaded) == summarize_threads(events)
    assert timezone.now() - max(event.at for event in loaded) < timedelta(hours=1)
    assert create_answer(create_question()).question.pk > max(int(key[1:]) for key in keys)


def test_scores_become_votes_and_colliding_names_stay_distinct():
    load_forum(
        [
            history.Question(at=NOON, id="a", author="moderator", topics=("C#",), body="\0"),
            history.Question(at=NOON, id="b", author="Moderator", topics=("C++",)),
            history.Score(at=NOON, post="a", value=5),
            history.Score(at=NOON, post="a", value=-2),
        ]
    )
    first, second = Question.objects.order_by("pk")
    assert sum(vote.value for vote in first.votes.all()) == -2
    assert (first.topic.name, second.topic.name) == ("C#", "C++")
    assert User.objects.count() == 3
    assert not first.author.has_perm("forum.change_question")


def test_malformed_file_loads_nothing(tmp_path):
    count = write_history(simulate(5), path := tmp_path / "forum.jsonl")
    path.write_bytes(path.read_bytes() + b"{")
    with pytest.raises(CommandError, match=rf"forum\.jsonl, line {count + 1}: "):
        call_command("load_forum", path)
    assert not Topic.objects.exists()


def test_simulated_forum_has_a_notice_and_loads_only_once(client):
    call_command("load_forum", questions=5)
    assert "history is simulated" in client.get("/").text
    with pytest.raises(CommandError, match="not empty"):
        call_command("load_forum")

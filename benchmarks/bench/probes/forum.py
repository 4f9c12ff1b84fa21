"""Load real posts into the example forum."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from itertools import accumulate, cycle, islice
from pathlib import Path

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from msgspec.structs import replace

from cqa_insights.history.events import Event
from cqa_insights.history.reading import read_history
from cqa_insights.history.threads import Thread, group_threads
from example_site.forum.loading import load_forum
from example_site.forum.models import Answer, Question
from example_site.simulation import simulate

POSTS_PER_THREAD = 3.3  # slightly below the simulation's mean


def read_newest_threads(history: Path, questions: int = 0, posts: int = 0) -> list[Thread]:
    """Return the newest threads. If `history` has fewer than `posts`, prepend shifted copies."""
    threads = group_threads(read_history(history))
    if posts:
        copies = range(posts // sum(len(thread.states) for thread in threads), -1, -1)
        span = threads[-1].question.at - threads[0].question.at
        threads = [_shift_thread(thread, copy, span) for copy in copies for thread in threads]
        totals = accumulate(len(thread.states) for thread in reversed(threads))
        questions = sum(total < posts for total in totals) + 1
    return threads[-questions:]


def _shift_thread(thread: Thread, copy: int, span: timedelta) -> Thread:
    def shift_event(event: Event) -> Event:
        ids = {n: f"{copy}-{getattr(event, n)}" for n in ("id", "post") if hasattr(event, n)}
        return replace(event, at=event.at - copy * span, **ids)

    return Thread(tuple(map(shift_event, thread.events)))


def count_questions(history: Path) -> int:
    return len(read_newest_threads(history))


def load_history(history: Path, questions: int, posts: int) -> None:
    call_command("migrate", verbosity=0)
    events = [
        event
        for thread in read_newest_threads(history, questions, posts)
        for event in thread.events
    ]
    load_forum(sorted(events, key=lambda event: event.at))
    analyze_tables()


def load_simulated(posts: int) -> int:
    """Simulate at least `posts` posts over three years, and return their number."""
    call_command("migrate", verbosity=0)
    load_forum(simulate(questions=round(posts / POSTS_PER_THREAD), days=3 * 365))
    analyze_tables()
    return Question.objects.count() + Answer.objects.count()


def get_table_sizes() -> dict[str, int]:
    """Return each table's size in bytes, including its indexes."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables")
        return dict(cursor.fetchall())


def analyze_tables() -> None:
    """Update the planner's statistics, as autovacuum would on a forum that grew over time."""
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


@cache
def get_sample_questions() -> Iterator[Question]:
    return cycle(Question.objects.filter(deleted_at=None).order_by("pk")[:300])


def create_question() -> Question:
    """Create a question with the text of a real one."""
    sample = next(get_sample_questions())
    return Question.objects.create(
        title=sample.title, body=sample.body, topic_id=sample.topic_id, author_id=sample.author_id
    )


def create_thread(size: int) -> int:
    """Create a question with `size` real answers, and return its primary key."""
    question = create_question()
    rows = Answer.objects.filter(deleted_at=None).values("body", "author_id")[:size]
    Answer.objects.bulk_create(Answer(question=question, **a) for a in islice(cycle(rows), size))
    return question.pk


def create_users(count: int, prefix: str) -> list[User]:
    return User.objects.bulk_create(User(username=f"{prefix}-{n}") for n in range(count))

"""Serve a history as of a simulated time, as a public forum without users."""

from bisect import bisect_right
from datetime import datetime
from operator import itemgetter

from msgspec.structs import replace

from cqa_insights.forums.base import Forum, Remit
from cqa_insights.history.events import Question
from cqa_insights.history.threads import group_threads
from cqa_insights.keys import answer_key, question_key


class Clock(datetime):
    at = None

    @classmethod
    def now(cls, tz=None):
        return cls.at


class ReplayedForum(Forum):
    database = "default"
    threads = {}
    timeline = []

    @classmethod
    def load(cls, events):
        question_ids = {event.id for event in events if isinstance(event, Question)}

        def convert_ids(event):
            ids = {name: getattr(event, name) for name in ("id", "post") if hasattr(event, name)}
            keys = {
                n: question_key(i) if i in question_ids else answer_key(i) for n, i in ids.items()
            }
            return replace(event, **keys)

        cls.threads = {
            thread.question.id: thread for thread in group_threads(map(convert_ids, events))
        }
        cls.timeline = sorted(
            (e.at, key) for key, thread in cls.threads.items() for e in thread.events
        )

    @classmethod
    def get_changed_threads(cls, after, until):
        first, last = (bisect_right(cls.timeline, at, key=itemgetter(0)) for at in (after, until))
        return dict.fromkeys(key for _, key in cls.timeline[first:last])

    def list_threads(self, cursor, limit):
        keys = [
            key for key, thread in reversed(self.threads.items()) if thread.question.at <= Clock.at
        ]
        end = int(cursor or 0) + limit
        return keys[end - limit : end], str(end) if end < len(keys) else ""

    def read(self, threads):
        return [event for key in threads for event in self.threads[key].as_of(Clock.at).events]

    def visible(self, user, posts):
        return set(posts)

    def remit(self, user):
        return Remit()

    def _get_empty(self, *args):
        """Stand in for the methods about tables, URLs and users, which this forum lacks."""
        return {}

    watched = thread_key = post_key = key_field = urls = _get_empty
    author_names = author_groups = groups = moderators = _get_empty

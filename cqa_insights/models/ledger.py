"""The ledger: the forum's events, and the resulting state of each thread and post."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from operator import attrgetter
from typing import Any

import msgspec
from django.db import models
from msgspec.structs import replace

from cqa_insights import keys
from cqa_insights.history.events import Answer, Event, Post, PostKind, Question, get_post_id
from cqa_insights.history.labels import Label
from cqa_insights.history.threads import Thread
from cqa_insights.models.base import BaseModel, MomentField, now
from cqa_insights.utils.bulk import chunked

POST_TYPES = tuple(kind.value for kind in PostKind)  # the `LedgerEvent.type`s that create a post


class LedgerThread(BaseModel):
    class Stage(models.IntegerChoices):
        """The background work that is pending for the thread."""

        DONE = 0
        UNREAD = 1
        UNSCORED = 2

    key = models.CharField(primary_key=True, max_length=keys.MAX_LENGTH)
    asked_at = MomentField(null=True, db_index=True)  # None until it is read
    found_at = MomentField(default=now)  # unread threads are read in this order
    fingerprint = models.CharField(max_length=32, blank=True)  # a hash of the adapter's last output
    stage = models.PositiveSmallIntegerField(choices=Stage.choices, default=Stage.DONE)
    due_at = MomentField(null=True, db_index=True)  # when its forecast is next refreshed
    failures = models.PositiveIntegerField(default=0)  # attempts since the last success
    retry_at = MomentField(null=True, db_index=True)
    error = models.CharField(max_length=300, blank=True)

    class Meta(BaseModel.Meta):
        indexes = [
            models.Index(fields=["stage", "found_at"], name="cqa_thread_unread"),
            models.Index(fields=["stage", "asked_at"], name="cqa_thread_unscored"),
        ]


class ThreadTopic(BaseModel):
    """A thread's current topics, for filtering in SQL."""

    MAX_LENGTH = 160

    thread = models.ForeignKey(LedgerThread, models.CASCADE, related_name="topics")
    name = models.CharField(max_length=MAX_LENGTH, db_index=True)

    def __str__(self) -> str:
        return self.name


class LedgerPostManager(models.Manager["LedgerPost"]):
    def set_authors(self, authors: Mapping[str, str]) -> None:
        """Apply `authors`, a map of post key to author. Events keep their rows, and their order."""
        for chunk in chunked(authors):
            posts = [LedgerPost(key=key, author=authors[key]) for key in chunk]
            rows = LedgerEvent.objects.filter(post__in=chunk, type__in=POST_TYPES)
            events = [row.set_event(replace(row.event, author=authors[row.post])) for row in rows]
            self.bulk_update(posts, ["author"])
            LedgerEvent.objects.bulk_update(events, ["author", "data"], batch_size=50)


class LedgerPost(BaseModel):
    key = models.CharField(primary_key=True, max_length=keys.MAX_LENGTH)
    thread = models.ForeignKey(LedgerThread, models.CASCADE, related_name="posts")
    kind = models.CharField(max_length=10)  # a `PostKind`
    author = models.CharField(max_length=keys.MAX_LENGTH, blank=True, db_index=True)
    posted_at = MomentField(db_index=True)
    title = models.TextField(blank=True)
    body = models.TextField(blank=True)
    format = models.CharField(max_length=8, default="html")
    text_key = models.CharField(max_length=32)  # identifies the forum's revision, even if `erased`
    edited_at = MomentField(null=True)
    score = models.BigIntegerField(default=0)
    accepted = models.BooleanField(default=False)
    approved = models.BooleanField(default=False)
    closed = models.BooleanField(default=False)
    deleted = models.BooleanField(default=False)  # or hidden, by anyone, for any reason
    deleted_at = MomentField(null=True, db_index=True)
    removed_at = MomentField(null=True, db_index=True)  # closed or deleted as a bad post
    label = models.CharField(max_length=7, default=Label.KEPT.value)  # from `get_label`
    pruned = models.BooleanField(default=False)  # the text is dropped, as its retention ended
    erased = models.BooleanField(default=False)  # the text and author are dropped permanently

    objects = LedgerPostManager()

    def as_post(self) -> Post:
        """Return the post as an event with its current text and no topics."""
        fields: dict[str, Any] = {"at": self.posted_at, "body": self.body, "format": self.format}
        if self.kind == PostKind.QUESTION:
            return Question(id=self.key, author=self.author, title=self.title, **fields)
        return Answer(id=self.key, author=self.author, post=self.thread_id, **fields)


_EVENT_DECODER: "msgspec.json.Decoder[Event]" = msgspec.json.Decoder(Event)


class LedgerEventManager(models.Manager["LedgerEvent"]):
    def get_events_by_thread(self, threads: Collection[str]) -> dict[str, dict[int, Event]]:
        """Return the events of each of `threads` by primary key, in insertion order."""
        events: dict[str, dict[int, Event]] = defaultdict(dict)
        rows = self.filter(thread__in=threads).values_list("pk", "thread", "data")
        for pk, thread, data in sorted(rows):
            events[thread][pk] = _EVENT_DECODER.decode(data)
        return events

    def load_threads(self, threads: Collection[str]) -> dict[str, Thread]:
        """Load `threads` with all their events, by key, in one query."""
        return {
            key: Thread(tuple(sorted(events.values(), key=attrgetter("at"))))
            for key, events in self.get_events_by_thread(threads).items()
        }


class LedgerEvent(BaseModel):
    thread = models.ForeignKey(LedgerThread, models.CASCADE, related_name="events")
    post = models.CharField(max_length=keys.MAX_LENGTH, db_index=True)
    type = models.CharField(max_length=10)  # as in a history file
    author = models.CharField(max_length=keys.MAX_LENGTH, blank=True, db_index=True)
    at = MomentField(db_index=True)  # when it happened, according to the forum
    seen_at = MomentField(default=now)
    data = models.TextField()  # its line in a history file

    objects = LedgerEventManager()

    def __str__(self) -> str:
        return f"{self.type} {self.post}"

    @classmethod
    def from_event(cls, thread: str, event: Event, seen_at: datetime) -> "LedgerEvent":
        return cls(thread_id=thread, seen_at=seen_at).set_event(event)

    def set_event(self, event: Event) -> "LedgerEvent":
        """Set the fields from `event`, without saving, and return this row."""
        self.post, self.type, self.at = get_post_id(event), type(event).__name__.lower(), event.at
        self.author = getattr(event, "author", "")
        self.data = msgspec.json.encode(event).decode()
        return self

    @property
    def event(self) -> Event:
        return _EVENT_DECODER.decode(self.data)


class Erasure(BaseModel):
    """An erased author. Nothing that `author` wrote before `at` may be stored."""

    author = models.CharField(primary_key=True, max_length=keys.MAX_LENGTH)
    at = MomentField(default=now)
    settled = models.BooleanField(default=False, db_index=True)  # no further repeat is needed


class ErasedPost(BaseModel):
    """A post by an erased author, which the forum may still return without that author."""

    key = models.CharField(primary_key=True, max_length=keys.MAX_LENGTH)

"""The interface between the app and a forum. Posts and authors are identified by `keys`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.checks import CheckMessage
from django.db import router
from django.db.models import Model, QuerySet
from django.db.models.signals import pre_delete

from cqa_insights.history.events import Event
from cqa_insights.keys import serialize_pk

type User = Any  # the site's user model, or AnonymousUser
Capability = Literal["votes", "closing", "accepting", "reports"]

# The time of an event for which the forum stores none. The ledger uses the time of the first read.
UNDATED = datetime.max.replace(tzinfo=UTC)
ERASURE_DISPATCH_UID = "cqa_insights.erasure"


class ActionError(Exception):
    """The forum rejected an action. The message is displayed to the moderator."""


@dataclass(frozen=True)
class Action:
    """An operation by which the forum removes a post."""

    name: str
    label: str
    effect: Literal["close", "delete"]  # the event that `read` then returns; hiding is "delete"
    reversible: bool
    for_answers: bool = True
    reasons: Mapping[str, str] = field(default_factory=dict)  # labels by code


@dataclass(frozen=True)
class Report:
    """A member's unresolved report of a post."""

    id: str
    thread: str
    post: str
    at: datetime
    reason: str = ""


@dataclass(frozen=True)
class Remit:
    """A user's moderation scope: `everything`, or the threads that have one of `topics`."""

    everything: bool = False
    topics: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return self.everything or bool(self.topics)

    def covers(self, topics: Iterable[str]) -> bool:
        """Return whether a thread with `topics` is in scope."""
        return self.everything or not self.topics.isdisjoint(topics)


class Forum(ABC):
    """The base class of adapters.

    A method that takes many keys makes a constant number of queries, and skips unknown keys.
    """

    capabilities: frozenset[Capability] = frozenset()

    # Change capture. These methods run in the forum's requests.

    @abstractmethod
    def watched(self) -> Sequence[type[Model]]:
        """Return the models whose rows affect a thread, including `through` models."""

    @abstractmethod
    def thread_key(self, row: Model) -> str | None:
        """Return the key of the thread that the watched `row` belongs to, or None to ignore it."""

    @abstractmethod
    def post_key(self, row: Model) -> str | None:
        """Return the key of `row` without a query, or None if it is not a post, such as a vote."""

    @abstractmethod
    def key_field(self, model: type[Model], prefix: str) -> str:
        """Return the name of the field of `model` whose value follows `prefix` in a post key."""

    def get_updated_row(self, path: str) -> Model | None:
        """Return the watched row, if any, that a moderator's POST to `path` writes with no signal.

        It is recorded as saved. A deletion during a hold may leave no other evidence.
        """
        return None

    def on_erasure(self, erase: Callable[[str], None]) -> None:
        """Connect receivers that call `erase` with the author key of a user the forum erases."""

        def erase_user(instance: User, **kwargs: Any) -> None:
            erase(self.author_key(instance))

        for model in apps.get_models():
            if issubclass(model, get_user_model()):  # a proxy model is a separate sender
                pre_delete.disconnect(sender=model, dispatch_uid=ERASURE_DISPATCH_UID)
                pre_delete.connect(erase_user, model, weak=False, dispatch_uid=ERASURE_DISPATCH_UID)

    # Reading

    @property
    def database(self) -> str:
        """The alias of the forum's database."""
        return router.db_for_write(self.watched()[0])

    @abstractmethod
    def list_threads(self, cursor: str, limit: int) -> tuple[list[str], str]:
        """Return up to `limit` thread keys after `cursor`, newest first, and the next cursor.

        The cursor is "" before the first page and after the last.
        """

    @abstractmethod
    def read(self, threads: Collection[str]) -> Iterable[Event]:
        """Return the current state of `threads` as events, in any order.

        Include each post with its current text, even if hidden or soft-deleted; a `Vote` for each
        dated vote, or else an undated `Score`; and the current comments, bookmarks, `Accept`,
        `Close` and `Delete`. Times are aware or `UNDATED`. A deletion by an unknown user has the
        reason "unknown". The ledger derives edits, restores and hard deletions. An unchanged
        thread must give equal events. Never include private messages.
        """

    def accepted(self, answers: QuerySet[Any]) -> QuerySet[Any]:
        """Filter `answers`, a queryset of the forum's answer model, to the accepted ones."""
        return answers.none()

    def reports(self, threads: Collection[str]) -> Iterable[Report]:
        """Return the unresolved reports of the posts in `threads`."""
        return ()

    @abstractmethod
    def urls(self, posts: Collection[str]) -> dict[str, str]:
        """Return the forum's URL for each of `posts`."""

    # Users and permissions

    def author_key(self, user: User) -> str:
        return serialize_pk(user.pk)

    def posts_by(self, author: str) -> Iterable[str]:
        """Return the keys of the posts of `author`. It is called before that user is deleted."""
        return ()

    @abstractmethod
    def author_names(self, authors: Collection[str]) -> dict[str, str]:
        """Return the display name of each of `authors`. The app's tables store none."""

    @abstractmethod
    def author_groups(self, authors: Collection[str]) -> dict[str, set[str]]:
        """Return the names of the groups or roles of each of `authors`."""

    @abstractmethod
    def groups(self) -> list[str]:
        """Return the names of all groups or roles."""

    @abstractmethod
    def visible(self, user: User, posts: Collection[str]) -> set[str]:
        """Return those of `posts` that `user` can view now. Its thread must be visible too."""

    @abstractmethod
    def remit(self, user: User) -> Remit:
        """Return the moderation scope of `user`: false for members, inactive and anonymous ones."""

    @abstractmethod
    def moderators(self) -> Iterable[User]:
        """Return every active user whose `remit` is not empty."""

    # Actions

    def actions(self) -> Sequence[Action]:
        """Return the actions that remove a post, the default one first."""
        return ()

    def perform(self, action: str, post: str, moderator: User | None, reason: str = "") -> None:
        """Apply `action` to `post`, or raise `ActionError`. `moderator` is None for a hold."""
        raise ActionError(f"This forum has no action {action!r}.")

    def reverse(self, action: str, post: str, moderator: User | None) -> None:
        """Undo the reversible `action` on `post`, or raise `ActionError`."""
        raise ActionError(f"This forum cannot reverse {action!r}.")

    def get_action_fields(self, action: str, post: str) -> dict[str, Any]:
        """Return the current value, as JSON, of each field of `post` that `action` writes.

        The queue stores the values before and after `perform`. It reverses the action only while
        the fields still have the later values, and then restores the earlier ones.
        """
        return {}

    def set_action_fields(self, action: str, post: str, fields: Mapping[str, Any]) -> None:
        """Write `fields`, an earlier result of `get_action_fields`. It runs after `reverse`."""
        return

    def close_reports(self, post: str, moderator: User, upheld: bool) -> None:
        """Mark the reports of `post` as resolved. A forum that has reports overrides this."""
        return

    def reopen_reports(self, reports: Collection[str]) -> None:
        """Undo `close_reports` for the report ids in `reports`, if the forum supports it."""
        return

    def check(self) -> list[CheckMessage]:
        """Run the adapter's system checks, without database access."""
        return []

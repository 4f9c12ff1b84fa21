"""Forum events. Each line of a history file encodes one."""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar, Literal

from msgspec import Struct
from msgspec.structs import force_setattr

Format = Literal["html", "markdown", "text"]

# Reasons to close or delete a post that imply no fault in it, and so are not training labels.
NEUTRAL_REASONS = frozenset({"archived", "cascade", "erased", "merged", "solved", "unknown"})


class PostKind(StrEnum):
    QUESTION = "question"
    ANSWER = "answer"


class BaseEvent(
    Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False, tag_field="type", tag=str.lower
):
    at: datetime  # always timezone-aware


class Question(BaseEvent, frozen=True, kw_only=True):
    kind: ClassVar = PostKind.QUESTION

    id: str
    author: str = ""
    title: str = ""
    body: str = ""
    format: Format = "html"
    topics: tuple[str, ...] = ()


class Answer(BaseEvent, frozen=True, kw_only=True):
    kind: ClassVar = PostKind.ANSWER

    id: str
    post: str  # the question's id
    author: str = ""
    body: str = ""
    format: Format = "html"
    followers: int | None = None


class Edit(BaseEvent, frozen=True, kw_only=True):
    """A post's complete new text. Only a question has a title and topics."""

    post: str
    title: str = ""
    body: str = ""
    format: Format = "html"
    topics: tuple[str, ...] = ()


class Comment(BaseEvent, frozen=True, kw_only=True):
    post: str
    author: str = ""


class Vote(BaseEvent, frozen=True, kw_only=True):
    post: str
    value: Literal[1, -1]


class Score(BaseEvent, frozen=True, kw_only=True):
    """A post's current vote total, which replaces the sum of earlier votes."""

    post: str
    value: int


class Bookmark(BaseEvent, frozen=True, kw_only=True):
    post: str


class Accept(BaseEvent, frozen=True, kw_only=True):
    """Sets the thread's accepted answer to `post`, or clears it if `post` is the question."""

    post: str


class Close(BaseEvent, frozen=True, kw_only=True):
    post: str
    reason: str = ""

    def __post_init__(self) -> None:
        force_setattr(self, "reason", normalize_reason(self.reason))


class Reopen(BaseEvent, frozen=True, kw_only=True):
    post: str


class Delete(BaseEvent, frozen=True, kw_only=True):
    post: str
    by: Literal["author", "moderator", "system"] = "moderator"
    reason: str = ""

    def __post_init__(self) -> None:
        force_setattr(self, "reason", normalize_reason(self.reason))


class Restore(BaseEvent, frozen=True, kw_only=True):
    post: str


class Approve(BaseEvent, frozen=True, kw_only=True):
    """A moderator reviewed the post and kept it."""

    post: str


Post = Question | Answer
ModerationEvent = Close | Reopen | Delete | Restore | Approve
Event = Post | Edit | Comment | Vote | Score | Bookmark | Accept | ModerationEvent


def get_post_id(event: Event) -> str:
    """Return the id of the post that `event` creates or applies to."""
    return event.id if isinstance(event, Post) else event.post


def normalize_reason(reason: str) -> str:
    """Return the `NEUTRAL_REASONS` code that `reason` spells in any case or padding, or itself."""
    code = reason.strip().casefold()
    return code if code in NEUTRAL_REASONS else reason


def is_removal(event: Close | Delete) -> bool:
    """Return whether `event` closes or deletes a post for a fault in it."""
    is_by_author = isinstance(event, Delete) and event.by == "author"
    return not is_by_author and normalize_reason(event.reason) not in NEUTRAL_REASONS

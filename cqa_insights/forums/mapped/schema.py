"""The schema of the mapping in the settings."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, get_args

import msgspec
from django.core.exceptions import ImproperlyConfigured

from cqa_insights.history.events import Format

Lookups = dict[str, Any]


class MappingError(ImproperlyConfigured):
    """An invalid mapping. It is reported as the system check `cqa_insights.<code>`."""

    def __init__(self, code: str, key_path: str, message: str, hint: str) -> None:
        path = "".join(f'["{key}"]' for key in key_path.split(".") if key)
        self.code, self.message, self.hint = code, f'CQA_INSIGHTS["FORUM"]{path}: {message}', hint
        super().__init__(f"{self.message} {hint}")


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class LinkMapping(Section, frozen=True, kw_only=True):
    relation: str | None = None
    model: str | None = None
    post: str | None = None
    where: Lookups = {}
    value: str | None = None
    created: str | None = None
    author: str | None = None


class StateMapping(Section, frozen=True, kw_only=True):
    field: str
    on: Any
    off: Any


class PostMapping(Section, frozen=True, kw_only=True):
    """The keys of every kind of post. None infers the field, and False means that there is none."""

    model: str
    where: Lookups = {}
    body: str | None = None
    format: Format = "text"
    author: str | bool | None = None
    created: str | None = None
    score: str | None = None
    votes: str | LinkMapping | None = None
    comments: str | LinkMapping | None = None
    bookmarks: str | LinkMapping | None = None
    accepted: str | None = None
    accepted_at: str | None = None
    deleted: str | StateMapping | bool | None = None
    deleted_at: str | None = None
    deleted_by: str | bool | None = None


class QuestionMapping(PostMapping, frozen=True, kw_only=True):
    title: str | bool | None = None
    topics: str | None = None
    closed: str | StateMapping | None = None
    closed_at: str | None = None
    close_reason: str | None = None
    harmless_reasons: list[str | int] = []


class AnswerMapping(PostMapping, frozen=True, kw_only=True):
    question: str | None = None


class ForumMapping(Section, frozen=True, kw_only=True):
    question: QuestionMapping
    answer: AnswerMapping
    visible: str | Lookups | None = None
    visible_answers: str | Lookups = "everyone"
    moderators: str | Lookups | None = None
    topic_moderators: str | None = None
    database: str | None = None


def parse_mapping(setting: dict[str, Any]) -> ForumMapping:
    """Convert `setting`, the value of `CQA_INSIGHTS["FORUM"]`, or raise `MappingError`."""
    try:
        return msgspec.convert(setting, ForumMapping)
    except msgspec.ValidationError as error:
        message, _, location = str(error).partition(" - at `$")
        key_path = location.strip("`.")
        hint = "Give it the form that the section on mappings in docs/forums.md shows."
        if "unknown field" in message:
            sections = {"": ForumMapping, "question": QuestionMapping, "answer": AnswerMapping}
            states = dict.fromkeys(("closed", "deleted"), StateMapping)
            section = (sections | states).get(key_path.rpartition(".")[2], LinkMapping)
            hint = suggest_choice(message.split("`")[1], section.__struct_fields__)
        elif key_path.endswith("format"):
            hint = suggest_choice("", get_args(Format))
        raise MappingError("E101", key_path, f"{message}.", hint) from error


def suggest_choice(value: str, choices: Collection[str]) -> str:
    """Return a hint with the one of `choices` closest to the invalid `value`, or else with all."""
    if matches := get_close_matches(value, choices, n=1, cutoff=0.75):
        return f'Write "{matches[0]}".'
    return "Use one of: " + ", ".join(f'"{name}"' for name in choices) + "." if choices else ""

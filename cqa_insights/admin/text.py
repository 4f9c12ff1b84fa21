"""Highlights, diffs and previews of a post's text. Templates escape each `Segment`."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from html import unescape
from itertools import groupby, takewhile
from operator import eq
from typing import Literal, NamedTuple

CONTEXT_WORDS = 12  # kept on each side of a change
MAX_DIFF_WORDS = 600  # a diff takes quadratic time, so a larger change is one replacement
MAX_PREVIEW_CHARACTERS = 2000

# As a browser parses a URL: the authority ends at a backslash too, and the host follows any "@".
_AUTHORITY = re.compile(r"(?:https?:[/\\]*|\(//|\b(?=www\.))([^\s/\\?#<>]+)", re.IGNORECASE)
_HOST = re.compile(r"[\w%.-]*\w|\[[\da-f:.]+\]")
_TAG = re.compile(r"<[^<>]*(?:>|$)")


class Segment(NamedTuple):
    text: str
    tag: Literal["", "mark", "ins", "del"] = ""  # the HTML element that wraps `text`


def highlight_spans(
    text: str, spans: Iterable[Sequence[int]], start: int, end: int
) -> list[Segment]:
    """Split `text[start:end]` into segments, and tag those inside any of `spans`."""
    mask = bytearray(len(text))
    for span_start, span_end in spans:
        mask[span_start:span_end] = b"\1" * len(mask[span_start:span_end])
    segments = []
    for is_marked, group in groupby(mask[start:end]):
        length = len(list(group))
        segments.append(Segment(text[start : start + length], "mark" if is_marked else ""))
        start += length
    return segments


def find_excerpt_end(text: str, start: int, length: int) -> int:
    """Return the end index of an excerpt of about `length` characters, at a space if possible."""
    if len(text) - start <= length * 1.3:  # leave no short remainder
        return len(text)
    return max(text.rfind(" ", start + length // 2, start + length), 0) or start + length


def find_domains(text: str) -> list[str]:
    """Return the host of each URL in `text`, once. A non-ASCII host is given in Punycode."""
    domains = []
    for authority in _AUTHORITY.findall(text):
        if match := _HOST.match(authority.rpartition("@")[2].lower()):
            domain = match[0][-253:]  # the longest valid host name
            with suppress(UnicodeError):
                domain = domain.encode("idna").decode()
            domains.append(domain)
    return list(dict.fromkeys(domains))


def build_preview(body: str, markup: str) -> str:
    """Return the start of `body`, without tags if `markup` is "html". It runs no parser."""
    start = body[:MAX_PREVIEW_CHARACTERS]
    return " ".join((unescape(_TAG.sub(" ", start)) if markup == "html" else start).split())


def diff_words(before: str, after: str) -> list[Segment]:
    """Return the word diff from `before` to `after`, with long unchanged stretches elided."""
    old, new = before.split(), after.split()
    prefix = new[: _count_common_prefix(old, new)]
    old, new = old[len(prefix) :], new[len(prefix) :]
    suffix = new[len(new) - _count_common_prefix(old[::-1], new[::-1]) :]
    old, new = old[: len(old) - len(suffix)], new[: len(new) - len(suffix)]
    opcodes = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= MAX_DIFF_WORDS:
        opcodes = list(SequenceMatcher(None, old, new).get_opcodes())
    segments = [_elide_words(prefix)]
    for operation, old_start, old_end, new_start, new_end in opcodes:
        deleted, inserted = old[old_start:old_end], new[new_start:new_end]
        change = [Segment(" ".join(deleted), "del"), Segment(" ".join(inserted), "ins")]
        segments += [_elide_words(inserted)] if operation == "equal" else change
    segments.append(_elide_words(suffix))
    return [part for segment in segments if segment.text for part in (segment, Segment(" "))][:-1]


def _count_common_prefix(left: list[str], right: list[str]) -> int:
    return sum(takewhile(bool, map(eq, left, right)))


def _elide_words(words: list[str]) -> Segment:
    if len(words) > 3 * CONTEXT_WORDS:
        words = [*words[:CONTEXT_WORDS], "…", *words[-CONTEXT_WORDS:]]
    return Segment(" ".join(words))

"""Converts a post to plain text, as model input and for display to moderators."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from itertools import compress

from msgspec import Struct

from cqa_insights.history.events import Format, Post, Question
from cqa_insights.history.markup import URL as URL
from cqa_insights.history.markup import Fragment, TextExtractor

MAX_CHARACTERS = 30_000  # of markup; the rest of a longer post is not read

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# The renderer visits every open container for each line, so their depth must be bounded.
_DEEP_NESTING = re.compile(r"(?:>[ \t]*+|(?:[*+-]|[0-9]{1,9}[.)])[ \t]++){50,}")
# Each ">" renders as two tags. A run of them holds no text, and is cheaper to drop than to parse.
_CONTAINER_TAGS = re.compile(r'(?:</?(?:blockquote|ul|li|ol(?: start="[0-9]+")?)>\n){2,}')


class PlainText(Struct, frozen=True):
    title: str
    body: str  # a link is rendered as "text (URL)"
    code_characters: int = 0
    image_count: int = 0

    @property
    def full(self) -> str:
        """The title and body as one string. A reason's spans are offsets into it."""
        return "\n".join(part for part in (self.title, self.body) if part)


def sanitize_text(text: str) -> str:
    """Replace NUL characters and lone surrogates, which databases and JSON reject."""
    return _UNSTORABLE.sub("\ufffd", text)


def compute_text_key(post: Post) -> str:
    """Hash the text of `post`. Posts with the same key have the same vector."""
    title = post.title if isinstance(post, Question) else ""
    parts = "\0".join((type(post).__name__, post.format, title, post.body))
    return blake2b(parts.encode(errors="replace"), digest_size=16).hexdigest()


def get_plain_text(post: Post) -> PlainText:
    """Return the models' input. The shipped weights depend on its exact form."""
    return _get_model_text(*_get_source(post))


def get_display_text(post: Post) -> PlainText:
    """Return the text for moderators: the models' input plus every link's and image's URL."""
    title, body, markup = _get_source(post)
    fragments, code_characters, image_count = _parse_body(body, markup)
    return PlainText(_clean_title(title), _join_text(fragments), code_characters, image_count)


def get_display_spans(post: Post, spans: Iterable[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """Map `spans` from offsets in `get_plain_text(post).full` to offsets in the display text."""
    if not (spans := tuple(spans)):
        return ()
    # Apart from whitespace, the display text is the models' text with fragments inserted.
    title, body, markup = _get_source(post)
    fragments = [Fragment(_clean_title(title)), *_parse_body(body, markup)[0]]
    is_model_input = (not f.display_only for f in fragments for _ in "".join(f.text.split()))
    sources = _get_non_space_offsets(get_plain_text(post).full)
    targets = list(compress(_get_non_space_offsets(get_display_text(post).full), is_model_input))
    ranges = ((bisect_left(sources, start), bisect_left(sources, end)) for start, end in spans)
    return tuple((targets[first], targets[last - 1] + 1) for first, last in ranges if first < last)


def _get_source(post: Post) -> tuple[str, str, Format]:
    title = post.title if isinstance(post, Question) else ""
    return title[:MAX_CHARACTERS], post.body[:MAX_CHARACTERS], post.format


@lru_cache(maxsize=2048)
def _get_model_text(title: str, body: str, markup: Format) -> PlainText:
    fragments, code_characters, image_count = _parse_body(body, markup)
    text = _join_text(fragment for fragment in fragments if not fragment.display_only)
    return PlainText(_clean_title(title), text, code_characters, image_count)


def _parse_body(body: str, markup: Format) -> tuple[list[Fragment], int, int]:
    """Return the fragments of `body`, its number of code characters and its number of images."""
    body = sanitize_text(body)
    if markup == "text":
        return [Fragment(body)], 0, 0
    extractor = TextExtractor(_render_markdown(body) if markup == "markdown" else body)
    return extractor.fragments, extractor.code_characters, extractor.image_count


def _render_markdown(source: str) -> str:
    """Render CommonMark, keeping raw HTML. The renderer caps the expansion of link references."""
    import pyromark  # imported lazily, to limit a web process's memory

    rendered = pyromark.html(_DEEP_NESTING.sub("> ", source).removesuffix("\n") + "\n")
    return _CONTAINER_TAGS.sub("\n", rendered)


def _clean_title(title: str) -> str:
    return " ".join(sanitize_text(title).split())


def _join_text(fragments: Iterable[Fragment]) -> str:
    """Concatenate `fragments`, collapse their spaces and drop the blank lines."""
    lines = "".join(fragment.text for fragment in fragments).splitlines()
    return "\n".join(" ".join(words) for line in lines if (words := line.split()))


def _get_non_space_offsets(text: str) -> list[int]:
    return [offset for offset, character in enumerate(text) if not character.isspace()]

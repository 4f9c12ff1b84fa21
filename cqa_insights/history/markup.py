"""Extracts the text of HTML in one pass, in time and memory linear in its length.

It builds no tree, because HTML's tree construction copies every unclosed formatting element into
each later block, which is quadratic. `html.parser` is not linear on every supported Python either.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

URL = re.compile(r"(?:https?://|www\.)[^\s<>\"')\]]+", re.IGNORECASE)

# A construct that is never closed matches up to the end of the input, so nothing is scanned twice.
_VALUE = r"""=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+))"""
_ATTRIBUTE = re.compile(rf"([^\s/=]++)\s*+(?:{_VALUE})?", re.ASCII)
_MARKUP = re.compile(
    r"<(?P<slash>/?)(?P<name>[a-zA-Z][^\s/>]*+)"
    r"""(?P<attributes>(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))*+)>?"""
    r"|<!--(?:-?>|.*?(?:--!?>|\Z))"
    r"|<[!?/][^>]*+>?",
    re.ASCII | re.DOTALL,
)
# `html.unescape` raises ValueError for a decimal reference of over 4,300 digits.
_DECIMAL_REFERENCE = re.compile(r"&#0*([0-9]{1,8})[0-9]*")
# In an attribute, a named reference needs its semicolon: "?a=1&copy=2" holds none.
_ATTRIBUTE_REFERENCE = re.compile(r"&(?:#\w++;?|\w++;)")

_RAW_TEXT_END = {
    name: re.compile(rf"</{name}[\s/>]|\Z", re.ASCII | re.IGNORECASE)
    for name in ("script", "style")
}
_HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
_LINE_ELEMENTS = _HEADINGS | {"p", "div", "li", "pre", "blockquote", "tr"}  # each ends a line
_BLOCK_ELEMENTS = _LINE_ELEMENTS | {"ul", "ol", "dl", "table", "center", "details", "section"}


class Tag(NamedTuple):
    name: str
    is_end: bool
    attributes: str

    def get_attribute(self, name: str) -> str:
        """Return the first value of the attribute `name`, or "" if there is none."""
        for key, *values in _ATTRIBUTE.findall(self.attributes):
            if key.lower() == name:
                value = "".join(values)
                return _ATTRIBUTE_REFERENCE.sub(lambda match: _unescape_reference(match[0]), value)
        return ""


class Fragment(NamedTuple):
    text: str
    display_only: bool = False  # shown to moderators, and not read by the models


_LINE_BREAK = Fragment("\n")


class TextExtractor:
    """Holds the text fragments, code length and image count of the HTML in `source`."""

    def __init__(self, source: str) -> None:
        self.fragments: list[Fragment] = []
        self.code_characters = self.image_count = 0
        self._open_blocks: list[str] = []
        self._open_counts: defaultdict[str, int] = defaultdict(int)
        self._link_target, self._link_index = "", 0
        for token in _tokenize(source.replace("\r\n", "\n")):
            if isinstance(token, str):
                self.fragments.append(Fragment(token))
                self.code_characters += len(token) if self._open_counts["pre"] else 0
            elif token.is_end:
                self._handle_end_tag(token.name)
            else:
                self._handle_start_tag(token)
        self._close_link()

    def _handle_start_tag(self, tag: Tag) -> None:
        if tag.name in _BLOCK_ELEMENTS or tag.name == "hr":
            self._close_block("p")
            if tag.name in ("li", "tr") and self._open_blocks[-1:] == [tag.name]:
                self._close_block(tag.name)
            if tag.name != "hr":
                self._open_blocks.append(tag.name)
                self._open_counts[tag.name] += 1
        elif tag.name == "br":
            self.fragments.append(_LINE_BREAK)
        elif tag.name == "a":
            self._close_link()
            self._link_target, self._link_index = tag.get_attribute("href"), len(self.fragments)
        elif tag.attributes and (url := tag.get_attribute("src") or tag.get_attribute("srcset")):
            label = tag.get_attribute("alt") or tag.name
            self.fragments.append(Fragment(f" [{label}] ({url}) ", display_only=True))
        self.image_count += tag.name == "img"

    def _handle_end_tag(self, name: str) -> None:
        if name == "a":
            self._close_link()
        elif name in ("p", "br"):  # these break the line even without a start tag
            self.fragments.append(_LINE_BREAK)
        self._close_block(name)

    def _close_block(self, name: str) -> None:
        """Close the innermost open element `name`, if any, and the elements inside it."""
        remaining_count = self._open_counts[name] - 1
        while self._open_counts[name] > remaining_count >= 0:
            closed = self._open_blocks.pop()
            self._open_counts[closed] -= 1
            if closed in _LINE_ELEMENTS:
                self.fragments.append(_LINE_BREAK)

    def _close_link(self) -> None:
        """Append the open link's target, unless the link's text is that target."""
        target, self._link_target = self._link_target, ""
        if target:
            inside = self.fragments[self._link_index :]
            text = "".join(fragment.text for fragment in inside if not fragment.display_only)
            is_model_input = bool(URL.match(target) and not URL.match(text))
            if is_model_input or text != target:
                self.fragments.append(Fragment(f" ({target})", display_only=not is_model_input))


def _tokenize(source: str) -> Iterator[str | Tag]:
    """Yield text and tags. Skip comments, declarations and the content of scripts and styles."""
    index = 0
    while match := _MARKUP.search(source, index):
        if index < match.start():
            yield _unescape(source[index : match.start()])
        index = match.end()
        if match["name"]:
            tag = Tag(match["name"].lower(), bool(match["slash"]), match["attributes"])
            yield tag
            if tag.name == "pre" and not tag.is_end and source.startswith("\n", index):
                index += 1  # HTML ignores this line break
            elif tag.name in _RAW_TEXT_END and not tag.is_end:
                index = next(_RAW_TEXT_END[tag.name].finditer(source, index)).start()
    yield _unescape(source[index:])


def _unescape(text: str) -> str:
    return html.unescape(_DECIMAL_REFERENCE.sub(r"&#\1", text)) if "&" in text else text


@lru_cache(maxsize=64)
def _unescape_reference(reference: str) -> str:
    """Decode one character reference. Markdown's link references can expand to 100,000 of them."""
    return _unescape(reference)

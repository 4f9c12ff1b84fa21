"""Surface features of a post's text that apply to any script."""

import re
from collections.abc import Iterable
from functools import lru_cache
from math import log1p

import numpy as np

from cqa_insights.history.text import URL, PlainText
from cqa_insights.ml.arrays import Array

SAMPLE_LENGTH = 2000  # the characters of the body in which ratios are measured
SHORT_BODY_BYTES = 200
SHOUTING_UPPERCASE_RATIO = 0.5

_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|[\u3002\uff01\uff1f\u061f]")
_QUESTION_MARK = re.compile("[?\uff1f\u061f]")
_TYPO = re.compile(r"[.!?] [a-z]|\bi\b| [,.?!]|,[a-z]|[?!]{2}")
_FIRST_PERSON = re.compile(r"\b(?:[Ii]|[Mm]y|me)\b")
_SYMBOL = re.compile(r"[^\w\s]")
_DIGIT = re.compile(r"\d")


def build_style_matrix(texts: Iterable[PlainText]) -> Array:
    """Return a row of `STYLE_FEATURES` for each of `texts`."""
    return np.array([list(_compute_style(text).values()) for text in texts], np.float32)


def is_short(text: PlainText) -> bool:
    return len(text.body.encode()) < SHORT_BODY_BYTES


def is_shouting(text: PlainText) -> bool:
    style = _compute_style(text)
    ratio = max(style["title_uppercase_ratio"], style["body_uppercase_ratio"])
    return ratio >= SHOUTING_UPPERCASE_RATIO


@lru_cache(maxsize=4096)
def _compute_style(text: PlainText) -> dict[str, float]:
    title, body = text.title, text.body[:SAMPLE_LENGTH]
    sample = f"{title}\n{body}"
    words = sample.lower().split()
    # In bytes, as a Chinese character carries about as much information as three Latin letters.
    body_length = len(text.body.encode())
    return {
        "title_length": log1p(len(title.encode())),
        "body_length": log1p(body_length),
        "line_count": log1p(text.body.count("\n")),
        "sentence_count": log1p(len(_SENTENCE_END.findall(text.body))),
        "title_uppercase_ratio": sum(map(str.isupper, title)) / (len(title) + 5),
        "body_uppercase_ratio": sum(map(str.isupper, body)) / (len(body) + 5),
        "link_count": log1p(len(URL.findall(text.full))),
        "code_length": log1p(text.code_characters),
        "code_ratio": min(text.code_characters / (body_length + 1), 1),
        "image_count": log1p(text.image_count),
        "title_question_mark_count": log1p(len(_QUESTION_MARK.findall(title))),
        "body_question_mark_count": log1p(len(_QUESTION_MARK.findall(body))),
        "exclamation_mark_count": log1p(sample.count("!")),
        "title_starts_lowercase": title[:1].islower(),
        "body_starts_lowercase": body[:1].islower(),
        "title_ends_unpunctuated": title[-1:].isalnum(),
        "body_ends_unpunctuated": body[-1:].isalnum(),
        "typo_count": log1p(len(_TYPO.findall(sample))),
        "first_person_count": log1p(len(_FIRST_PERSON.findall(sample))),
        "symbol_ratio": len(_SYMBOL.findall(sample)) / len(sample),
        "digit_ratio": len(_DIGIT.findall(sample)) / len(sample),
        "type_token_ratio": (len(set(words)) + 1) / (len(words) + 1),
    }


STYLE_FEATURES = tuple(_compute_style(PlainText("", "")))

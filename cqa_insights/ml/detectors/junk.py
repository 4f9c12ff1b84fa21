"""Detect keyboard mashing and repetition by rule, without knowing the text's language."""

import re
from functools import lru_cache

from cqa_insights.history.text import URL, PlainText

MIN_LETTERS = 8
KEYBOARD_ROWS = (
    *("qwertyuiop", "qwertzuiop", "azertyuiop", "asdfghjkl", "qsdfghjklm", "zxcvbnm", "yxcvbnm"),
    *("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
)
LAYOUT_NAMES = frozenset({"qwerty", "qwertz", "azerty", "йцукен"})

_WORD = re.compile(r"[^\W\d_]+")
_KEY_RUNS = frozenset(
    keys[start : start + 3]
    for row in KEYBOARD_ROWS
    for keys in (row, row[::-1])
    for start in range(len(keys) - 2)
)
_VOWEL_OR_NON_ASCII = re.compile(r"[eiou]|[^a-z]")
# In Czech, Welsh and others, l, r and w are vowels too; h and n join most consonant clusters.
_MASHED_WORD = re.compile(
    r"""
    [a-z]* [bcdfgjkmpqstvxz]{6} [a-z]*
    | [bcdfghjkmnpqstvxz]{6,}
    | [b-df-hj-np-tvxz]{9,}
    | (?=.* (?: [sdfghjkl]{5} | (?=.{0,3}j) [sdfghjkl]{4} )) [asdfghjkl]+
    | [asdf]{8,}
    | (.) \1{4,}
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def is_junk(text: PlainText) -> bool:
    """Return whether `text` is mostly mashing or repetition. URLs and code are exempt."""
    words = _WORD.findall(URL.sub("", text.full[:600].lower()))
    letters = "".join(words)
    if text.code_characters or len(letters) < MIN_LETTERS:
        return False
    trigrams = {letters[start : start + 3] for start in range(len(letters) - 2)}
    if len(trigrams) < min(0.3 * len(letters), 25):
        return True
    other_words = [word for word in words if word not in LAYOUT_NAMES]
    mashed_count = sum(len(word) for word in other_words if _is_mashed(word))
    if not other_words:
        return len(set(words)) == 1
    return mashed_count > 0.5 * sum(map(len, other_words))


def _is_mashed(word: str) -> bool:
    """Return whether `word` is unpronounceable, or mostly runs of neighbouring keys."""
    if _MASHED_WORD.fullmatch(word):
        return True
    starts = [start for start in range(len(word) - 2) if word[start : start + 3] in _KEY_RUNS]
    covered_count = len({start + offset for start in starts for offset in range(3)})
    # Rows that are rich in vowels spell real words, such as "Werte" and "пролог".
    if _VOWEL_OR_NON_ASCII.search(word):
        return covered_count == len(word) and (len(starts) >= 4 or word.startswith(("qwe", "фыв")))
    return covered_count >= 0.75 * len(word)

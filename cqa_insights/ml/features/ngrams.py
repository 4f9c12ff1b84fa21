"""Hashed word and character n-grams. Models store weights by bucket, and so contain no words."""

import re
from collections.abc import Iterable, Sequence
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array

from cqa_insights.history.text import PlainText
from cqa_insights.ml.arrays import Array

BUCKET_COUNT = 2**17
PREFIX_LENGTH, SUFFIX_LENGTH = 1500, 300  # the characters from which word n-grams are taken
CHARACTER_PREFIX_LENGTH = 400  # the characters from which character n-grams are taken

_WORD = re.compile(r"\w+|[?!$@]")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_ngrams(text: str, extra_tokens: Iterable[str] = ()) -> Array:
    """Return the distinct hashes of words, word bigrams, character 4-grams and `extra_tokens`.

    The lowest bit of a hash is its sign, and the other bits are its bucket.
    """
    text = text.lower()
    sample = f"{text[:PREFIX_LENGTH]} {text[PREFIX_LENGTH:][-SUFFIX_LENGTH:]}"
    words = _hash_tokens(_WORD.findall(sample))
    codes = np.frombuffer(f"\n{text[:CHARACTER_PREFIX_LENGTH]}\n".encode("utf-32-le"), np.uint32)
    fourgrams = np.zeros(max(len(codes) - 3, 0), np.uint64)
    for offset in range(4):
        fourgrams = (fourgrams + codes[offset : offset + len(fourgrams)]) * _MULTIPLIER
    bigrams: Array = words[:-1] * _MULTIPLIER + words[1:]
    keys = np.concatenate([words, bigrams, fourgrams, _hash_tokens(extra_tokens)])
    hashes: Array = (keys * _MULTIPLIER) >> np.uint64(46)
    return np.unique(hashes.astype(np.int32))


def hash_question_ngrams(text: PlainText, topics: Sequence[str]) -> Array:
    """Return `hash_ngrams`, with separate tokens for the title's words and the `topics`."""
    title = _WORD.findall(text.title.lower())
    prefixes = [f"opens {' '.join(title[:count])}" for count in (1, 2, 3) if title]
    tokens = [*prefixes, *(f"title {word}" for word in title), *(f"topic {t}" for t in topics)]
    return hash_ngrams(text.full, tokens)


def build_ngram_matrix(documents: Sequence[Array], idf: Array) -> csr_array:
    """Return a row of about unit length, weighted by `idf`, for each array of hashes.

    The hashes are signed, so the collisions of a text in an unseen language cancel out.
    """
    sizes = [len(document) for document in documents]
    hashes = np.concatenate(documents)
    values = np.where(hashes & 1, 1, -1).astype(np.float32) * idf[hashes >> 1]
    row_offsets = np.cumsum([0, *sizes], dtype=np.int32)
    matrix = csr_array((values, hashes >> 1, row_offsets), shape=(len(documents), BUCKET_COUNT))
    squares = csr_array((values**2, matrix.indices, row_offsets), shape=matrix.shape)
    matrix.data /= np.sqrt(squares @ np.ones(BUCKET_COUNT, np.float32) + 100).repeat(sizes)
    return matrix


def compute_idf(documents: Sequence[Array]) -> Array:
    """Return each bucket's inverse document frequency."""
    frequencies: Array = np.bincount(np.concatenate(documents) >> 1, minlength=BUCKET_COUNT)
    idf: Array = np.log((len(documents) + 2) / (frequencies + 1)) + 1
    return idf.astype(np.float16)


def _hash_tokens(tokens: Iterable[str]) -> Array:
    return np.array([crc32(token.encode(errors="replace")) for token in tokens], np.uint64)

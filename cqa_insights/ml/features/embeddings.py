"""The layout of a post's embedding.

An answer has only a token embedding: the mean of its tokens' input embeddings. A question has two
more parts of the same width, from one transformer pass: the sentence embedding, from the last
layer, and the intermediate embedding, from an inner layer that still encodes the phrasing.
"""

import numpy as np
from numpy.typing import NDArray

from cqa_insights.history.events import Post, Question

Embedding = NDArray[np.float16]  # each part has unit length, or is zero for an empty text

TOKEN, SENTENCE, INTERMEDIATE = PARTS = range(3)


def get_token_embedding(post: Post, embedding: Embedding) -> Embedding:
    return _split_parts(embedding)[TOKEN] if isinstance(post, Question) else embedding


def get_sentence_embedding(question_embedding: Embedding) -> Embedding:
    return _split_parts(question_embedding)[SENTENCE, :]


def get_contextual_embedding(question_embedding: Embedding) -> Embedding:
    """Return the sentence and intermediate embeddings, concatenated."""
    return _split_parts(question_embedding)[SENTENCE:].ravel()


def _split_parts(question_embedding: Embedding) -> Embedding:
    return question_embedding.reshape(len(PARTS), -1)

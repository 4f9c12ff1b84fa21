"""Estimate the probability that a post is spam or junk."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from math import log, log1p

import numpy as np
from scipy.sparse import csr_array, hstack

from cqa_insights.history.text import URL, PlainText
from cqa_insights.ml.arrays import Array, sigmoid
from cqa_insights.ml.detectors.junk import is_junk
from cqa_insights.ml.estimators.dataset import LOGISTIC
from cqa_insights.ml.estimators.linear import fit_coefficients
from cqa_insights.ml.features.ngrams import BUCKET_COUNT, build_ngram_matrix, hash_ngrams
from cqa_insights.ml.serialization import FittedModel

INTERCEPT = -5.0  # fixed, so that a text of unseen n-grams gets a low probability
SPAM_CLASS_WEIGHT = 0.4  # spam is far more frequent in the training set than on a forum
JUNK_RISK = 0.9
MIN_SPAM_PROBABILITY = 0.2  # below it, spam is not a reason and an added text is ignored

_UNIFORM_IDF = np.full(BUCKET_COUNT, 5, np.float16)  # common words carry the style
_PHONE_NUMBER = re.compile(r"(?:\d[ ().-]{0,2}){9}")
_fit_logistic = partial(fit_coefficients, objective=LOGISTIC, offset=INTERCEPT)


class SpamDetector(FittedModel, frozen=True):
    """Logistic regression on hashed n-grams and style features."""

    coefficients: np.ndarray

    @classmethod
    def fit(cls, texts: Sequence[PlainText], is_spam: Array) -> "SpamDetector":
        x, weights = _build_matrix(texts), np.where(is_spam, SPAM_CLASS_WEIGHT, 1)
        return cls(_fit_logistic(x, is_spam, weights, l2=0.02).astype(np.float16))

    def fine_tune(self, texts: Sequence[PlainText], is_removed: Array) -> "SpamDetector":
        """Adapt the n-gram weights to a forum's `texts`: on a fitness forum, "muscle" is normal."""
        x, weights = _build_matrix(texts), np.ones(len(texts))
        l2 = np.where(np.arange(x.shape[1]) < BUCKET_COUNT, 0.3, 100)
        fitted = _fit_logistic(x, is_removed, weights, l2=l2, prior=self.coefficients, max_iter=20)
        return SpamDetector(fitted.astype(np.float16))

    def predict(self, texts: Sequence[PlainText]) -> Array:
        """Return the probability that each of `texts` is spam or junk."""
        junk_risks = JUNK_RISK * np.array([is_junk(text) for text in texts])
        return combine_noisy_or(self.predict_spam(texts), junk_risks)

    def predict_spam(self, texts: Sequence[PlainText]) -> Array:
        return sigmoid(INTERCEPT + _build_matrix(texts) @ self._float32_coefficients)

    @cached_property
    def _float32_coefficients(self) -> Array:
        return self.coefficients.astype(np.float32)


def combine_noisy_or(first: Array, second: Array) -> Array:
    """Return the probability of at least one of two independent events."""
    probability: Array = 1 - (1 - first) * (1 - second)
    return probability


def _build_matrix(texts: Sequence[PlainText]) -> csr_array:
    hashes, styles = zip(*map(_extract_features, texts), strict=True)
    scaled = 0.3 * np.array([list(style.values()) for style in styles], np.float32).clip(-4, 4)
    return hstack([build_ngram_matrix(hashes, _UNIFORM_IDF), csr_array(scaled)], format="csr")


@lru_cache(maxsize=4096)
def _extract_features(text: PlainText) -> tuple[Array, dict[str, float]]:
    """Return the n-gram hashes and style of `text`. Neither reveals whether it has a title."""
    link_count, prose = len(URL.findall(text.full)), URL.sub("", text.body or text.title)
    words, length = prose.lower().split(), len(prose) + 50
    style = {
        "has_link": link_count > 0,
        "link_count": log1p(link_count),
        "has_trailing_link": bool(URL.search(text.full[-120:])),
        "has_phone_number": bool(_PHONE_NUMBER.search(URL.sub("", text.full))),
        "length": log(length) - 6,
        "line_length": log1p(len(prose) / (prose.count("\n") + 1)) - 5,
        "question_mark_count": log1p(prose.count("?")),
        "comma_ratio": 100 * sum(map(prose.count, ",\uff0c\u3001\u060c")) / length,
        "period_ratio": 100 * sum(map(prose.count, ".\u3002")) / length,
        "quote_ratio": 100 * (prose.count('"') + prose.count("(") - link_count) / length,
        "uppercase_ratio": 10 * sum(map(str.isupper, prose)) / length,
        "type_token_ratio": 3 * (len(set(words)) + 1) / (len(words) + 1) - 2,
        "first_person_count": log1p(words.count("i")),
        "has_code": text.code_characters > 0,
    }
    return hash_ngrams(" ".join(text.full.split())), style

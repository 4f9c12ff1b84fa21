"""Detect spam in the text that edits added to a post, which a long post would otherwise dilute."""

import re
from itertools import groupby

from cqa_insights.history.events import Approve, Edit, Post, get_post_id
from cqa_insights.history.text import PlainText, get_plain_text
from cqa_insights.history.threads import PostState, Thread, apply_event
from cqa_insights.ml.detectors.spam import MIN_SPAM_PROBABILITY, SpamDetector
from cqa_insights.ml.predictions import Reason

NGRAM_SIZE = 3  # a token is old if it is in an n-gram that the earlier revision has
MIN_CHARACTERS = 20

_CJK = "\u3040-\u9fff"  # written without spaces, so each character is a token
_TOKEN = re.compile(rf"[{_CJK}]|[^\s{_CJK}]+")


def detect_spam_in_additions(detector: SpamDetector, thread: Thread) -> dict[str, Reason]:
    """Return, by post, the probability that its added text is spam, and the spans of that text.

    A post is compared with its previous revision, and with its first or last approved one, so
    that neither a later harmless edit nor an earlier one hides the addition.
    """
    reasons: dict[str, Reason] = {}
    for key, baselines in _get_baselines(thread).items():
        text = get_plain_text(thread.states[key].post).full
        for baseline in baselines:
            spans = find_added_spans(baseline, text)
            added = "\n".join(text[start:end] for start, end in spans)
            if len(added) >= MIN_CHARACTERS:
                probability = float(detector.predict_spam([PlainText("", added)])[0])
                if probability >= (reasons[key].weight if key in reasons else MIN_SPAM_PROBABILITY):
                    reasons[key] = Reason("spam", probability, spans)
    return reasons


def find_added_spans(before: str, after: str) -> tuple[tuple[int, int], ...]:
    """Return the spans of `after` that `before` lacks, in linear time. Moved text is not added."""
    old_ngrams = set(_get_ngrams(_TOKEN.findall(before)))
    tokens = list(_TOKEN.finditer(after))
    is_old = [False] * len(tokens)
    for index, ngram in enumerate(_get_ngrams([token.group() for token in tokens])):
        if ngram in old_ngrams:
            is_old[index : index + NGRAM_SIZE] = [True] * NGRAM_SIZE
    groups = groupby(range(len(tokens)), is_old.__getitem__)
    added = [list(indices) for old, indices in groups if not old]
    return tuple((tokens[indices[0]].start(), tokens[indices[-1]].end()) for indices in added)


def _get_ngrams(tokens: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*(tokens[offset:] for offset in range(NGRAM_SIZE)), strict=False))


def _get_baselines(thread: Thread) -> dict[str, set[str]]:
    """Return the texts to compare with, for each post edited since its last approval."""
    states: dict[str, PostState] = {}
    revisions: dict[str, list[Post]] = {}
    for event in thread.events:
        key = get_post_id(event)
        if isinstance(event, Approve):
            revisions.pop(key, None)
        elif isinstance(event, Edit):
            revisions.setdefault(key, []).append(states[key].post)
        apply_event(states, event)
    return {
        key: {get_plain_text(posts[0]).full, get_plain_text(posts[-1]).full}
        for key, posts in revisions.items()
        if not states[key].deleted
    }

"""Build the starter bundles from public dumps and reported spam."""

import dataclasses
import gzip
import html
import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from cqa_insights.evaluation.offline import build_offline_sources
from cqa_insights.evaluation.vector_cache import VectorCache
from cqa_insights.history.events import Answer
from cqa_insights.history.reading import read_history
from cqa_insights.history.text import PlainText, get_plain_text
from cqa_insights.history.threads import group_threads
from cqa_insights.ml.arrays import HOUR
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.detectors.spam import SpamDetector
from cqa_insights.ml.devices import use_single_thread
from cqa_insights.ml.examples import Example, ExampleSet, build_training_examples
from cqa_insights.ml.heads.registry import HEADS
from cqa_insights.ml.heads.removal import RemovalModel
from cqa_insights.ml.predictions import FEATURE_VERSION, ModelCard

CREDIT = (
    "The starter learned from the public data dumps of these Stack Exchange sites, whose posts, "
    "votes and closures are the work of their communities, under CC BY-SA: {sites}. Its spam "
    "screen also learned from posts reported to the Charcoal project."
)


def read_site_examples(dump: Path, cache: VectorCache) -> ExampleSet:
    events = read_history(dump)
    threads = group_threads(events)
    return build_training_examples(threads, events[-1].at, build_offline_sources(threads, cache))


def read_spam(path: Path) -> list[PlainText]:
    """Read Markdown bodies whose angle brackets and quotes are HTML-escaped."""
    with gzip.open(path) as lines:
        bodies = [html.unescape(json.loads(line)["body"]) for line in lines]
    at = datetime.now(UTC)
    posts = (Answer(at=at, id="", post="", body=body, format="markdown") for body in bodies)
    return [get_plain_text(post) for post in posts]


@use_single_thread()
def build_starter(sites: dict[str, ExampleSet], spam: Sequence[PlainText], encoder: str) -> Bundle:
    """Fit every head on the pooled `sites`. The newest fifth of each is the validation set."""
    pooled = (dataclasses.replace(e, forum=name) for name in sites for e in sites[name].examples)
    examples = sorted(pooled, key=lambda example: example.recency)
    card = ModelCard(
        encoder=encoder,
        feature_version=FEATURE_VERSION,
        threshold=0,
        waiting_hours=float(np.median([site.label_delay for site in sites.values()])) / HOUR,
        heads={},
        credit=CREDIT.format(sites=", ".join(sorted(sites))),
    )
    bundle, cards = Bundle(card, {}), {}
    for head in HEADS:
        selected = head.select_examples(examples)
        if head.model_type is RemovalModel:
            model, report = RemovalModel.fit(selected, fit_spam_detector(examples, spam), None)
        else:
            model, report = head.fit(selected, bundle, None)
        bundle, cards[head.name] = bundle.with_model(head.name, model), report.to_card(None)
    return replace(bundle, card=replace(card, threshold=bundle.removal.threshold, heads=cards))


def fit_spam_detector(examples: Sequence[Example], spam: Sequence[PlainText]) -> SpamDetector:
    """Fit on `spam` with titles sampled from `examples`, so that a title predicts no class."""
    posts = (post for example in examples for post in example.features.posts)
    ham = [text for post in posts if (text := get_plain_text(post)).full]
    title_rows = np.random.default_rng(0).integers(len(ham), size=len(spam))
    spam = [replace(text, title=ham[i].title) for text, i in zip(spam, title_rows, strict=True)]
    return SpamDetector.fit([*ham, *spam], np.repeat([0.0, 1.0], [len(ham), len(spam)]))

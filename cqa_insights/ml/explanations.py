"""Explain a post's removal risk by ablation: score it again without each suspected cause."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from cqa_insights.history.events import Post, Question
from cqa_insights.history.text import URL, PlainText, get_plain_text
from cqa_insights.history.threads import Thread
from cqa_insights.ml.arrays import Array, logit
from cqa_insights.ml.detectors.junk import is_junk
from cqa_insights.ml.detectors.spam import JUNK_RISK, MIN_SPAM_PROBABILITY, SpamDetector
from cqa_insights.ml.features.embeddings import get_contextual_embedding
from cqa_insights.ml.features.names import get_indices
from cqa_insights.ml.features.records import CONTEXT_FEATURES
from cqa_insights.ml.features.style import STYLE_FEATURES, build_style_matrix, is_short, is_shouting
from cqa_insights.ml.features.threads import ThreadFeatures, extract_features
from cqa_insights.ml.heads.removal import RemovalModel
from cqa_insights.ml.predictions import Reason, ReasonCode
from cqa_insights.ml.sources import FeatureSources

Span = tuple[int, int]
Ablation = tuple[ReasonCode, ThreadFeatures, tuple[Span, ...]]  # with the ablated features

MIN_WEIGHT = 0.01
MAX_PASSAGES = 16  # to ablate; a longer post is sampled at both ends
MAX_SPANS = 3
LOW_QUESTION_SCORE = 1  # of the author feature "question_score", whose prior is 3
LENGTH_FEATURES = ("title_length", "body_length", "line_count", "sentence_count")
TOPIC_REMOVAL_FEATURES = ("topic_mean_removal_rate", "topic_max_removal_rate")

_PASSAGE = re.compile(
    r"\S(?:[^\n]{0,200}?(?:[.!?](?=\s)|[\u3002\uff01\uff1f]|(?=\n)|$)|[^\n]{200})"
)


def explain_risk(model: RemovalModel, post: Post, sources: FeatureSources) -> tuple[Reason, ...]:
    """Return the reasons for the risk of `post` that reach `MIN_WEIGHT`, by descending weight."""
    reasons = list(_explain_spam(model.spam_detector, get_plain_text(post)))
    if isinstance(post, Question):
        [features] = extract_features([Thread((post,))], sources)
        ablations = [*_ablate_text(model, features, sources), *_ablate_features(model, features)]
        risks = model.predict([features, *(ablated for _, ablated, _ in ablations)]).tolist()
        for (code, _, spans), ablated_risk in zip(ablations, risks[1:], strict=True):
            reasons.append(Reason(code, risks[0] - ablated_risk, spans))
    reasons.sort(key=lambda reason: -reason.weight)
    return tuple(reason for reason in reasons if reason.weight >= MIN_WEIGHT)


def remove_spans(text: PlainText, spans: Sequence[Span]) -> PlainText:
    """Return `text` without `spans`, which index `text.full`."""
    characters = list(text.full)
    for start, end in spans:
        characters[start:end] = [""] * (end - start)
    title, body = "".join(characters[: len(text.title)]), "".join(characters[len(text.title) :])
    return msgspec.structs.replace(text, title=title.strip(), body=body.strip())


def _explain_spam(detector: SpamDetector, text: PlainText) -> Iterator[Reason]:
    if is_junk(text):
        yield Reason("junk", JUNK_RISK)
    passages = _split_passages(text)
    probabilities = detector.predict_spam([text, *(remove_spans(text, [p]) for p in passages)])
    if probabilities[0] >= MIN_SPAM_PROBABILITY:
        yield Reason("spam", float(probabilities[0]), _select_spans(passages, logit(probabilities)))


def _ablate_text(
    model: RemovalModel, features: ThreadFeatures, sources: FeatureSources
) -> Iterator[Ablation]:
    """Ablate the question's passages, links and capitals."""
    text = get_plain_text(features.question)

    def replace_text(*texts: PlainText) -> list[ThreadFeatures]:
        # The embedding of a post with an empty id is not stored.
        unstored = msgspec.structs.replace(features.question, id="", format="text")
        posts: list[Post] = [
            msgspec.structs.replace(unstored, title=t.title, body=t.body) for t in texts
        ]
        embeddings = [get_contextual_embedding(e) for e in sources.get_embeddings(posts)]
        styles = build_style_matrix(texts)
        return [
            replace(features, posts=[post], styles=styles[[i]], question_embedding=embeddings[i])
            for i, post in enumerate(posts)
        ]

    if len(passages := _split_passages(text)) > 1:
        variants = replace_text(*(remove_spans(text, [passage]) for passage in passages))
        logits = model.classifier.predict_logits([features, *variants])
        if spans := _select_spans(passages, logits, min(len(passages) // 2, MAX_SPANS)):
            yield "wording", replace_text(remove_spans(text, spans))[0], spans
    elif passages:  # a single passage can only be compared with an empty text
        [empty] = replace_text(PlainText("", ""))
        yield "wording", replace(empty, styles=features.styles), tuple(passages)
    if links := tuple(link.span() for link in URL.finditer(text.full)):
        yield "links", replace_text(remove_spans(text, links))[0], links
    if is_shouting(text):
        title, body = text.title.capitalize(), text.body.capitalize()
        yield "shouting", replace_text(msgspec.structs.replace(text, title=title, body=body))[0], ()


def _ablate_features(model: RemovalModel, features: ThreadFeatures) -> Iterator[Ablation]:
    """Ablate the question's length, topics and author."""
    if is_short(get_plain_text(features.question)):
        classifier, styles = model.classifier, features.styles.copy()
        means = classifier.scaler.mean[get_indices(classifier.feature_names_in_, LENGTH_FEATURES)]
        columns = get_indices(STYLE_FEATURES, LENGTH_FEATURES)
        styles[0, columns] = styles[0, columns].clip(min=means)
        yield "short", replace(features, styles=styles), ()
    if features.question.topics:
        context = features.context.copy()
        context[get_indices(CONTEXT_FEATURES, TOPIC_REMOVAL_FEATURES)] = 0
        yield "topic", replace(features, context=context), ()
    has_removals = features.get_author_column("removal_count")[0]
    if has_removals or features.get_author_column("question_score")[0] < LOW_QUESTION_SCORE:
        yield "author_record", model.substitute_reference_author(features), ()


def _split_passages(text: PlainText) -> list[Span]:
    spans = [passage.span() for passage in _PASSAGE.finditer(text.full)]
    return spans if len(spans) <= MAX_PASSAGES else [*spans[: MAX_PASSAGES - 4], *spans[-4:]]


def _select_spans(passages: list[Span], logits: Array, limit: int = MAX_SPANS) -> tuple[Span, ...]:
    """Return up to `limit` passages whose removal lowers the risk most, in text order.

    `logits` has the score of the whole text, then its score without each of `passages`.
    """
    drops: list[float] = (logits[0] - logits[1:]).tolist()
    top = sorted(range(len(drops)), key=lambda index: -drops[index])[:limit]
    return tuple(sorted(passages[i] for i in top if drops[i] > max(max(drops) / 3, 0)))

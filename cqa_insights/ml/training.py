"""Test a candidate for each head, and refit on all examples those that beat the live model."""

from collections.abc import Container, Iterable
from datetime import datetime

from msgspec.structs import replace
from tqdm import tqdm

from cqa_insights.history.threads import Thread
from cqa_insights.ml.arrays import HOUR
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.devices import use_single_thread
from cqa_insights.ml.examples import build_training_examples
from cqa_insights.ml.heads.registry import HEADS
from cqa_insights.ml.heads.report import InsufficientDataError
from cqa_insights.ml.predictions import Verdict
from cqa_insights.ml.promotion import compare_with_live
from cqa_insights.ml.sources import FeatureSources

MAX_THREADS = 40_000  # training uses only the newest


def train(
    threads: Iterable[Thread],
    until: datetime,
    sources: FeatureSources,
    live: Bundle,
    *,
    rolled_back_at: datetime | None = None,
    pending: Container[str] = (),
    progress: bool = False,
) -> Bundle:
    """Return `live` with each head that won its comparison retrained. The card has the verdicts.

    Only questions asked after `rolled_back_at` are compared on. Posts whose ids are in `pending`
    await review, and so have no removal label.
    """
    starter = Bundle.load_starter(sources.encoder)
    is_new_encoder = live.card.encoder != sources.encoder
    if is_new_encoder:  # no model in `live` can read the new embeddings
        live, rolled_back_at = starter, None
    threads = sorted((t for t in threads if t.question.at <= until), key=lambda t: t.question.at)
    example_set = build_training_examples(threads[-MAX_THREADS:], until, sources, pending)

    bundle, cards, verdicts = live, dict(live.card.heads), {}
    for head in tqdm(HEADS, "Training", unit="head", disable=not progress):
        selected = head.select_examples(example_set.examples)
        try:
            with use_single_thread():
                verdict = compare_with_live(head, selected, bundle, starter, rolled_back_at)
                if verdict.promoted:
                    model, report = head.fit(selected, bundle, starter.models.get(head.name))
                    bundle = bundle.with_model(head.name, model)
                    cards[head.name] = report.to_card(until)
        except InsufficientDataError as error:
            size, missing = error.holdout_size, error.missing
            verdict = Verdict(
                promoted=False, cause="too_few_outcomes", outcomes=size, missing=missing
            )
        if is_new_encoder and not verdict.promoted:
            verdict = replace(verdict, promoted=True, cause="new_encoder")
        verdicts[head.name] = verdict

    card = replace(
        live.card,
        threshold=bundle.removal.threshold,
        waiting_hours=example_set.label_delay / HOUR,
        heads=cards,
        verdicts=verdicts,
    )
    return replace(bundle, card=card)

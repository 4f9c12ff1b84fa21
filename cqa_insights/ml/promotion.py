"""Compare a head's candidate with its live model, on examples that neither was trained on."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from cqa_insights.ml.arrays import Array
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.examples import Example, get_validation_mask
from cqa_insights.ml.heads.base import Head
from cqa_insights.ml.heads.report import MIN_CLASS_SIZE, MIN_HOLDOUT_SIZE, InsufficientDataError
from cqa_insights.ml.predictions import HeadCard, Verdict

MIN_TRAINING_SIZE = 5 * MIN_HOLDOUT_SIZE  # a fifth of the training set is the validation set
MIN_EXAMPLE_COUNT = MIN_TRAINING_SIZE + MIN_HOLDOUT_SIZE
TEST_FRACTION, MAX_TEST_SIZE = 0.3, 4000
# The required gain, in standard errors of the paired losses. It is lower against the starter,
# which the candidate contains as a member, because the final fit gains the most there.
MARGIN, STARTER_MARGIN = 1.645, 1.0
# On a large forum, a candidate fitted on this many examples usually suffices to beat the starter.
SUBSAMPLE_SIZE = 5000


def compare_with_live(
    head: Head[Any],
    examples: Sequence[Example],
    live: Bundle,
    starter: Bundle,
    rolled_back_at: datetime | None = None,
) -> Verdict:
    """Fit a candidate on the older `examples`, and test it against `live` on the newest.

    Raise `InsufficientDataError` if `examples` cannot fill the three data splits.
    """
    trained_until = live.card.heads.get(head.name, HeadCard()).trained_until
    training_set, test_set = split_examples(head, examples, trained_until, rolled_back_at)

    def evaluate_candidate(fit_examples: Sequence[Example]) -> Array:
        model, _ = head.fit(fit_examples, live, starter.models.get(head.name))
        return head.evaluate(test_set, live.with_model(head.name, model))

    if head.name not in live.models:
        losses = evaluate_candidate(training_set)
        count, loss = len(losses), float(losses.mean())
        return Verdict(
            promoted=True, cause="first_model", outcomes=count, metric=head.metric, loss=loss
        )
    live_losses = head.evaluate(test_set, live)
    if (count := len(live_losses)) < MIN_HOLDOUT_SIZE:
        raise InsufficientDataError(count, {head.example_name: MIN_HOLDOUT_SIZE - count})
    margin = MARGIN if trained_until or rolled_back_at else STARTER_MARGIN
    if not trained_until and len(training_set) > 2 * SUBSAMPLE_SIZE:
        try:
            losses = evaluate_candidate(training_set[-SUBSAMPLE_SIZE:])
        except InsufficientDataError:  # a class is too rare for the subsample
            losses = live_losses
        if (verdict := compare_losses(head.metric, losses, live_losses, margin)).promoted:
            return verdict
    return compare_losses(head.metric, evaluate_candidate(training_set), live_losses, margin)


def compare_losses(metric: str, losses: Array, live_losses: Array, margin: float) -> Verdict:
    """Promote if `losses` are on average below `live_losses` by `margin` standard errors."""
    gains = live_losses - losses
    required_gain = float(margin * gains.std(ddof=1) / len(gains) ** 0.5)
    is_better = bool(gains.mean() > required_gain)
    return Verdict(
        promoted=is_better,
        cause="better" if is_better else "not_better",
        outcomes=len(gains),
        metric=metric,
        loss=float(losses.mean()),
        live_loss=float(live_losses.mean()),
        margin=required_gain,
    )


def split_examples(
    head: Head[Any],
    examples: Sequence[Example],
    trained_until: datetime | None,
    rolled_back_at: datetime | None,
) -> tuple[Sequence[Example], Sequence[Example]]:
    """Return the training set and the test set, which is the newest split of `examples`.

    Every test question was asked after `trained_until` and after `rolled_back_at`. Half of those
    after `trained_until` stay in the training set, or the candidate would have no new data.
    """

    def count_asked_after(cutoff: datetime) -> int:
        return sum(example.features.question.at > cutoff for example in examples)

    limits = [len(examples) - MIN_TRAINING_SIZE]
    missing_count = MIN_EXAMPLE_COUNT - len(examples)
    for cutoff, divisor in ((trained_until, 2), (rolled_back_at, 1)):
        if cutoff:
            limits.append((count := count_asked_after(cutoff)) // divisor)
            missing_count = max(missing_count, divisor * MIN_HOLDOUT_SIZE - count)
    test_size = max(min(*limits, int(TEST_FRACTION * len(examples)), MAX_TEST_SIZE), 0)
    training_size = len(examples) - test_size
    training_set, test_set = examples[:training_size], examples[training_size:]

    missing = {head.example_name: missing_count}
    is_validation = get_validation_mask(training_set)
    for name, mask in head.get_class_masks(examples).items():
        fitted = mask[:training_size]
        splits = fitted[~is_validation], fitted[is_validation], mask[training_size:]
        missing[name] = (
            len(splits) * MIN_CLASS_SIZE - int(mask.sum())
            if missing_count > 0
            else sum(max(MIN_CLASS_SIZE - int(split.sum()), 0) for split in splits)
        )
    if missing := {name: count for name, count in missing.items() if count > 0}:
        raise InsufficientDataError(test_size, missing)
    return training_set, test_set

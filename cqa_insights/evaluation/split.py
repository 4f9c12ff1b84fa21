"""Split a history by time into a training set and a test set."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

from cqa_insights.history.threads import Thread
from cqa_insights.ml.examples import Example, build_training_examples
from cqa_insights.ml.sources import FeatureSources
from cqa_insights.ml.training import MAX_THREADS

MAX_TEST_SIZE = 5000


@dataclass(frozen=True)
class TemporalSplit:
    train_threads: Sequence[Thread]
    test_threads: Sequence[Thread]
    cutoff: datetime
    end: datetime  # of the whole history
    sources: FeatureSources

    @classmethod
    def from_threads(
        cls,
        threads: Sequence[Thread],
        sources: FeatureSources,
        cutoff: datetime | None = None,
        max_train_size: int = MAX_THREADS,
    ) -> Self:
        """Split `threads`, oldest first, at `cutoff`: by default, before the newest fifth."""
        cutoff = cutoff or threads[-min(len(threads) // 5, MAX_TEST_SIZE) or -1].question.at
        older = [thread for thread in threads if thread.question.at < cutoff]
        newer = threads[len(older) :]
        end = max(thread.events[-1].at for thread in threads)
        return cls(older[-max_train_size:], newer[:MAX_TEST_SIZE], cutoff, end, sources)

    @cached_property
    def train_examples(self) -> list[Example]:
        """Label the training threads from the events before the cutoff."""
        until = self.cutoff - timedelta(microseconds=1)
        return build_training_examples(self.train_threads, until, self.sources).examples

    @cached_property
    def test_examples(self) -> list[Example]:
        """Label the test threads from the whole history."""
        return build_training_examples(self.test_threads, self.end, self.sources).examples

    def __str__(self) -> str:
        return (
            f"The models learned from the {len(self.train_threads):,} questions before "
            f"{self.cutoff:%Y-%m-%d %H:%M} UTC and were tested on the next "
            f"{len(self.test_threads):,}. Ranges in brackets are 95% confidence intervals."
        )

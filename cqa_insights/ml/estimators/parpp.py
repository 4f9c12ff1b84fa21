"""Fit PARPP on threads, and compute its state at any time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from msgspec import field
from msgspec.structs import replace

from cqa_insights.history.facts import DAY
from cqa_insights.ml.arrays import HOUR, Array, stack_columns
from cqa_insights.ml.devices import get_device
from cqa_insights.ml.estimators import networks
from cqa_insights.ml.estimators.linear import Scaler
from cqa_insights.ml.estimators.parpp_network import DECODER_WIDTH, ParppConfig, ParppNet, ParppStep
from cqa_insights.ml.estimators.parpp_sequences import SequenceDataset
from cqa_insights.ml.estimators.text_scores import EmbeddingScaler
from cqa_insights.ml.examples import Example
from cqa_insights.ml.features.activity import build_mark_features
from cqa_insights.ml.features.threads import ThreadFeatures
from cqa_insights.ml.predictions import HORIZONS
from cqa_insights.ml.serialization import FittedModel

PCA_COMPONENTS = 6
OBSERVATION_SECONDS = 60 * DAY  # training truncates a thread at this age
MAX_POSTS = 150  # and at this length
POSTS_PER_BATCH = 3000
OUTPUT_CHUNK_SIZE = 1000
EPOCHS = 12

_DECODER_FEATURES = tuple(f"state_{index}" for index in range(DECODER_WIDTH))
STATE_FEATURES = (*_DECODER_FEATURES, "question_attention", "max_attention")


@dataclass(frozen=True)
class ParppOutput:
    """The arrays have a row per requested time."""

    hazard: Array  # the cumulative hazard of the next answer at each of `HORIZONS`
    state: Array  # `STATE_FEATURES`
    attention: Array  # on each slot, given no answer since the last post
    sequences: SequenceDataset
    last_post_rows: Array  # indices into `sequences`
    post_counts: Array

    def get_influence(self, row: int) -> Array:
        """Return the expected number of answers that each post triggered, including the next."""
        last, post_count = self.last_post_rows[row], self.post_counts[row]
        answers = slice(last - post_count + 2, last + 1)
        posts = np.append(self.sequences.posts[answers], self.sequences.posts[last])
        attention = np.append(self.sequences.posterior[answers], self.attention[row])
        return np.bincount(posts.clip(0), attention, post_count)


class Parpp(FittedModel, frozen=True):
    """The question's only inputs are its `text_scores`.

    With more, PARPP memorizes the training threads, and the models that read it overfit to it.
    """

    config: ParppConfig = field(name="form")
    embedding_scaler: EmbeddingScaler = field(name="centre")
    components: np.ndarray = field(name="text_axes")
    question_scaler: Scaler
    mark_scaler: Scaler
    parameters: dict[str, np.ndarray]

    @classmethod
    def fit(cls, examples: Sequence[Example], text_scores: Array, is_validation: Array) -> "Parpp":
        """Fit without a refit on all rows, which would shift the state that other models read."""
        threads = [example.features for example in examples]
        pca = fit_embedding_pca(threads)
        marks = [build_marks(thread, *pca) for thread in threads]
        scalers = Scaler.fit(text_scores), Scaler.fit(np.concatenate(marks))
        model = cls(ParppConfig(), *pca, *scalers, {})

        gaps = [_get_observed_gaps(example) for example in examples]
        sequences = model._build_sequences(text_scores, marks, gaps)
        with networks.fixed_seed():
            net = model._build_network().to(get_device())
        sampler = networks.make_length_sampler(sequences.lengths, POSTS_PER_BATCH, max_rows=256)
        net, _ = networks.train_network(
            net,
            loss=sequences.compute_loss,
            rows=np.flatnonzero(~is_validation),
            validation_rows=np.flatnonzero(is_validation),
            batch_sampler=sampler,
            epochs=EPOCHS,
            learning_rate=1e-2,
            weight_decay=1,
            before_epoch=sequences.update_attention,
        )
        return replace(model, parameters=networks.export_parameters(net))

    @cached_property
    def net(self) -> ParppNet:
        return networks.load_parameters(self._build_network(), self.parameters)

    @torch.inference_mode()
    def transform(
        self, threads: Sequence[ThreadFeatures], text_scores: Array, times: list[Array]
    ) -> ParppOutput:
        """Return the process at each of each thread's `times`, given only the earlier posts."""
        counts = [thread.count_posts(at) for thread, at in zip(threads, times, strict=True)]
        post_times = [t.times[: n.max(initial=1)] for t, n in zip(threads, counts, strict=True)]
        sequences = self._build_sequences(
            text_scores,
            [build_marks(thread, self.embedding_scaler, self.components) for thread in threads],
            [np.diff(at, append=at[-1]) / HOUR for at in post_times],
        )
        post_counts = np.concatenate(counts)
        last_rows = sequences.starts.repeat([len(at) for at in times]) + post_counts - 1
        idle_seconds: Array = np.concatenate(times) - np.concatenate(post_times)[last_rows]
        idle_hours = idle_seconds.clip(min=0) / HOUR
        output = ParppOutput(
            hazard=np.empty((len(last_rows), len(HORIZONS))),
            state=np.empty((len(last_rows), len(STATE_FEATURES)), np.float32),
            attention=np.zeros((len(last_rows), self.config.slots), np.float32),
            sequences=sequences,
            last_post_rows=last_rows,
            post_counts=post_counts,
        )
        for post_rows, steps in sequences.iter_steps(self.net):
            order, matches = post_rows.argsort(), np.flatnonzero(np.isin(last_rows, post_rows))
            for rows in np.array_split(matches, len(matches) // OUTPUT_CHUNK_SIZE + 1):
                indices = order[post_rows.searchsorted(last_rows[rows], sorter=order)]
                step = ParppStep(*(tensor[torch.from_numpy(indices)] for tensor in steps))
                _fill_output(output, rows, step, idle_hours[rows])
        return output

    def _build_sequences(
        self, text_scores: Array, marks: list[Array], gaps: list[Array]
    ) -> SequenceDataset:
        questions = self.question_scaler.transform(text_scores)
        scaled = [self.mark_scaler.transform(m[: len(g)]) for m, g in zip(marks, gaps, strict=True)]
        return SequenceDataset(questions, scaled, gaps, self.config.slots)

    def _build_network(self) -> ParppNet:
        return ParppNet(len(self.question_scaler.mean), len(self.mark_scaler.mean), self.config)


def fit_embedding_pca(threads: Sequence[ThreadFeatures]) -> tuple[EmbeddingScaler, Array]:
    """Return a scaler for the posts' token embeddings, and their principal components."""
    sample = np.concatenate([t.token_embeddings[:4] for t in threads[:: len(threads) // 3000 + 1]])
    scaler = EmbeddingScaler.fit(sample)
    scaled = scaler.transform(sample)
    return scaler, np.linalg.eigh(scaled.T @ scaled)[1][:, -PCA_COMPONENTS:]


def build_marks(thread: ThreadFeatures, scaler: EmbeddingScaler, components: Array) -> Array:
    """Return each post's `MARK_FEATURES`, followed by its embedding's principal components."""
    projected = scaler.transform(thread.token_embeddings) @ components
    return stack_columns(build_mark_features(thread), projected)


def _fill_output(output: ParppOutput, rows: Array, step: ParppStep, idle_hours: Array) -> None:
    """Fill `rows` of `output`. Idle time shifts attention to the posts of low intensity."""
    hours = np.array([0, *HORIZONS])[:, None] + idle_hours
    log_joint = step.compute_log_joint(torch.from_numpy(hours))
    log_survival, attention = log_joint.logsumexp(-1), log_joint[0].softmax(-1).numpy()
    output.hazard[rows] = (log_survival[0] - log_survival[1:]).T.clamp(min=1e-9).numpy()
    question_attention = (attention * (step.posts.numpy() == 0)).sum(1)
    output.state[rows] = stack_columns(step.state.numpy(), question_attention, attention.max(1))
    output.attention[rows, : attention.shape[1]] = attention


def _get_observed_gaps(example: Example) -> Array:
    """Return the hours after each post. The last gap is censored at the end of observation."""
    times = example.features.times
    limits = example.observed_until, times[0] + OBSERVATION_SECONDS
    end = min(*limits, *times[MAX_POSTS : MAX_POSTS + 1])
    return np.asarray(np.diff(times[times <= end][:MAX_POSTS], append=end) / HOUR)

"""Implement RMTPP and CYAN-RNN as Wu et al. describe them, with the interface of `ParppNet`."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from cqa_insights.ml.estimators.parpp_network import DECODER_WIDTH, ENCODER_WIDTH, ParppStep

QUESTION_WIDTH = 8  # the width to which a question's features are reduced
COVERAGE_WIDTH = 4
ATTENTION_WIDTH = 8


class Intensity(nn.Module):
    """Compute a log-linear intensity that decays at one learned rate."""

    def __init__(self, input_width: int) -> None:
        super().__init__()
        self.log_start = nn.Linear(input_width, 1)
        self.log_decay = nn.Parameter(torch.tensor(-3.0))

    def forward(
        self, features: Tensor, log_attention: Tensor, gaps: Tensor, next_count: int
    ) -> tuple[ParppStep, Tensor]:
        """Return the step, and the log-likelihood of the first `next_count` threads' `gaps`."""
        # All attended posts have the same intensity, so their mixture equals it.
        log_start = self.log_start(features).clamp(-12, 7)[:, None]
        posts = torch.arange(log_attention.shape[1]).expand_as(log_attention)
        rates = log_start, self.log_decay.expand_as(log_start)
        step = ParppStep(features, posts, log_attention.exp(), log_attention, *rates)
        return step, step.compute_log_joint(gaps, torch.tensor(True)).logsumexp(1)[:next_count]


class Rmtpp(nn.Module):
    def __init__(self, question_width: int, mark_width: int) -> None:
        super().__init__()
        self.question = nn.Sequential(nn.Dropout(0.1), nn.Linear(question_width, QUESTION_WIDTH))
        width = QUESTION_WIDTH + mark_width
        self.encoder = nn.RNN(width, ENCODER_WIDTH, nonlinearity="relu", batch_first=True)
        self.intensity = Intensity(ENCODER_WIDTH)

    def forward(
        self, questions: Tensor, marks: Tensor, gaps: Tensor, lengths: Tensor
    ) -> Iterator[tuple[ParppStep, Tensor]]:
        encoded = self.encoder(_concat_inputs(self.question(questions), marks))[0].unbind(1)
        for k, count, next_count in _iter_steps(lengths):
            log_attention = torch.zeros(count, 1)
            yield self.intensity(encoded[k][:count], log_attention, gaps[:count, k], next_count)


class Cyan(nn.Module):
    """With `coverage`, condition attention on the attention that each post has received."""

    def __init__(self, question_width: int, mark_width: int, *, coverage: bool) -> None:
        super().__init__()
        width = QUESTION_WIDTH + mark_width
        self.question = nn.Sequential(nn.Dropout(0.1), nn.Linear(question_width, QUESTION_WIDTH))
        self.encoder = nn.LSTM(width, ENCODER_WIDTH, batch_first=True)
        self.decoder = nn.RNNCell(width + ENCODER_WIDTH, DECODER_WIDTH)
        self.key = nn.Linear(ENCODER_WIDTH, ATTENTION_WIDTH)
        self.query = nn.Linear(DECODER_WIDTH, ATTENTION_WIDTH)
        self.score = nn.Linear(ATTENTION_WIDTH, 1, bias=False)
        update_width = COVERAGE_WIDTH + 1 + ATTENTION_WIDTH
        self.coverage_update = nn.Linear(update_width, COVERAGE_WIDTH) if coverage else None
        self.coverage_bias = nn.Linear(COVERAGE_WIDTH, ATTENTION_WIDTH, bias=False)
        self.intensity = Intensity(ENCODER_WIDTH + DECODER_WIDTH + width)

    def forward(
        self, questions: Tensor, marks: Tensor, gaps: Tensor, lengths: Tensor
    ) -> Iterator[tuple[ParppStep, Tensor]]:
        inputs = _concat_inputs(self.question(questions), marks)
        encoded, _ = self.encoder(inputs)
        keys, step_inputs, step_outputs = self.key(encoded), inputs.unbind(1), encoded.unbind(1)
        state = torch.zeros(len(marks), DECODER_WIDTH)
        coverage = torch.zeros(len(marks), 0, COVERAGE_WIDTH)
        for k, count, next_count in _iter_steps(lengths):
            x, state = step_inputs[k][:count], state[:count]
            hidden = keys[:count, : k + 1] + self.query(state)[:, None]
            if self.coverage_update:
                coverage = nn.functional.pad(coverage[:count], (0, 0, 0, 1))
                hidden = hidden + self.coverage_bias(coverage)
            log_attention = self.score(hidden.tanh())[..., 0].log_softmax(1)
            attention = log_attention.exp()[..., None]
            if self.coverage_update:
                coverage = self.coverage_update(torch.cat([coverage, attention, hidden], -1)).tanh()
            context = (attention.mT @ encoded[:count, : k + 1])[:, 0]
            state = self.decoder(torch.cat([x, context], 1), state)
            features = torch.cat([step_outputs[k][:count], state, x], 1)
            yield self.intensity(features, log_attention, gaps[:count, k], next_count)


def _concat_inputs(questions: Tensor, marks: Tensor) -> Tensor:
    return torch.cat([questions[:, None].expand(-1, marks.shape[1], -1), marks], -1)


def _iter_steps(lengths: Tensor) -> Iterator[tuple[int, int, int]]:
    """Yield each step with its own and the next step's thread count. `lengths` must descend."""
    counts = (lengths > torch.arange(int(lengths[0]) + 1)[:, None]).sum(1).tolist()
    return zip(range(len(counts) - 1), counts[:-1], counts[1:], strict=True)

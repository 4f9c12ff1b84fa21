"""PARPP: the posterior attention recurrent point process of Wu et al. (2024).

An LSTM encodes a thread's posts. Each post has a decaying intensity, and the wait for the next
answer is their mixture under the prior attention. When that answer arrives, Bayes' rule gives the
posterior attention, which is the input of the decoder and of the next prior.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from msgspec import Struct, field
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pack_padded_sequence

ENCODER_WIDTH = 32
DECODER_WIDTH = 16
EMPTY_SLOT = -1


class ParppConfig(Struct, frozen=True):
    """The defaults are the served variant, and `PAPER_CONFIG` is the published one."""

    # Whether the likelihood includes the right-censored interval after the last answer.
    use_censoring: bool = field(default=True, name="silence")
    timescales: int = 3  # the exponential terms in each post's intensity
    decode_newest_post: bool = field(default=True, name="reads_newest")
    # Attention converges to this top fraction of the posts. 0 disables convergence.
    convergence_fraction: float = field(default=0.15, name="converge")
    slots: int = 12  # attention covers this many posts; the least attended is evicted


PAPER_CONFIG = ParppConfig(use_censoring=False, timescales=1, decode_newest_post=False, slots=48)


class ParppStep(NamedTuple):
    """The process just after a post. The leading dimensions are threads, or threads and posts."""

    state: Tensor  # [..., DECODER_WIDTH]
    posts: Tensor  # [..., slot]: the index of the post in each slot
    posterior: Tensor  # [..., slot]: the probability that it triggered this post
    log_prior: Tensor  # [..., slot]: the log probability that it triggers the next
    log_intensity: Tensor  # [..., timescale, slot]: per hour, just after this post
    log_decay: Tensor  # [..., timescale, slot]

    def compute_log_joint(self, hours: Tensor, is_answered: Tensor | None = None) -> Tensor:
        """Return the log joint of each slot and a gap of `hours`, censored unless `is_answered`."""
        exponent = -self.log_decay.exp() * hours[..., None, None]
        log_survival = ((self.log_intensity - self.log_decay).exp() * exponent.expm1()).sum(-2)
        log_joint = self.log_prior + log_survival
        if is_answered is None:
            return log_joint
        return log_joint + is_answered[..., None] * (self.log_intensity + exponent).logsumexp(-2)


class ParppNet(nn.Module):
    """Takes padded threads, longest first.

    `gaps` has the hours from each post to the next, and for the last post the censored interval.
    """

    def __init__(self, question_width: int, mark_width: int, config: ParppConfig) -> None:
        super().__init__()
        self.config = config
        decoder_input_width = ENCODER_WIDTH * (1 + config.decode_newest_post)
        self.question = nn.Sequential(nn.Dropout(0.1), nn.Linear(question_width, 8))
        self.encoder = nn.LSTM(8 + mark_width, ENCODER_WIDTH, batch_first=True)
        self.decoder = nn.LSTM(decoder_input_width, DECODER_WIDTH, batch_first=True)
        self.from_post = nn.Linear(ENCODER_WIDTH, 2 * config.timescales)
        self.from_state = nn.Linear(DECODER_WIDTH, 2 * config.timescales, bias=False)
        self.log_theta = nn.Parameter(torch.tensor(-3.0))
        decays = torch.linspace(-4.5, 0.5, config.timescales + 2)[1:-1] * 1.5 + 1
        self.from_post.bias.data = torch.cat([decays - 0.7, decays])

    def forward(
        self, questions: Tensor, marks: Tensor, gaps: Tensor, lengths: Tensor
    ) -> Iterator[tuple[ParppStep, Tensor]]:
        """Yield each step, and the log-likelihood of the gap that follows it."""
        thread_count, max_length = gaps.shape
        inputs = self._build_encoder_input(questions, marks)
        packed = pack_padded_sequence(inputs, lengths, batch_first=True)
        encoded, batch_sizes = self.encoder(packed)[0].data, [*packed.batch_sizes.tolist(), 0]
        per_step = torch.split(torch.cat([encoded, self.from_post(encoded)], -1), batch_sizes)
        slots = torch.arange(min(max_length, self.config.slots))

        memory = per_step[0][:, None].expand(-1, len(slots), -1)
        posts = torch.where(slots == 0, 0, EMPTY_SLOT).expand(thread_count, -1)
        posterior, hours = (posts == 0).float(), torch.zeros(thread_count)
        state = cell = torch.zeros(thread_count, DECODER_WIDTH)
        for k, index in enumerate(torch.arange(max_length)[:, None]):
            context = torch.bmm(posterior[:, None], memory)[:, 0, :ENCODER_WIDTH]
            inputs = self._build_decoder_input(context, per_step[k][:, :ENCODER_WIDTH])
            state, cell = torch.lstm_cell(inputs, (state, cell), *self.decoder.all_weights[0])
            rates = memory[..., ENCODER_WIDTH:].mT
            step = self._build_step(state, posts, posterior, rates, hours, index)
            next_size, hours = batch_sizes[k + 1], gaps[: batch_sizes[k], k]
            joint = step.compute_log_joint(hours, torch.arange(batch_sizes[k]) < next_size)
            likelihood = joint.logsumexp(1)
            yield step, likelihood if self.config.use_censoring else likelihood[:next_size]
            if not next_size:
                return

            joint, state, cell, hours = (part[:next_size] for part in (joint, state, cell, hours))
            is_new = slots == (k + 1 if k + 1 < len(slots) else joint.argmin(1, keepdim=True))
            posterior = joint.masked_fill(is_new, -torch.inf).softmax(1)
            posts = posts[:next_size].masked_fill(is_new, k + 1)
            memory = torch.where(is_new[..., None], per_step[k + 1][:, None], memory[:next_size])

    def compute_log_likelihood(
        self,
        questions: Tensor,
        marks: Tensor,
        gaps: Tensor,
        lengths: Tensor,
        posts: Tensor,
        posterior: Tensor,
    ) -> Tensor:
        """Return the sum of `forward`'s likelihoods. With the attention given, it needs no loop."""
        thread_count, max_length = gaps.shape
        encoded, _ = self.encoder(self._build_encoder_input(questions, marks))
        indices, attended = torch.arange(max_length, device=gaps.device), posts.relu()
        attention = gaps.new_zeros(thread_count, max_length, max_length)
        attention.scatter_add_(2, attended, posterior)
        state, _ = self.decoder(self._build_decoder_input(attention @ encoded, encoded))
        rates = self.from_post(encoded).mT
        rates = rates.gather(2, attended.flatten(1)[:, None].expand(-1, rates.shape[1], -1))
        rates = rates.unflatten(2, (max_length, -1)).transpose(1, 2).contiguous()
        previous_gaps = pad(gaps, (1, -1))
        step = self._build_step(state, posts, posterior, rates, previous_gaps, indices[:, None])
        is_answered = indices < lengths[:, None] - 1
        mask = indices < lengths[:, None] if self.config.use_censoring else is_answered
        return (step.compute_log_joint(gaps, is_answered).logsumexp(-1) * mask).sum()

    def _build_encoder_input(self, questions: Tensor, marks: Tensor) -> Tensor:
        repeated = self.question(questions)[:, None].expand(-1, marks.shape[1], -1)
        return torch.cat([repeated, marks], -1)

    def _build_decoder_input(self, context: Tensor, newest: Tensor) -> Tensor:
        return torch.cat([context, newest], -1) if self.config.decode_newest_post else context

    def _build_step(
        self, state: Tensor, posts: Tensor, posterior: Tensor, rates: Tensor, gap: Tensor, k: Tensor
    ) -> ParppStep:
        """Return the step after post `k`, which arrived `gap` hours after the previous one."""
        converged = self._apply_convergence(posterior, gap, k)
        prior = torch.lerp(converged, (posts == k).float(), 1 / (k + 1))
        log_prior = (prior + 1e-9).log().masked_fill(posts == EMPTY_SLOT, -1e9)
        rates = (rates + self.from_state(state)[..., None]).clamp(-12, 7)
        return ParppStep(state, posts, posterior, log_prior, *rates.chunk(2, -2))

    def _apply_convergence(self, posterior: Tensor, gap: Tensor, post_count: Tensor) -> Tensor:
        """Model the Matthew effect: over `gap` hours, attention shifts to the top posts."""
        if not self.config.convergence_fraction:
            return posterior
        ranks = (posterior[..., None, :] > posterior[..., None]).sum(-1)
        limit = posterior * (ranks < self.config.convergence_fraction * post_count.clamp(min=1))
        progress = -torch.expm1(-self.log_theta.exp() * gap[..., None])
        return torch.lerp(posterior, limit / limit.sum(-1, keepdim=True), progress)

"""PARPP against a direct evaluation of its equations."""

import numpy as np
import pytest
import torch

from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.estimators.networks import fixed_seed
from cqa_insights.ml.estimators.parpp import ParppOutput
from cqa_insights.ml.estimators.parpp_network import EMPTY_SLOT, PAPER_CONFIG, ParppConfig, ParppNet
from cqa_insights.ml.estimators.parpp_sequences import SequenceDataset
from cqa_insights.ml.features.threads import extract_features

SLOTS = ParppConfig().slots


def run_network(config, gaps):
    with fixed_seed(), torch.no_grad():
        net = ParppNet(2, 3, config).eval()
        inputs = torch.randn(1, 2), torch.randn(1, len(gaps), 3) * 3
        return net, list(net(*inputs, torch.tensor([gaps]), torch.tensor([len(gaps)])))


def build_sequences(config, lengths):
    with fixed_seed() as rng:
        net = ParppNet(2, 3, config).eval()
        marks = [rng.normal(size=(n, 3)) * 3 for n in lengths]
        gaps = [rng.exponential(size=n) for n in lengths]
        sequences = SequenceDataset(
            np.ones((len(lengths), 2), np.float32), marks, gaps, config.slots
        )
    sequences.update_attention(net, epoch=1)
    return net, sequences


def compute_density_and_survival(step, hours):
    """Return each slot's density and survival at `hours`, by numerical integration."""
    times = torch.linspace(0, hours, 20_001)[:, None, None]
    intensity = (step.log_intensity[0].exp() * torch.exp(-step.log_decay[0].exp() * times)).sum(1)
    survival = torch.exp(-torch.trapezoid(intensity, times[:, 0], dim=0))
    return intensity[-1] * survival, survival


def test_gap_likelihood_is_prior_mixture_and_last_gap_is_censored():
    _, steps = run_network(ParppConfig(), [0.5, 2.0, 3.0])
    (second, answered), (third, censored) = steps[1:]
    mixture = second.log_prior[0].exp() @ compute_density_and_survival(second, 2)[0]
    assert answered.exp().item() == pytest.approx(mixture.item(), rel=1e-3)
    survival = third.log_prior[0].exp() @ compute_density_and_survival(third, 3)[1]
    assert censored.exp().item() == pytest.approx(survival.item(), rel=1e-3)


def test_paper_config_has_no_censoring_term():
    _, steps = run_network(PAPER_CONFIG, [0.5, 2.0, 3.0])
    assert [len(likelihood) for _, likelihood in steps] == [1, 1, 0]


@pytest.mark.parametrize("fraction", [0, 0.15])
def test_next_prior_mixes_converged_posterior_and_new_answer(fraction):
    net, steps = run_network(ParppConfig(convergence_fraction=fraction), [0.5, 9.0, 3.0])
    posterior = (steps[1][0].log_prior[0].exp() * compute_density_and_survival(steps[1][0], 9)[0])[
        :2
    ]
    posterior /= posterior.sum()
    progress = 1 - torch.exp(-net.log_theta.detach().exp() * 9) if fraction else 0
    converged = (1 - progress) * posterior + progress * (posterior == posterior.max())
    expected = [*(converged * 2 / 3).tolist(), 1 / 3]
    assert steps[2][0].log_prior[0].exp().tolist() == pytest.approx(expected, abs=1e-3)


def test_attention_on_long_thread_is_bounded_and_normalized():
    _, steps = run_network(ParppConfig(), [0.1] * (2 * SLOTS))
    last = steps[-1][0]
    posts = set(last.posts[0].tolist())
    assert len(posts - {EMPTY_SLOT}) == SLOTS
    assert 2 * SLOTS - 1 in posts
    assert last.log_prior.exp().sum().item() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("config", [ParppConfig(), PAPER_CONFIG])
def test_vectorized_likelihood_matches_loop(config):
    lengths, threads = [3 * SLOTS, 5, 2, 1], np.arange(4)
    net, sequences = build_sequences(config, lengths)
    steps = net(*map(torch.from_numpy, sequences._get_batch(threads)))
    looped = sum(likelihood.sum().item() for _, likelihood in steps)
    loss = sequences.compute_loss(net, threads)
    assert -loss.item() * np.mean(lengths) == pytest.approx(looped, rel=1e-4)
    loss.backward()
    assert all(weights.grad.abs().sum() > 0 for weights in net.parameters())


def test_influence_distributes_each_answer_over_earlier_posts():
    post_count = 3 * SLOTS
    _, sequences = build_sequences(ParppConfig(), [2, post_count])
    next_answer = np.full((1, SLOTS), 1 / SLOTS)
    output = ParppOutput(
        None, None, next_answer, sequences, np.array([post_count + 1]), [post_count]
    )
    influence = output.get_influence(0)
    assert influence.sum() == pytest.approx(post_count, rel=1e-4)
    assert influence[0] >= 1  # only the question can have triggered the first answer
    assert influence[-1] == pytest.approx(1 / SLOTS)


def test_influence_ignores_later_answers(threads, sources):
    thread = max(threads, key=lambda thread: len(thread.answers))
    at = thread.answers[1].at
    forecaster = Bundle.load_starter(sources.encoder).forecaster
    complete, truncated = extract_features([thread, thread.as_of(at)], sources, newest_text=False)
    times = np.array([at.timestamp(), complete.times[-1]])
    influence = forecaster.run_parpp([complete], [times]).get_influence(0)
    assert influence == pytest.approx(
        forecaster.run_parpp([truncated], [times[:1]]).get_influence(0), abs=1e-5
    )

"""Fit every method on the same training set."""

from functools import cached_property, partial

from msgspec.structs import replace
from tqdm import tqdm

from cqa_insights.evaluation.report import require_count
from cqa_insights.evaluation.split import TemporalSplit
from cqa_insights.evaluation.study.wu.method import (
    SERVED,
    Hawkes,
    Method,
    Naive,
    Poisson,
    ServedMethod,
    get_observed_ages,
)
from cqa_insights.evaluation.study.wu.networks import Cyan, Rmtpp
from cqa_insights.evaluation.study.wu.neural import NeuralMethod
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.estimators.parpp_network import PAPER_CONFIG, ParppNet

CONVERGENCE_FRACTIONS = (0.01, 0.05, 0.1, 0.15, 0.2)
MIN_TRAIN_SIZE, MAX_TEST_SIZE = 20, 1000


class Comparison:
    def __init__(self, split: TemporalSplit, *, progress: bool = False) -> None:
        self.split, self.progress = split, progress
        self.test_threads = [example.features for example in split.test_examples[:MAX_TEST_SIZE]]

    @cached_property
    def methods(self) -> dict[str, Method]:
        examples = self.split.train_examples
        answered_count = sum(len(get_observed_ages(example)[0]) > 1 for example in examples)
        require_count(answered_count, MIN_TRAIN_SIZE, "answered questions before the split")
        methods: dict[str, Method] = {"Naive": Naive(), "Poisson": Poisson(), "Hawkes": Hawkes()}
        methods["RMTPP"] = NeuralMethod(Rmtpp)
        methods["CYAN-RNN"] = NeuralMethod(partial(Cyan, coverage=False), ["prior"])
        methods["CYAN-RNN (cov)"] = NeuralMethod(partial(Cyan, coverage=True), ["prior"])
        for fraction in (0, *CONVERGENCE_FRACTIONS):
            factory = partial(ParppNet, config=replace(PAPER_CONFIG, convergence_fraction=fraction))
            name = f"PARPP-CON {fraction:.0%}" if fraction else "PARPP"
            methods[name] = NeuralMethod(factory, ["prior", "posterior"])
        methods[SERVED] = ServedMethod(Bundle.load_starter(self.split.sources.encoder).forecaster)
        items = tqdm(methods.items(), "Wu's methods", disable=not self.progress)
        return {name: method.fit(examples) for name, method in items}

"""A binary classifier of questions as they were posted, for the removal and popularity heads.

It stacks trees, a linear model and a deep ReLU network on the embedding (Ghosh and Ghosh, 2019).
All three also read the question's text scores, style, author and topics.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from msgspec import field
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from cqa_insights.ml.arrays import Array, logit, stack_columns
from cqa_insights.ml.devices import to_device_tensors
from cqa_insights.ml.estimators import networks
from cqa_insights.ml.estimators.dataset import LOGISTIC, Dataset, Objective
from cqa_insights.ml.estimators.linear import Scaler
from cqa_insights.ml.estimators.stacking import STARTER, StackingEnsemble, ValidationResult
from cqa_insights.ml.estimators.text_scores import TextRegressor, compute_residuals
from cqa_insights.ml.examples import Example, get_sample_weights, get_validation_mask
from cqa_insights.ml.features.threads import QUESTION_FEATURES, ThreadFeatures, stack_questions
from cqa_insights.ml.heads.report import check_sample_sizes
from cqa_insights.ml.serialization import FittedModel

TEXT_TARGETS = ("target", "residual")


class ClassifierNet(nn.Module):
    def __init__(self, embedding_width: int, input_width: int, bias: float = 0) -> None:
        super().__init__()
        projection = networks.EnsembleLinear(embedding_width, 32, gain=0.5)
        self.text = nn.Sequential(nn.Dropout(0.3), projection, nn.ReLU())
        self.body = networks.EnsembleMLP(32 + input_width, (64, 32), 1)
        self.body.last.bias.data += bias

    def forward(self, embeddings: Tensor, x: Tensor) -> Tensor:
        """Return logits shaped [member, row]."""
        text = self.text(embeddings * embeddings.shape[1] ** 0.5)
        return self.body(torch.cat([text, x.expand(len(text), -1, -1)], -1))[..., 0]  # type: ignore[no-any-return]

    @torch.inference_mode()
    def predict(self, embeddings: Array, x: Array) -> Array:
        return np.asarray(self(torch.from_numpy(embeddings), torch.from_numpy(x)).mean(0).numpy())


class QuestionClassifier(FittedModel, frozen=True):
    text: TextRegressor
    scaler: Scaler
    parameters: dict[str, np.ndarray]
    ensemble: StackingEnsemble = field(name="committee")
    starter: "QuestionClassifier | None"

    feature_names_in_ = *QUESTION_FEATURES, *TextRegressor.get_feature_names_out(TEXT_TARGETS)

    @classmethod
    def fit(
        cls,
        examples: Sequence[Example],
        threads: Sequence[ThreadFeatures],
        labels: Array,
        starter: "QuestionClassifier | None",
        *,
        soft_labels: Array | None = None,
        objective: Objective = LOGISTIC,
    ) -> tuple["QuestionClassifier", ValidationResult, Array]:
        """Return the model, its validation result and its training matrix.

        `threads` has each example's features. If given, the members train on `soft_labels`, whose
        mean must be close to that of `labels`.
        """
        is_validation, weights = get_validation_mask(examples), get_sample_weights(examples)
        class_masks = ((labels == y) & m for y in (0, 1) for m in (is_validation, ~is_validation))
        check_sample_sizes(is_validation, *class_masks)
        y = labels if soft_labels is None else soft_labels
        questions = stack_questions(threads)
        targets = stack_columns(y, compute_residuals(y, questions))
        text, scores = TextRegressor.fit(examples, threads, targets)
        x = stack_columns(questions, scores)
        scaler = Scaler.fit(x)
        inputs = text.scale_embeddings(threads), scaler.transform(x)
        tensors = to_device_tensors(*inputs, y, weights)

        def compute_loss(net: ClassifierNet, rows: Array) -> Tensor:
            *batch, target, row_weights = (tensor[rows] for tensor in tensors)
            z = net(*batch)
            return cross_entropy(z, target.expand_as(z), row_weights, reduction="sum") / len(z)

        holdout_net, net = networks.train_and_refit(
            lambda: ClassifierNet(inputs[0].shape[1], x.shape[1], float(logit(y.mean()))),
            compute_loss,
            is_validation,
            learning_rate=1e-3,
        )
        members = {"network": holdout_net.predict(*(array[is_validation] for array in inputs))}
        if starter:
            members[STARTER] = starter.predict_logits(threads[-is_validation.sum() :])
        data = Dataset(x, y, weights, is_validation)
        ensemble, result = StackingEnsemble.fit(data, objective, members, labels[is_validation])
        starter = starter if ensemble.needs_starter else None
        return cls(text, scaler, networks.export_parameters(net), ensemble, starter), result, x

    @cached_property
    def net(self) -> ClassifierNet:
        widths = len(self.text.embedding_regressor.scaler.mean), len(self.scaler.mean)
        return networks.load_parameters(ClassifierNet(*widths), self.parameters)

    def build_matrix(self, threads: Sequence[ThreadFeatures]) -> Array:
        """Return a row of `feature_names_in_` per thread."""
        return stack_columns(stack_questions(threads), self.text.predict(threads))

    def predict_logits(self, threads: Sequence[ThreadFeatures], x: Array | None = None) -> Array:
        """Return a logit per thread. `x` is `build_matrix(threads)`, if already computed."""
        x = self.build_matrix(threads) if x is None else x
        embeddings = self.text.scale_embeddings(threads)
        members = {"network": self.net.predict(embeddings, self.scaler.transform(x))}
        if self.starter:
            members[STARTER] = self.starter.predict_logits(threads)
        return self.ensemble.predict(x, members)

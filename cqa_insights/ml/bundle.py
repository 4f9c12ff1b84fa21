"""The unit that is stored, loaded and served: every head's model, and the model card."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
from msgspec.structs import replace
from safetensors import SafetensorError

from cqa_insights.history.threads import Thread
from cqa_insights.ml.estimators.text_scores import disable_embeddings
from cqa_insights.ml.explanations import explain_risk
from cqa_insights.ml.features.threads import extract_features
from cqa_insights.ml.heads.base import PredictionBatch
from cqa_insights.ml.heads.forecast import Forecaster, ForecastHead
from cqa_insights.ml.heads.popularity import PopularityHead, PopularityModel
from cqa_insights.ml.heads.ranker import Ranker
from cqa_insights.ml.heads.ranking import RankerHead
from cqa_insights.ml.heads.registry import HEADS
from cqa_insights.ml.heads.removal import RemovalHead, RemovalModel
from cqa_insights.ml.predictions import FEATURE_VERSION, ModelCard, Prediction, Reason
from cqa_insights.ml.pretrained.names import ENGLISH, MULTILINGUAL
from cqa_insights.ml.serialization import FittedModel, parse_blob, restore_model, serialize_model
from cqa_insights.ml.sources import FeatureSources

STARTERS = {ENGLISH: "english.safetensors", MULTILINGUAL: "multilingual.safetensors"}


class BundleError(Exception):
    """A stored bundle cannot be used. The message is a clause whose subject is the bundle."""


class Bundle(FittedModel, frozen=True):
    card: ModelCard
    models: dict[str, Any]  # by head name. A head that was never trained has no entry.

    @property
    def forecaster(self) -> Forecaster:
        return ForecastHead().get_model(self)

    @property
    def ranker(self) -> Ranker:
        return RankerHead().get_model(self)

    @property
    def removal(self) -> RemovalModel:
        return RemovalHead().get_model(self)

    @property
    def popularity(self) -> PopularityModel:
        return PopularityHead().get_model(self)

    def with_model(self, name: str, model: FittedModel) -> "Bundle":
        return Bundle(self.card, {**self.models, name: model})

    @staticmethod
    @cache
    def load_starter(encoder: str) -> "Bundle":
        """Load the pretrained bundle for `encoder` from the package.

        An encoder without one gets the English starter with its embedding inputs disabled. That
        leaves the n-grams, the style, the records and the similarities within a thread.
        """
        filename = STARTERS.get(encoder, STARTERS[ENGLISH])
        path = files("cqa_insights.ml.pretrained") / "starters" / filename
        bundle = Bundle.from_bytes(path.read_bytes())
        if encoder in STARTERS:
            return bundle
        return replace(disable_embeddings(bundle), card=replace(bundle.card, encoder=encoder))

    @staticmethod
    def from_bytes(blob: bytes) -> "Bundle":
        try:
            values, tensors = parse_blob(blob)
            if (version := values["card"]["feature_version"]) != FEATURE_VERSION:
                raise BundleError(f"it has features of version {version}, not {FEATURE_VERSION}")
            # The starters and older bundles have their models at the top level.
            stored = values.get("models") or {"forecast": values["forecaster"], **values}
            models = {
                head.name: restore_model(head.model_type, stored[head.name], tensors)
                for head in HEADS
                if head.name in stored
            }
            return Bundle(msgspec.convert(values["card"], ModelCard), models)
        except (SafetensorError, msgspec.MsgspecError, ValueError, KeyError, TypeError) as error:
            raise BundleError(f"it is corrupt: {error}") from error

    def to_bytes(self) -> bytes:
        return serialize_model(self)

    def predict(
        self, queries: Sequence[tuple[Thread, datetime]], sources: FeatureSources
    ) -> list[Prediction]:
        """Predict for each (thread, time) in `queries`, from the events up to that time."""
        if not queries:
            return []
        self._check_encoder(sources)
        threads = extract_features([thread.as_of(at) for thread, at in queries], sources)
        batch = PredictionBatch(self, threads, [at for _, at in queries])
        outputs = {head.name: head.predict(batch) for head in HEADS if head.name in self.models}
        rows = zip(*outputs.values(), strict=True)
        return [_build_prediction(dict(zip(outputs, row, strict=True))) for row in rows]

    def explain(self, thread: Thread, post_id: str, sources: FeatureSources) -> tuple[Reason, ...]:
        """Return the reasons for the risk of post `post_id`, by descending weight."""
        self._check_encoder(sources)
        return explain_risk(self.removal, thread.states[post_id].post, sources)

    def _check_encoder(self, sources: FeatureSources) -> None:
        if sources.encoder != self.card.encoder:
            raise BundleError(f"it reads vectors of {self.card.encoder}, not {sources.encoder}")


def _build_prediction(outputs: dict[str, Any]) -> Prediction:
    """Build a `Prediction` from one thread's `outputs`, which are keyed by head name."""
    return Prediction(
        forecast=outputs.pop(ForecastHead.name),
        popularity=outputs.pop(PopularityHead.name),
        risk=outputs.pop(RemovalHead.name),
        answers=outputs.pop(RankerHead.name),
        head_outputs=msgspec.to_builtins(outputs, enc_hook=lambda array: array.tolist()),
    )

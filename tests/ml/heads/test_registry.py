"""A registered head's output reaches `Prediction`."""

import msgspec

from cqa_insights.ml import bundle as bundle_module
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.heads.registry import HEADS
from tests.ml.toy import MeanModel, TitleLengthHead


def test_registered_head_predicts_once_it_has_a_model(threads, cutoff, sources, monkeypatch):
    monkeypatch.setattr(bundle_module, "HEADS", [*HEADS, TitleLengthHead()])
    starter, queries = Bundle.load_starter(sources.encoder), [(threads[0], cutoff)]
    assert starter.predict(queries, sources)[0].head_outputs == {}

    blob = starter.with_model("title_length", MeanModel(12.5)).to_bytes()
    [prediction] = Bundle.from_bytes(blob).predict(queries, sources)
    assert msgspec.json.encode(prediction.head_outputs) == b'{"title_length":12.5}'

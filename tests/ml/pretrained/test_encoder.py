import shutil
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer, ElectraConfig

from cqa_insights.evaluation.vector_cache import VectorCache
from cqa_insights.history.text import get_plain_text
from cqa_insights.inference import serving
from cqa_insights.ml import devices
from cqa_insights.ml.features.embeddings import (
    get_contextual_embedding,
    get_sentence_embedding,
    get_token_embedding,
)
from cqa_insights.ml.neighbors import find_nearest_neighbors
from cqa_insights.ml.pretrained.encoder import Encoder
from tests.ml.factories import answer, question

OLD_COMMIT, NEW_COMMIT = "a" * 40, "b" * 40
POSTS = [question(), answer(), question(body="long " * 500), answer(body="Something else")]


def test_embedding_is_independent_of_batch(tiny_encoder):
    encoder = Encoder(tiny_encoder)
    for post, batched in zip(POSTS, encoder.encode(POSTS), strict=True):
        np.testing.assert_allclose(batched, encoder.encode([post])[0], atol=5e-4)


def test_embedding_parts_match_reference_model(tiny_encoder):
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder)
    model = AutoModel.from_pretrained(tiny_encoder).requires_grad_(False)
    post = question(title="Why so?", body="Tell me more about it.")
    text = get_plain_text(post).full
    ids = tokenizer(text, return_tensors="pt").input_ids
    layers = [layer[0] for layer in model(ids, output_hidden_states=True).hidden_states]
    title = layers[2][: 1 + len(tokenizer.tokenize(post.title))]
    expected = [
        model.get_input_embeddings()(ids[0]).mean(0),
        layers[3].mean(0),
        0.6 * layers[2].mean(0) + 0.4 * title.mean(0),
    ]
    expected = np.array([(part / part.norm()).numpy() for part in expected])

    question_embedding, answer_embedding = Encoder(tiny_encoder).encode(
        [post, answer(body=text, format="text")]
    )

    np.testing.assert_allclose(
        get_token_embedding(post, question_embedding), expected[0], atol=5e-4
    )
    np.testing.assert_allclose(answer_embedding, expected[0], atol=5e-4)
    np.testing.assert_allclose(get_sentence_embedding(question_embedding), expected[1], atol=5e-4)
    np.testing.assert_allclose(
        get_contextual_embedding(question_embedding), expected[1:].ravel(), atol=5e-4
    )


@pytest.mark.parametrize("input_width", [16, 64])
def test_input_embedding_width_may_differ_from_hidden_size(tiny_encoder, tmp_path, input_width):
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder)
    config = ElectraConfig(
        vocab_size=len(tokenizer), embedding_size=input_width, hidden_size=32, num_hidden_layers=1
    )
    for part in (tokenizer, AutoModel.from_config(config)):
        part.save_pretrained(tmp_path)
    [embedding] = Encoder(str(tmp_path)).encode([answer()])
    assert (len(embedding), np.linalg.norm(embedding)) == (32, pytest.approx(1, abs=2e-3))


def test_empty_text_has_zero_embedding(embedding_cache):
    embeddings = embedding_cache([question(title="", body="<img src='x.png'>"), answer(body="")])
    assert [(len(embedding), embedding.any()) for embedding in embeddings] == [
        (96, False),
        (32, False),
    ]


def test_cache_hit_does_not_load_model(tiny_encoder, tmp_path):
    first = VectorCache(Encoder(tiny_encoder), tmp_path)(POSTS)
    unloaded_encoder = Encoder(tiny_encoder)
    np.testing.assert_equal(VectorCache(unloaded_encoder, tmp_path)(POSTS), first)
    assert "_model" not in vars(unloaded_encoder)


def test_nearest_neighbors_are_exact_and_respect_mask():
    candidates, queries = np.eye(3), np.array([[0.1, 0.9, 0.4]])
    assert find_nearest_neighbors(queries, candidates, 5)[0].tolist() == [[1, 2, 0]]
    assert find_nearest_neighbors(queries, candidates, 1, np.array([[True, False, True]]))[
        0
    ].tolist() == [[2]]
    assert find_nearest_neighbors(queries, candidates[:0], 5)[0].shape == (1, 0)


@pytest.fixture
def hub(tiny_encoder, tmp_path, monkeypatch):
    """Cache two commits of `acme/tiny`, with main at the second, and record network requests."""
    repository = tmp_path / "models--acme--tiny"
    for commit in (OLD_COMMIT, NEW_COMMIT):
        shutil.copytree(tiny_encoder, repository / "snapshots" / commit)
    model = AutoModel.from_pretrained(tiny_encoder)
    model.get_input_embeddings().weight.data.neg_()
    model.save_pretrained(repository / "snapshots" / NEW_COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(NEW_COMMIT)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    requests = []

    def reject_request(request):
        requests.append(request.url)
        raise ConnectionRefusedError

    monkeypatch.setitem(huggingface_hub.get_session().event_hooks, "request", [reject_request])
    return SimpleNamespace(repository=repository, requests=requests)


def test_cached_encoder_loads_without_a_network_request(hub):
    encoder = Encoder("acme/tiny")
    encoder.load()
    assert (encoder.revision, hub.requests) == (NEW_COMMIT, [])


def test_cached_model_without_its_vocabulary_is_not_used(hub):
    for path in (hub.repository / "snapshots" / NEW_COMMIT).iterdir():
        if path.name not in ("config.json", "model.safetensors"):
            path.unlink()
    with pytest.raises(OSError):  # noqa: PT011
        Encoder("acme/tiny").load()
    assert hub.requests


def test_embeddings_do_not_change_when_hub_branch_moves(hub, db):
    def encode_in_new_worker(name):
        serving._load_encoder.cache_clear()
        return serving.get_sources(name).get_embeddings([answer()])[0]

    (hub.repository / "refs" / "main").write_text(OLD_COMMIT)
    first = encode_in_new_worker("acme/tiny")
    (hub.repository / "refs" / "main").write_text(NEW_COMMIT)
    np.testing.assert_equal(encode_in_new_worker("acme/tiny"), first)
    np.testing.assert_equal(encode_in_new_worker(f"acme/tiny@{NEW_COMMIT}"), -first)
    assert serving.get_encoder_revision("acme/tiny") == OLD_COMMIT


def test_gpu_is_used_only_on_request(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert devices.get_device() == "cpu"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ValueError, match="DEVICE is 'cuda'"):
        devices.set_device("cuda")

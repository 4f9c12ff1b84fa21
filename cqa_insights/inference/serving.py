"""Loads the live bundle, and supplies it with stored embeddings and facts."""

import atexit
import gc
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial

import msgspec
import numpy as np
import torch
from django.db import connections

from cqa_insights.conf import get_config
from cqa_insights.history.events import Post
from cqa_insights.history.facts import Fact, FactQuery
from cqa_insights.history.text import compute_text_key
from cqa_insights.history.threads import Thread
from cqa_insights.ml.bundle import Bundle, BundleError
from cqa_insights.ml.devices import set_device
from cqa_insights.ml.predictions import FEATURE_VERSION, Prediction, Reason
from cqa_insights.ml.pretrained.encoder import Encoder
from cqa_insights.ml.sources import FeatureSources
from cqa_insights.models import Checkpoint, LedgerPost, ModelVersion, StoredFact, Vector, versions
from cqa_insights.models.base import get_database_alias
from cqa_insights.models.features import hash_name
from cqa_insights.utils.bulk import chunked

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LiveModel:
    bundle: Bundle
    sources: FeatureSources
    version: int | None  # a ModelVersion's id, or None for the starter

    def predict(self, inputs: Sequence[tuple[Thread, datetime]]) -> list[Prediction]:
        return self.bundle.predict(inputs, self.sources)

    def explain(self, thread: Thread, post_key: str) -> tuple[Reason, ...]:
        return self.bundle.explain(thread, post_key, self.sources)


def load_live_model() -> LiveModel:
    """Load the newest usable promoted bundle, or else the starter, with its own encoder."""
    while version := versions.get_live_version():
        if version.card_data["feature_version"] > FEATURE_VERSION:
            break  # trained by a newer release
        try:
            bundle = _load_bundle(version.pk, version.created_at)
        except BundleError as error:
            logger.error("Model %s cannot be loaded: %s", version, error)
            message = str(error)[:300] or "corrupt"
            ModelVersion.objects.filter(pk=version.pk).update(fault=message)
            Checkpoint.objects.set_value(Checkpoint.BUNDLE_ERROR, message)
            continue
        try:
            return LiveModel(bundle, get_sources(bundle.card.encoder), version.pk)
        except (OSError, ValueError):
            if bundle.card.encoder == get_config().encoder_name:
                raise
            break  # ENCODER has changed, and this worker has only the new one
    return LiveModel(load_starter(), get_sources(get_config().encoder_name), None)


def load_starter() -> Bundle:
    """Load the starter, and store its card for the web process, which cannot load bundles."""
    bundle = Bundle.load_starter(get_config().encoder_name)
    card = msgspec.json.encode(bundle.card).decode()
    if Checkpoint.objects.get_value(Checkpoint.STARTER) != card:
        Checkpoint.objects.set_value(Checkpoint.STARTER, card)
    return bundle


def get_sources(encoder: str) -> FeatureSources:
    get_embeddings = partial(_get_embeddings, _load_encoder(encoder))
    return FeatureSources(encoder=encoder, get_embeddings=get_embeddings, get_facts=_get_facts)


def unload_encoder(encoder: str) -> None:
    _load_encoder(encoder).unload()


@lru_cache(maxsize=1)
def _load_bundle(pk: int, created_at: datetime) -> Bundle:
    """Load version `pk`. `created_at` is in the cache key because a `pk` can be reused."""
    return Bundle.from_bytes(bytes(ModelVersion.objects.get(pk=pk).weights))


@lru_cache(maxsize=2)
def _load_encoder(name: str) -> Encoder:
    torch.set_num_threads(get_config().threads)
    set_device(get_config().device)
    encoder = Encoder(name, get_encoder_revision(name))
    encoder.load()
    if encoder.revision:
        pin = Checkpoint(name=_get_pin_name(name), value=encoder.revision)
        Checkpoint.objects.bulk_create([pin], ignore_conflicts=True)
    gc.freeze()  # or every full collection traverses the objects of torch and transformers
    atexit.register(gc.unfreeze)  # or triton reports its frozen objects as leaks on stderr
    return encoder


def get_encoder_revision(name: str) -> str:
    """Return the Hub commit of encoder `name` that the live bundle or the first worker pinned."""
    card = versions.get_live_card()
    pinned_by_bundle = card.encoder_revision if card and card.encoder == name else ""
    return pinned_by_bundle or Checkpoint.objects.get_value(_get_pin_name(name))


def _get_pin_name(encoder: str) -> str:
    return f"revision {hash_name(encoder)}"


def _get_embeddings(encoder: Encoder, posts: Sequence[Post]) -> list[np.ndarray]:
    """Encode each revision once. Store the result only if the ledger has that post's text."""
    encoder_id = Vector.get_encoder_id(encoder.name)
    stored = Vector.objects.filter(encoder=encoder_id).values_list("post", "text_key", "data")
    revisions = [(post.id, compute_text_key(post)) for post in posts]
    embeddings = {
        (key, text_key): np.frombuffer(data, np.float16)
        for keys in chunked({post.id for post in posts})
        for key, text_key, data in stored.filter(post__in=keys)
    }
    missing = {r: post for r, post in zip(revisions, posts, strict=True) if r not in embeddings}
    for chunk in chunked(missing):
        encoded = dict(zip(chunk, encoder.encode([missing[r] for r in chunk]), strict=True))
        embeddings |= encoded
        rows = LedgerPost.objects.filter(key__in=[key for key, _ in chunk])
        storable = set(rows.filter(erased=False, pruned=False).values_list("key", flat=True))
        vectors = (
            Vector(post_id=key, encoder=encoder_id, text_key=text_key, data=embedding.tobytes())
            for (key, text_key), embedding in encoded.items()
            if key in storable and embedding.any()
        )
        Vector.objects.bulk_create(vectors, ignore_conflicts=True)
    return [embeddings[revision] for revision in revisions]


def _get_facts(queries: list[FactQuery]) -> Iterator[Fact]:
    """Yield the facts for `queries`, by two bounded index scans each and 100 to a statement.

    This is raw SQL because the ORM cannot combine sliced queries on SQLite.
    """
    select = f"SELECT subject, at, kind, value FROM {StoredFact._meta.db_table} WHERE subject = %s"
    sql = (
        f"{select} AND at >= %s AND at < %s UNION ALL SELECT * FROM "
        f"({select} AND at < %s ORDER BY at DESC, kind DESC, value DESC LIMIT %s) AS earlier"
    )
    for chunk in chunked(queries, 100):
        subjects = {hash_name(query.subject): query.subject for query in chunk}
        params = [
            param
            for subject, start, end, limit in chunk
            for param in (hash_name(subject), start, end, hash_name(subject), start, limit)
        ]
        with connections[get_database_alias()].cursor() as cursor:
            cursor.execute(" UNION ALL ".join([sql] * len(chunk)), params)
            yield from (Fact(subjects[subject], *rest) for subject, *rest in cursor.fetchall())

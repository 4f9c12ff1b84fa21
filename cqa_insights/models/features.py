"""Stored model inputs: facts and embeddings. Both can be rebuilt from the ledger."""

from hashlib import blake2b

from django.db import models

from cqa_insights.ml.pretrained.names import get_embedding_space
from cqa_insights.models.base import BaseModel
from cqa_insights.models.ledger import LedgerPost, LedgerThread


def hash_name(name: str) -> int:
    """Hash `name` to a 64-bit integer, which is compact in an index and needs no collation."""
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), signed=True)


class StoredFact(BaseModel):
    """One result of `extract_facts(thread)`."""

    thread = models.ForeignKey(LedgerThread, models.CASCADE, related_name="+")
    subject = models.BigIntegerField()  # from `hash_name`
    at = models.FloatField()
    kind = models.SmallIntegerField()
    value = models.IntegerField()

    class Meta(BaseModel.Meta):
        indexes = [models.Index(fields=["subject", "at", "kind", "value"], name="cqa_fact_record")]

    def __str__(self) -> str:
        return f"{self.thread_id} at {self.at}"


class Vector(BaseModel):
    """The embedding of one revision of a post by one encoder."""

    post = models.ForeignKey(LedgerPost, models.CASCADE, related_name="+", db_index=False)
    encoder = models.BigIntegerField()  # from `get_encoder_id`
    text_key = models.CharField(max_length=32)
    data = models.BinaryField()  # float16

    class Meta(BaseModel.Meta):
        constraints = [
            models.UniqueConstraint(fields=["post", "encoder", "text_key"], name="cqa_vector_once")
        ]

    def __str__(self) -> str:
        return f"{self.post_id} {self.text_key}"

    @staticmethod
    def get_encoder_id(encoder: str) -> int:
        return hash_name(get_embedding_space(encoder))

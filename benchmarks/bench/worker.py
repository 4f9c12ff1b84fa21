"""Extend the site's Celery app with counters in Redis and a baseline task."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import redis
from celery.signals import worker_process_init
from django.conf import settings
from django.db import connection

from example_site.celery import app

counters = redis.Redis.from_url(os.environ["DEMO_BROKER_URL"])


@cache
def load_stock_encoder() -> Any:
    from sentence_transformers import SentenceTransformer

    from cqa_insights.ml.pretrained.names import ENGLISH

    return SentenceTransformer(ENGLISH, device="cpu")


@app.task(name="bench.encode", ignore_result=True)
def encode_question(pk: int) -> None:
    """Do the minimum work of any such plugin: encode question `pk` and store its vector."""
    from example_site.forum.models import Question

    question = Question.objects.get(pk=pk)
    vector = load_stock_encoder().encode(f"{question.title}\n{question.body}")
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO vectors VALUES (%s, %s)", [pk, vector.tobytes()])


@worker_process_init.connect
def _load_models(**kwargs: Any) -> None:
    if settings.HAS_APP:
        from cqa_insights.inference.serving import load_live_model
        from cqa_insights.ml.bundle import Bundle
        from cqa_insights.ml.pretrained.encoder import Encoder

        load_live_model()
        Bundle.predict = _count_calls(Bundle.predict, "refreshes", lambda inputs: 1)
        Encoder.encode = _count_calls(Encoder.encode, "encoded", len)
    else:
        load_stock_encoder()
    counters.incr("bench:warm")


def _count_calls(method: Callable[..., Any], name: str, get_increment: Callable[[Any], int]) -> Any:
    def wrapper(self: Any, items: Any, *args: Any) -> Any:
        counters.incr(f"bench:{name}", get_increment(items))
        return method(self, items, *args)

    return wrapper

"""Measure the latency baseline, in a site without the app."""

from django.db import connection

from benchmarks.bench.probes import forum
from benchmarks.bench.probes.process import poll_until, time_call
from benchmarks.bench.worker import encode_question


def time_question_to_vector() -> float:
    cursor = connection.cursor()
    cursor.execute("CREATE TABLE IF NOT EXISTS vectors (id bigint PRIMARY KEY, data bytea)")

    def ask_and_wait() -> None:
        encode_question.delay(pk := forum.create_question().pk)
        poll_until(lambda: cursor.execute("SELECT 1 FROM vectors WHERE id = %s", [pk]).fetchone())

    return 1000 * time_call(ask_and_wait)

"""Backfill and train a simulated forum of a million posts, with a tiny encoder, on one thread.

python -m benchmarks.million [POSTS]
"""

import os
import sys
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.bench.testbed import Testbed, measure_medians, open_testbed
from tests.ml.tiny_encoder import build_tiny_encoder


def run_benchmark(testbed: Testbed, min_post_count: int) -> None:
    testbed.create_database()
    loader = testbed.start_site(threads=1)
    post_count = loader("forum.load_simulated", min_post_count)
    loader.pool.shutdown()
    print(f"{post_count:,} posts", flush=True)

    site = testbed.start_site(threads=1)
    seconds, mib = site("process.time_command", "cqa_backfill"), site("process.get_peak_mib")
    print(f"cqa_backfill: {seconds:,.0f} s, {post_count / seconds:.0f} posts/s, {mib:,.0f} MiB")
    [latency] = measure_medians(21, partial(site, "scoring.time_new_question"))
    print(f"A new question: {latency:.0f} ms")
    sizes = site("forum.get_table_sizes")
    for prefix in ("cqa_insights_", "forum_"):
        per_post = {
            name: size // post_count for name, size in sizes.items() if name.startswith(prefix)
        }
        tables = {name.removeprefix(prefix): size for name, size in per_post.items() if size}
        print(
            f"Bytes a post in {prefix}*: {sum(per_post.values()):,}, of which {tables}", flush=True
        )

    site = testbed.start_site(threads=1)
    seconds, mib = site("process.time_command", "cqa_train"), site("process.get_peak_mib")
    print(f"cqa_train: {seconds:,.0f} s, {mib:,.0f} MiB")


if __name__ == "__main__":
    with TemporaryDirectory() as directory, open_testbed(small=False) as testbed:
        os.environ["BENCH_ENCODER"] = build_tiny_encoder(directory)
        run_benchmark(testbed, int(sys.argv[1]) if sys.argv[1:] else 1_000_000)

"""Measure each row against its baseline, on PostgreSQL and Redis. Exit non-zero on a miss."""

import sys
import traceback
from argparse import ArgumentParser

from benchmarks.bench.results import Measurement, format_table
from benchmarks.bench.rows import text, training, web, workers
from benchmarks.bench.testbed import open_testbed

ROWS = {
    name.removeprefix("bench_"): row
    for module in (web, text, workers, training)
    for name, row in vars(module).items()
    if name.startswith("bench_")
}


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {', '.join(ROWS)}; by default, all")
    parser.add_argument("--small", action="store_true", help="only check that the rows run")
    options = parser.parse_args()
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"no such row: {', '.join(sorted(unknown))}")

    results: list[tuple[str, Measurement]] = []
    for name in options.rows or ROWS:
        print(f"Measuring {name}...", flush=True)
        try:
            with open_testbed(options.small) as testbed:
                for measurement in ROWS[name](testbed):
                    print("  ", *measurement.get_cells(), sep="  ", flush=True)
                    results.append((name, measurement))
        except Exception as error:
            traceback.print_exc()
            results.append(
                (name, Measurement(f"Did not run: {type(error).__name__}", "", "", "", "", False))
            )

    miss_count = sum(measurement.is_met is False for _, measurement in results)
    print(f"\n{format_table(results)}\n")
    caveat = " With --small, the timings are not meaningful." if options.small else ""
    print(f"{'FAIL' if miss_count else 'PASS'}: {miss_count} of {len(results)} lines miss.{caveat}")
    return bool(miss_count)


if __name__ == "__main__":
    sys.exit(main())

"""Measure speed and memory against baselines. Run it with `make bench`."""

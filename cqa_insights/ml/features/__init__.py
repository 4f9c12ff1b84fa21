"""Feature extraction, shared by training, backtests and live scoring.

A feature at a given time reads only the events up to that time. Each builder's columns are named
by a `*_FEATURES` tuple beside it; counts and durations are on a log scale. After changing a
feature, increment `predictions.FEATURE_VERSION` and rebuild the starters.
"""

"""Evaluate the models on a history file: backtests, reports and the papers' baselines."""

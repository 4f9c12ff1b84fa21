"""Replicate the experiments of three papers on a history."""

"""Detectors that read a post's text alone, and so work with every encoder and kind of post."""

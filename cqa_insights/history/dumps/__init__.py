"""Readers that convert Stack Exchange data dumps to events."""

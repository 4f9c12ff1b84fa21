"""Copies the forum's state into the ledger. No model runs here."""

from cqa_insights.sync.discovery import detect_changes, discover_threads
from cqa_insights.sync.ledger import ThreadLocked, sync_threads

__all__ = ["ThreadLocked", "detect_changes", "discover_threads", "sync_threads"]

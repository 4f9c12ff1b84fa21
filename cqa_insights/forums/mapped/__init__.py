"""The adapter for a custom forum, configured by a mapping of its fields in the settings."""

from cqa_insights.forums.mapped.adapter import MappedForum

__all__ = ["MappedForum"]

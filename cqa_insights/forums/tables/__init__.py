"""The base of the built-in adapters, which reads a forum from a description of its tables."""

from cqa_insights.forums.tables.adapter import TableForum
from cqa_insights.forums.tables.layout import Link, Rows, Table, use_primary
from cqa_insights.forums.tables.reading import normalize_datetime

__all__ = ["Link", "Rows", "Table", "TableForum", "normalize_datetime", "use_primary"]

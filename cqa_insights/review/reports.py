"""Members' reports. An item stores only their ids, so their text is deleted with the forum's."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import Report, User
from cqa_insights.models import ReviewItem

MAX_REPORTS = 50  # on one post


def get_open_reports(threads: Collection[str]) -> defaultdict[str, list[Report]]:
    """Return the forum's open reports in `threads`, by post."""
    by_post: defaultdict[str, list[Report]] = defaultdict(list)
    for report in sorted(get_forum().reports(threads), key=lambda report: report.id):
        if len(by_post[report.post]) < MAX_REPORTS:
            by_post[report.post].append(report)
    return by_post


def merge_reports(item: ReviewItem, reports: Iterable[Report]) -> list[dict[str, Any]]:
    """Return the closed entries of `item.reports`, then entries for the other open `reports`."""
    closed = [entry for entry in item.reports if not entry["open"]]
    closed_ids = {entry["id"] for entry in closed}
    return closed + [{"id": r.id, "open": True} for r in reports if r.id not in closed_ids]


def close_reports(item: ReviewItem, moderator: User) -> None:
    """Close the reports of `item`. A removal also closes those that the item does not list yet."""
    is_upheld = item.state == ReviewItem.State.REMOVED
    if is_upheld:
        item.reports = merge_reports(item, get_open_reports([item.thread])[item.post])
    if item.is_reported:
        get_forum().close_reports(item.post, moderator, is_upheld)
        closed = {"open": False, "closed_by": item.decision}
        item.reports = [entry | closed if entry["open"] else entry for entry in item.reports]


def reopen_reports(item: ReviewItem) -> None:
    """Reopen the reports that the decision on `item` closed, if the forum supports it."""
    if ids := {entry["id"] for entry in item.reports if entry.get("closed_by") == item.decision}:
        get_forum().reopen_reports(ids)
        reopened_ids = ids & {report.id for report in get_open_reports([item.thread])[item.post]}
        item.reports = [entry | {"open": entry["id"] in reopened_ids} for entry in item.reports]

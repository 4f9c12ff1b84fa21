"""Ranks and counts of answers, among those that one user may see."""

from collections.abc import Iterable
from operator import attrgetter

import msgspec

from cqa_insights.insights.eligibility import INELIGIBLE_RANK
from cqa_insights.insights.rows import ANSWER_ROWS, fetch_rows
from cqa_insights.insights.visibility import Visibility


class Ranking(msgspec.Struct):
    """A thread's answers that one user may see."""

    ranks: dict[str, int] = {}  # by key, in order, from 0 and without gaps
    eligible_count: int = 0


class RankingLoader:
    """Load rankings lazily: the first use fetches all registered threads in one query."""

    def __init__(self, visibility: Visibility) -> None:
        self._visibility = visibility
        self._threads: set[str] = set()
        self._rankings: dict[str, Ranking] = {}

    def register_threads(self, threads: Iterable[str]) -> None:
        self._threads.update(threads)

    def get_ranking(self, thread: str) -> Ranking:
        if thread not in self._rankings:
            self._rankings |= self._load_rankings({thread, *self._threads} - self._rankings.keys())
        return self._rankings[thread]

    def _load_rankings(self, threads: set[str]) -> dict[str, Ranking]:
        rows = fetch_rows(ANSWER_ROWS.filter(thread__in=threads).order_by("answered_at", "pk"))
        visible_keys = self._visibility.get_visible_keys(rows)
        rankings = {thread: Ranking() for thread in threads}
        for row in sorted(rows, key=attrgetter("sort_key")):
            if row.pk in visible_keys:
                ranking = rankings[row.thread_id]
                ranking.ranks[row.pk] = len(ranking.ranks)
                ranking.eligible_count += row.sort_key != INELIGIBLE_RANK
        return rankings

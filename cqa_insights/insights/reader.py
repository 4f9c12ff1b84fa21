"""Insights as one user may see them. Every summary is built by `_summarize_visible_rows`."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db.models import Model

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import User
from cqa_insights.history.events import PostKind
from cqa_insights.insights import listings
from cqa_insights.insights.eligibility import ACCEPTED_RANK, INELIGIBLE_RANK, UNSCORED_RANK
from cqa_insights.insights.listings import Listing
from cqa_insights.insights.rankings import RankingLoader
from cqa_insights.insights.rows import InsightRow, fetch_rows
from cqa_insights.insights.summaries import AnswerSummary, PostSummary, QuestionSummary
from cqa_insights.insights.visibility import Visibility
from cqa_insights.keys import get_post_kind
from cqa_insights.models import LedgerPost, QuestionInsight
from cqa_insights.utils.locks import read_with_lock_timeout
from cqa_insights.utils.pagination import Cursor, Page, build_page

MIN_SIMILARITY = 0.45  # cosine; below it, two questions share little but their subject area
OVERFETCH_COUNTS = (10, 200, 2000)  # extra rows per successive query, to replace hidden rows
SUMMARY_CLASSES: dict[PostKind, type[PostSummary]] = {
    PostKind.QUESTION: QuestionSummary,
    PostKind.ANSWER: AnswerSummary,
}


class InsightReader:
    """Read insights for `user`. Results are cached, so create one instance per request.

    An unscored post, an unknown post and a hidden post are indistinguishable: each gives None.
    """

    def __init__(self, user: User, visibility: Visibility | None = None) -> None:
        self.user = user
        self.forum = get_forum()
        self._visibility = visibility or Visibility(user)
        self._rankings = RankingLoader(self._visibility)
        self._summaries: dict[str, PostSummary | None] = {}
        self._rows: dict[str, Any] = {}  # also of hidden posts

    # Posts

    def prefetch(self, keys: Iterable[str]) -> None:
        """Fetch the posts with these `keys` in bulk, so that later lookups run no query."""
        uncached = {key: get_post_kind(key) for key in keys if key not in self._summaries}
        self._summaries.update(dict.fromkeys(uncached))
        for kind, summary_class in SUMMARY_CLASSES.items():
            if batch := [key for key in uncached if uncached[key] == kind]:
                rows = fetch_rows(summary_class.queryset.filter(pk__in=batch))
                summaries = self._summarize_visible_rows(summary_class, rows)
                self._rankings.register_threads(summary.thread for summary in summaries)

    def get_post(self, key: str) -> PostSummary | None:
        if key not in self._summaries:
            self.prefetch([key])
        return self._summaries[key]

    def get_question(self, key: str) -> QuestionSummary | None:
        return summary if isinstance(summary := self.get_post(key), QuestionSummary) else None

    def get_answer(self, key: str) -> AnswerSummary | None:
        return summary if isinstance(summary := self.get_post(key), AnswerSummary) else None

    def get_risk(self, key: str) -> float | None:
        """Return the post's removal probability, or None unless the user moderates it."""
        if not self._visibility.remit or not self.get_post(key):
            return None
        row: InsightRow = self._rows[key]
        return row.risk if self._visibility.is_moderator_of(row.thread_id) else None

    # Ranking

    def rank_answers(self, answers: Iterable[Model]) -> list[Model]:
        """Sort the forum's `answers`: accepted, scored by merit, unscored, then ineligible ones.

        The sort is stable. An answer whose removal is pending is dropped.
        """
        if not (answers := list(answers)):
            return []
        keys = [self.forum.post_key(answer) or "" for answer in answers]
        self.prefetch(keys)
        queryset = answers[0]._meta.model._base_manager.filter(pk__in=[a.pk for a in answers])
        accepted_pks = set(self.forum.accepted(queryset).values_list("pk", flat=True))
        entries = [
            (self._get_sort_key(key, answer.pk in accepted_pks), answer)
            for answer, key in zip(answers, keys, strict=True)
            if not (key in self._rows and self._visibility.is_withheld(self._rows[key]))
        ]
        return [answer for _, answer in sorted(entries, key=lambda entry: entry[0])]

    def list_answers(
        self, thread: str, start: int = 0, stop: int | None = None
    ) -> list[AnswerSummary]:
        """Return the scored answers of `thread` whose ranks are in `[start:stop]`."""
        if not self.get_question(thread):
            return []
        keys = list(self._rankings.get_ranking(thread).ranks)[start:stop]
        self.prefetch(keys)
        return list(filter(None, map(self.get_answer, keys)))

    def _get_sort_key(self, key: str, is_accepted: bool) -> int:
        stored_rank: int = getattr(self._rows.get(key), "sort_key", UNSCORED_RANK)
        if stored_rank == INELIGIBLE_RANK:
            return INELIGIBLE_RANK
        if is_accepted:
            return ACCEPTED_RANK
        return stored_rank if self._summaries[key] else UNSCORED_RANK

    # Lists

    def list_trending(self, limit: int = 5, topic: str = "") -> list[QuestionSummary]:
        return self.get_page(listings.TRENDING, limit, topic).rows

    def list_unanswered(self, limit: int = 5, topic: str = "") -> list[QuestionSummary]:
        return self.get_page(listings.NEEDS_ANSWER, limit, topic).rows

    def list_overlooked(self, limit: int = 5, topic: str = "") -> list[AnswerSummary]:
        return self.get_page(listings.OVERLOOKED, limit, topic).rows

    def list_similar(self, thread: str, limit: int = 5) -> list[QuestionSummary]:
        """Return earlier questions that resemble the question `thread`, nearest first."""
        queryset = QuestionInsight.objects.filter(pk=thread).values_list("similar", flat=True)
        stored = fetch_rows(queryset) if self.get_question(thread) else []
        return self.filter_neighbours(stored[0], limit) if stored else []

    def filter_neighbours(
        self, neighbours: Iterable[Sequence[Any]], limit: int
    ) -> list[QuestionSummary]:
        """Return the visible, eligible questions among `neighbours`, pairs of key and cosine."""
        keys = [key for key, cosine in neighbours if cosine >= MIN_SIMILARITY]
        rows = fetch_rows(listings.LISTABLE_QUESTIONS.filter(pk__in=keys)) if keys else []
        rows.sort(key=lambda row: keys.index(row.pk))
        return self.attach_links(self._summarize_visible_rows(QuestionSummary, rows)[:limit])

    def get_page[Summary: PostSummary](
        self, listing: Listing[Summary], limit: int, topic: str = "", after: Cursor | None = None
    ) -> Page[Summary]:
        """Return up to `limit` visible posts of `listing`. No cursor refers to a hidden post."""
        paginator = listing.get_paginator(topic)
        summaries: list[Summary] = []
        for overfetch_count in OVERFETCH_COUNTS:
            with read_with_lock_timeout(listing.queryset.model):
                rows, after = paginator.get_page(limit + overfetch_count, after)
            summaries += self._summarize_visible_rows(listing.summary_class, rows)
            if len(summaries) > limit or after is None:
                break
        page = build_page(summaries, limit, lambda last: paginator.get_cursor(self._rows[last.key]))
        self.attach_links(page.rows)
        return page

    def attach_links[Summary: PostSummary](self, summaries: list[Summary]) -> list[Summary]:
        """Set `url` on each of `summaries`, and `title` on the answers. Return `summaries`."""
        self._rankings.register_threads(summary.thread for summary in summaries)
        urls = self.forum.urls([summary.key for summary in summaries]) if summaries else {}
        threads = {summary.thread for summary in summaries if summary.thread != summary.key}
        questions = LedgerPost.objects.filter(pk__in=threads).values_list("pk", "title")
        titles = dict(fetch_rows(questions)) if threads else {}
        for summary in summaries:
            summary.url = urls.get(summary.key, "")
            summary.title = titles.get(summary.thread, summary.title)
        return summaries

    def _summarize_visible_rows[Summary: PostSummary](
        self, summary_class: type[Summary], rows: Collection[InsightRow]
    ) -> list[Summary]:
        """Build and cache a summary for each of `rows` whose post the user may see now."""
        self._rows.update((row.pk, row) for row in rows)
        visible_keys = self._visibility.get_visible_keys(rows)
        summaries = [
            summary_class.from_row(row, self._rankings.get_ranking)
            for row in rows
            if row.pk in visible_keys
        ]
        self._summaries.update((summary.key, summary) for summary in summaries)
        return summaries

"""The visibility rule: which posts one user may see, and which threads they moderate."""

from collections.abc import Collection
from functools import cached_property

from cqa_insights.forums import get_forum
from cqa_insights.forums.base import Remit, User
from cqa_insights.insights.rows import InsightRow, fetch_rows
from cqa_insights.models import ThreadTopic
from cqa_insights.utils.bulk import chunked

MAX_KEYS_PER_QUERY = 10_000


class Visibility:
    def __init__(self, user: User) -> None:
        self.user = user
        self._threads: set[str] = set()  # `is_moderator_of` reads their topics in one query
        self._is_moderated: dict[str, bool] = {}

    @cached_property
    def remit(self) -> Remit:
        return get_forum().remit(self.user)

    def get_visible_keys(self, rows: Collection[InsightRow]) -> set[str]:
        """Return the keys of the `rows` that the forum shows to the user and are not withheld."""
        self._threads.update(row.thread_id for row in rows)
        batches = chunked((row.pk for row in rows if not self.is_withheld(row)), MAX_KEYS_PER_QUERY)
        return {key for batch in batches for key in get_forum().visible(self.user, batch)}

    def is_withheld(self, row: InsightRow) -> bool:
        """Return whether a pending removal hides the post, which the forum itself still shows."""
        return row.pending_removal and not self.is_moderator_of(row.thread_id)

    def is_moderator_of(self, thread: str) -> bool:
        if self.remit.everything or not self.remit:
            return self.remit.everything
        if thread not in self._is_moderated:
            threads = self._threads | {thread}
            topics = ThreadTopic.objects.filter(thread__in=threads, name__in=self.remit.topics)
            moderated = set(fetch_rows(topics.values_list("thread", flat=True)))
            self._is_moderated = {key: key in moderated for key in threads}
        return self._is_moderated[thread]

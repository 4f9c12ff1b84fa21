"""One moderator's state of the queue: skipped items, and the checkboxes of each cluster."""

from collections.abc import Collection

from django.contrib.sessions.backends.base import SessionBase

from cqa_insights.review.actions import get_actions

MAX_PAGE_ITEMS = 400  # a page is one form, and Django accepts 1,000 fields by default


class SessionIdSet:
    """A set of item ids in the session. It keeps the newest, as a session may be a cookie."""

    def __init__(self, session: SessionBase, key: str) -> None:
        self.session, self.key = session, key

    def get_ids(self) -> list[int]:
        return list(self.session.get(self.key, []))

    def update(self, add: Collection[int] = (), remove: Collection[int] = ()) -> None:
        kept_ids = [pk for pk in self.get_ids() if pk not in remove and pk not in add]
        ids = [*kept_ids, *add][-MAX_PAGE_ITEMS:]
        if set(ids) != set(self.get_ids()):
            self.session[self.key] = ids


class Selection:
    """The state that a re-render must preserve. All but `selected_rows` is in the session."""

    def __init__(self, session: SessionBase) -> None:
        self.skipped = SessionIdSet(session, "cqa_skipped")
        self.toggled = SessionIdSet(session, "cqa_toggled")  # checkboxes not in their default state
        self.selected_rows: set[int] = set()
        removals = {action.reversible for action in get_actions() if action.effect == "delete"}
        self.checked_by_default = removals != {False}  # preselect nothing for permanent deletion

    def is_checked(self, pk: int) -> bool:
        return self.checked_by_default != (pk in self.toggled.get_ids())

    def save_checkboxes(self, ids: Collection[int], checked_ids: Collection[int]) -> None:
        """Store the state of the checkboxes of `ids`."""
        toggled_ids = [pk for pk in ids if (pk in checked_ids) != self.checked_by_default]
        self.toggled.update(add=toggled_ids, remove=ids)

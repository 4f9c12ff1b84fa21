"""Parsing of the queue's form, which a browser submits whole, with or without JavaScript.

| Field | Value |
| `row-ID` | `id:revision` of each item in the row, as rendered |
| `item` | the id of an item that its row's decision includes |
| `members` | the ids of a row's items that have a checkbox |
| `selected` | the id of a row that a bulk action includes |
| `action-SCOPE`, `reason-SCOPE`, `decision-SCOPE` | SCOPE is a row's id, or `bulk` |
| `undo` | `id:decision` of each item to restore |
"""

from collections.abc import Iterable, Mapping
from uuid import UUID

from django.core.exceptions import BadRequest, ValidationError
from django.forms import IntegerField
from django.http import QueryDict

from cqa_insights.history.text import sanitize_text
from cqa_insights.review.decisions import MAX_BATCH_SIZE

BULK_SCOPE = "bulk"
SKIP = "skip"  # an action's name, and the decision of a skipped item in an `undo` token


def parse_id(text: str | None) -> int | None:
    """Parse `text` as a primary key. Return None if it is no integer in the column's range."""
    try:
        pk: int = IntegerField(min_value=1, max_value=2**63 - 1).clean(text)
    except ValidationError:
        return None
    return pk


def parse_tokens(values: Iterable[str]) -> dict[int, str]:
    """Parse space-separated `id` or `id:value` tokens, and drop those without a valid id."""
    tokens = [token.partition(":") for value in values for token in sanitize_text(value).split()]
    if len(tokens) > MAX_BATCH_SIZE:
        raise BadRequest(f"One request can name at most {MAX_BATCH_SIZE} items.")
    return {pk: value for text, _colon, value in tokens if (pk := parse_id(text))}


def format_tokens(values: Mapping[int, str]) -> str:
    """Return the text that `parse_tokens` parses to `values`."""
    return " ".join(f"{pk}:{value}" if value else str(pk) for pk, value in values.items())


class QueueSubmission:
    """One submission of the queue's form: the rendered rows, and the pressed button."""

    def __init__(self, data: QueryDict) -> None:
        self.revisions = parse_tokens(_get_prefixed(data, "row-").values())
        self.rows = {
            row_id: list(parse_tokens([tokens]))
            for suffix, tokens in _get_prefixed(data, "row-").items()
            if (row_id := parse_id(suffix))
        }
        self.included_ids = set(parse_tokens(data.getlist("item")))
        self.member_ids = set(parse_tokens(data.getlist("members")))
        self.selected_rows = set(parse_tokens(data.getlist("selected")))
        self.undo_decisions = parse_tokens(data.getlist("undo"))
        self.scope, self.action = next(iter(_get_prefixed(data, "action-").items()), ("", ""))
        self.reason = data.get(f"reason-{self.scope}", "")
        self.is_confirmed = "confirm" in data
        self._decision = data.get(f"decision-{self.scope}", "")

    def get_decision_id(self) -> UUID:
        try:
            return UUID(self._decision)
        except ValueError:
            raise BadRequest(f"The field decision-{self.scope} must be a UUID.") from None

    def get_target_rows(self) -> list[int]:
        """Return the ids of the rows that the pressed button applies to."""
        if self.undo_decisions:
            return [row for row, ids in self.rows.items() if self.undo_decisions.keys() & ids]
        row_ids = self.selected_rows if self.scope == BULK_SCOPE else {parse_id(self.scope)}
        return [row for row in self.rows if row in row_ids]

    def get_target_revisions(self, include_unchecked: bool = False) -> dict[int, str]:
        """Return the rendered revision of each included item of the target rows."""
        ids = self.included_ids | self.member_ids if include_unchecked else self.included_ids
        target_ids = (pk for row in self.get_target_rows() for pk in self.rows[row])
        return {pk: self.revisions[pk] for pk in target_ids if pk in ids}


def _get_prefixed(data: QueryDict, prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): str(data[name]) for name in data if name.startswith(prefix)}

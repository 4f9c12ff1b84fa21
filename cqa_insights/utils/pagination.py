"""Cursor pagination: a page costs the same at any depth, and no row is skipped or repeated."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

type Cursor = tuple[Any, Any]  # a row's value in the ordering field, and its primary key


class Page[Row](NamedTuple):
    rows: list[Row]
    next_cursor: Cursor | None = None  # of the last row, if more rows follow


def build_page[Row](
    rows: Sequence[Row], size: int, get_cursor: Callable[[Row], Cursor]
) -> Page[Row]:
    """Return the first `size` of `rows`. A further row indicates that there is a next page."""
    has_next = 0 < size < len(rows)
    return Page(list(rows[:size]), get_cursor(rows[size - 1]) if has_next else None)


class CursorPaginator[Row]:
    """Paginate `queryset` by the field `ordering` ("-" for descending), then by primary key.

    Rows are model instances or named tuples, with `pk` and a non-null `ordering` field.
    """

    def __init__(self, queryset: QuerySet[Any, Row], ordering: str) -> None:
        self.queryset = queryset.order_by(ordering, "pk")
        self.field = ordering.lstrip("-")
        self.lookup = f"{self.field}__{'lt' if ordering.startswith('-') else 'gt'}"

    def get_page(self, size: int, after: Cursor | None = None) -> Page[Row]:
        """Return up to `size` rows that follow the cursor `after`, in one query."""
        queryset = self.queryset
        if after is not None:
            value, pk = after
            # The second condition implies the first, but only the first can use an index.
            queryset = queryset.filter(
                Q(**{f"{self.lookup}e": value}), Q(**{self.lookup: value}) | Q(pk__gt=pk)
            )
        return build_page(list(queryset[: size + 1]), size, self.get_cursor)

    def iter_rows(self, page_size: int) -> Iterator[Row]:
        """Yield every row, with one query per page, so that no database cursor stays open."""
        page = self.get_page(page_size)
        yield from page.rows
        while page.next_cursor:
            page = self.get_page(page_size, page.next_cursor)
            yield from page.rows

    def get_cursor(self, row: Any) -> Cursor:
        return getattr(row, self.field), row.pk

    def find_cursor(self, pk: Any) -> Cursor | None:
        """Look up the cursor of row `pk`, even if it has left the queryset. None if unknown."""
        rows = self.queryset.model._base_manager.filter(pk=pk).exclude(**{self.field: None})
        return rows.values_list(self.field, "pk").first() if pk else None

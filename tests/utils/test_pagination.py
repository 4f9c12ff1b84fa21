import pytest
from django.contrib.auth.models import User

from cqa_insights.utils.pagination import CursorPaginator

pytestmark = pytest.mark.django_db


@pytest.fixture
def users():
    return [User.objects.create(username=n, last_name=name) for n, name in enumerate("babbc")]


@pytest.mark.parametrize(
    ("ordering", "expected"), [("last_name", "10234"), ("-last_name", "40231"), ("-pk", "43210")]
)
@pytest.mark.parametrize("page_size", [1, 2, 5, 9])
def test_ties_are_neither_skipped_nor_repeated(users, ordering, expected, page_size):
    rows = CursorPaginator(User.objects.all(), ordering).iter_rows(page_size)
    assert "".join(row.username for row in rows) == expected


def test_a_full_last_page_has_no_next_cursor(users):
    paginator = CursorPaginator(User.objects.all(), "last_name")
    assert paginator.get_page(4).next_cursor == ("b", users[3].pk)
    assert paginator.get_page(5).next_cursor is None


@pytest.mark.parametrize("ordering", ["-last_name", "-pk", "-id"])
def test_a_cursor_is_found_for_a_row_outside_the_queryset(users, ordering):
    paginator = CursorPaginator(User.objects.exclude(pk=users[4].pk), ordering)
    assert paginator.find_cursor(users[4].pk) == paginator.get_cursor(users[4])
    assert paginator.find_cursor(users[4].pk + 1) is paginator.find_cursor(None) is None

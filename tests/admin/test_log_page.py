import pytest

from cqa_insights.admin.views.log import PAGE_SIZE
from cqa_insights.models import AuditEntry
from tests.admin.helpers import QUEUE_URL, get_texts, parse_page
from tests.helpers import create_moderator
from tests.review.fixtures import decide_item


def get_actors(client, user):
    client.force_login(user)
    return get_texts(parse_page(client.get(f"{QUEUE_URL}log/")), "tbody td:nth-child(2)")


def test_deleted_moderator_is_a_former_moderator(client, flag_question, moderator, work):
    colleague = create_moderator("ana")
    decide_item(colleague, flag_question()[1], "remove")
    assert get_actors(client, moderator) == ["ana"]
    colleague.delete()
    work()
    assert get_actors(client, moderator) == ["A former moderator"]


@pytest.mark.parametrize(
    ("event", "is_known", "expected"),
    [
        ("remove", True, "mod In the forum"),
        ("remove", False, "In the forum"),
        ("hold", False, "Automatic"),
        ("settings", False, "A former moderator"),
    ],
)
def test_actor_outside_a_queue_decision(client, moderator, event, is_known, expected):
    AuditEntry.objects.create(event=event, actor=moderator.pk if is_known else "")
    assert get_actors(client, moderator) == [expected]


def test_pagination_lists_each_entry_once_newest_first(client, log_in_moderator):
    notes = [str(index) for index in range(PAGE_SIZE + 2)]
    AuditEntry.objects.bulk_create(AuditEntry(event="settings", note=note) for note in notes)
    first = parse_page(client.get(f"{QUEUE_URL}log/"))
    second = parse_page(client.get(first.css_first("[rel=next]").attributes["href"]))
    assert get_texts(first, ".prose") + get_texts(second, ".prose") == notes[::-1]
    assert not second.css("[rel=next]")

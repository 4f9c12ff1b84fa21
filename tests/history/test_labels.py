import msgspec
import pytest

from cqa_insights.history.events import Approve, Close, Delete, Event, Restore
from cqa_insights.history.labels import Label, get_label
from cqa_insights.history.threads import Thread
from tests.ml.factories import answer, hour, question

TARGET = {"at": hour(2), "post": "q"}


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], Label.KEPT),
        ([Close(**TARGET, reason="off topic")], Label.REMOVED),
        ([Close(**TARGET, reason="solved")], Label.KEPT),
        ([Close(**TARGET, reason="unknown")], Label.UNKNOWN),
        ([Delete(**TARGET)], Label.REMOVED),
        ([Delete(**TARGET), Restore(**TARGET)], Label.KEPT),
        ([Delete(**TARGET, by="author")], Label.UNKNOWN),
        ([Delete(**TARGET, by="system", reason="unknown")], Label.UNKNOWN),
        ([Close(**TARGET), Delete(**TARGET, by="author")], Label.REMOVED),
    ],
)
def test_label_of_question(events, expected):
    assert get_label(Thread((question(), *events)), "q") == expected


def test_answer_of_deleted_question_is_unknown_unless_approved():
    events = question(), answer(), Delete(**TARGET)
    assert get_label(Thread(events), "a") == Label.UNKNOWN
    assert get_label(Thread((*events, Approve(at=hour(2), post="a"))), "a") == Label.KEPT


@pytest.mark.parametrize("event_type", [Close, Delete])
@pytest.mark.parametrize("reason", ["Solved", " merged", "ARCHIVED\n", "\xa0Unknown "])
def test_case_and_padding_of_reason_are_ignored(event_type, reason):
    expected = event_type(**TARGET, reason=reason.strip().lower())
    stored = msgspec.json.encode(msgspec.to_builtins(expected) | {"reason": reason})
    assert msgspec.json.decode(stored, type=Event) == expected
    assert event_type(**TARGET, reason=reason) == expected
    assert get_label(Thread((question(), expected)), "q") != Label.REMOVED

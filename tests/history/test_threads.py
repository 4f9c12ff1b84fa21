from hypothesis import given
from hypothesis import strategies as st

from cqa_insights.history.events import Accept, Approve, Edit, Score, Vote
from cqa_insights.history.threads import group_threads
from tests.ml.factories import answer, hour, question

EVENTS = [
    question(at=1),
    answer("a", at=0),
    answer("b", at=2),
    Vote(at=hour(3), post="a", value=1),
    Score(at=hour(4), post="a", value=5),
    Vote(at=hour(5), post="a", value=-1),
    Accept(at=hour(6), post="a"),
    Accept(at=hour(7), post="b"),
    Approve(at=hour(8), post="b"),
    Edit(at=hour(9), post="b", body="new"),
    Vote(at=hour(9), post="absent", value=1),
]


@given(st.permutations(EVENTS))
def test_events_in_any_order_replay_to_the_same_thread(events):
    [thread] = group_threads(events)
    first, second = thread.states["a"], thread.states["b"]
    assert (first.post.at, first.score, first.accepted) == (hour(1), 4, False)
    assert (second.post.body, second.accepted, second.approved) == ("new", True, False)


def test_as_of_includes_its_timestamp_and_always_the_question():
    [thread] = group_threads(EVENTS)
    assert thread.as_of(hour(4)).states["a"].score == 5
    assert thread.as_of(hour(-9)).events == (thread.question,)

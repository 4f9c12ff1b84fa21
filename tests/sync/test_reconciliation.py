from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from cqa_insights.forums.base import UNDATED
from cqa_insights.history.events import (
    Accept,
    Answer,
    Approve,
    Close,
    Comment,
    Delete,
    Question,
    Score,
    Vote,
)
from cqa_insights.sync.reconciliation import (
    MAX_EVENTS_PER_TYPE,
    ObservedState,
    build_thread,
    reconcile_events,
)


def get_date(day):
    return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=day)


QUESTION = Question(at=get_date(0), id="q", title="Why?")


def test_an_undated_score_gets_the_current_time():
    events = reconcile_events(
        [], ObservedState([QUESTION, Score(at=UNDATED, post="q", value=7)]), get_date(90)
    )
    assert events == [QUESTION, Score(at=get_date(90), post="q", value=7)]


def test_out_of_range_dates_are_clamped():
    early, late = (
        Answer(at=get_date(-5), id="a", post="q"),
        Answer(at=get_date(99), id="b", post="q"),
    )
    events = reconcile_events([], ObservedState([late, early, QUESTION]), get_date(1))
    assert [event.at for event in events] == [get_date(0), get_date(0), get_date(1)]


def test_votes_over_the_limit_become_one_score():
    votes = [Vote(at=get_date(1) + timedelta(seconds=n), post="q", value=1) for n in range(100_000)]
    events = reconcile_events([], ObservedState([QUESTION, *votes]), get_date(9))
    assert len(events) == 1 + MAX_EVENTS_PER_TYPE + 1
    assert build_thread(events).states["q"].score == 100_000


def test_a_decision_replaces_an_unexplained_deletion():
    forum_events = [QUESTION, Delete(at=UNDATED, post="q", reason="unknown")]
    stored = reconcile_events([], ObservedState(forum_events), get_date(2))
    decision = Delete(at=get_date(1), post="q", reason="spam")
    events = reconcile_events(
        stored, ObservedState(forum_events, decisions=[decision]), get_date(3)
    )
    assert events == [QUESTION, Delete(at=get_date(2), post="q", reason="spam")]


def test_an_undone_approval_is_retracted():
    approval = Approve(at=get_date(1), post="q")
    stored = reconcile_events([], ObservedState([QUESTION], decisions=[approval]), get_date(2))
    assert stored == [QUESTION, approval]
    assert reconcile_events(stored, ObservedState([QUESTION]), get_date(3)) == [QUESTION]


@st.composite
def draw_forum_events(draw):
    times = st.integers(-2, 12).map(get_date)
    optional_times = times | st.just(UNDATED)
    bodies = st.sampled_from(["one", "two"])
    posts = [Question(at=draw(times), id="q", body=draw(bodies))]
    for name in sorted(draw(st.sets(st.sampled_from("abc")))):
        posts.append(Answer(at=draw(times), id=name, post="q", body=draw(bodies)))
    events = list(posts)
    for post in posts:
        fields = {"at": optional_times, "post": st.just(post.id)}
        activity = st.builds(Vote, **fields, value=st.sampled_from([1, -1]))
        events += draw(st.lists(activity | st.builds(Comment, **fields), max_size=3))
        for removal in (Close, Delete):
            events += draw(st.lists(st.builds(removal, **fields), max_size=1))
    if len(posts) > 1 and draw(st.booleans()):
        events.append(Accept(at=draw(optional_times), post=draw(st.sampled_from(posts[1:])).id))
    return draw(st.permutations(events))


@given(st.lists(draw_forum_events(), min_size=1, max_size=4))
def test_reconciliation_matches_the_forum_and_is_idempotent(states):
    events = []
    for number, forum_events in enumerate(states, 5):
        stored, events = (
            events,
            reconcile_events(events, ObservedState(forum_events), get_date(number)),
        )
        assert events[: len(stored)] == stored
        assert all(event.at <= get_date(number) for event in events)
        assert reconcile_events(events, ObservedState(forum_events), get_date(number)) == events

        posts = {event.id: event for event in forum_events if isinstance(event, Question | Answer)}
        for key, state in build_thread(events).states.items():
            post_events = [event for event in forum_events if getattr(event, "post", "") == key]
            event_types = {type(event) for event in post_events}
            assert bool(state.deleted) == (key not in posts or Delete in event_types)
            if key in posts:
                assert state.post.body == posts[key].body
                assert state.score == sum(e.value for e in post_events if isinstance(e, Vote))
                assert (bool(state.closed), state.accepted) == (
                    Close in event_types,
                    Accept in event_types,
                )


def test_a_neutral_reason_from_the_forum_overrides_the_decision_reason():
    forum_events = [QUESTION, Close(at=get_date(1), post="q", reason="solved")]
    observed = ObservedState(
        forum_events, decisions=[Close(at=get_date(1), post="q", reason="answered")]
    )
    assert reconcile_events([], observed, get_date(2)) == forum_events

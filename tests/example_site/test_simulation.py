import subprocess
import sys
from datetime import timedelta
from statistics import mean

from cqa_insights.history.events import Answer
from cqa_insights.history.threads import group_threads
from example_site.simulation import PRIVATE_TOPIC, simulate
from example_site.simulation.forum import END


def test_simulation_is_deterministic_per_seed():
    assert simulate(50) == simulate(50) != simulate(50, seed=1)


def test_history_is_valid_sorted_and_ends_at_end():
    events = simulate()
    threads = group_threads(events)
    assert sum(len(thread.events) for thread in threads) == len(events)
    assert [event.at for event in events] == sorted(event.at for event in events)
    assert END - timedelta(hours=1) < events[-1].at <= END
    assert any(PRIVATE_TOPIC in thread.question.topics for thread in threads)


def test_post_text_predicts_removal_and_score():
    states = [state for thread in group_threads(simulate()) for state in thread.states.values()]
    spam_states = [state for state in states if "http://" in state.post.body]
    other_states = [state for state in states if "http://" not in state.post.body]
    assert (
        mean(bool(s.removal) for s in spam_states)
        > 0.8
        > 0.1
        > mean(bool(s.removal) for s in other_states)
    )
    answers = [state for state in other_states if isinstance(state.post, Answer)]
    long_answer_score = mean(state.score for state in answers if len(state.post.body) > 200)
    assert long_answer_score > 2 * mean(
        state.score for state in answers if len(state.post.body) <= 200
    )


def test_last_day_contains_unmoderated_spam():
    recent = [t for t in group_threads(simulate()) if t.question.at > END - timedelta(days=1)]
    states = [state for thread in recent for state in thread.states.values()]
    assert sum("http://" in state.post.body and not state.removal for state in states) >= 5


def test_simulation_does_not_import_django():
    script = "import sys, example_site.simulation; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

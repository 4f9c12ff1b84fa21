"""Simulation of a whole forum, whose last hours are not yet moderated."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from cqa_insights.history.events import Close, Delete, Event, Question
from cqa_insights.history.jsonl import sort_events
from example_site.simulation.text import TOPICS, Category, TextGenerator
from example_site.simulation.threads import ThreadSimulator

PRIVATE_TOPIC = TOPICS[-1]
TOPIC_WEIGHTS = (26, 20, 16, 10, 10, 15, 3)
CATEGORY_WEIGHTS: dict[Category, float] = {
    "problem": 74,
    "discussion": 9,
    "vague": 7,
    "spam": 4.5,
    "shouting": 3.5,
    "junk": 1,
    "foreign": 1,
}
END = datetime(2025, 1, 1, tzinfo=UTC)


def simulate(
    questions: int = 600, days: float = 120, end: datetime = END, seed: int = 0
) -> list[Event]:
    """Return the events of the `days` up to `end`, in time order. It is deterministic per `seed`.

    In addition to `questions`, the last hours have 12 questions, most of which need moderation.
    """
    simulator = ThreadSimulator(seed, regular_count=10 + questions // 6)
    random = simulator.random
    events: list[Event] = []
    for age in sorted((random.uniform(0, days) for _ in range(questions)), reverse=True):
        (category,) = random.choices(list(CATEGORY_WEIGHTS), list(CATEGORY_WEIGHTS.values()))
        (topic,) = random.choices(TOPICS, TOPIC_WEIGHTS)
        # Most newcomers ask good questions: account age alone must not predict removal.
        is_new = random.random() < (0.9 if category in ("spam", "junk") else 0.3)
        asker = simulator.create_user() if is_new else simulator.sample_regular_user()
        at = end - timedelta(seconds=int(age * 86_400))
        events += simulator.simulate_thread(at, category, TextGenerator(random, topic), asker)
    recent_events = _simulate_recent_threads(simulator, end)
    events += (event for event in recent_events if not isinstance(event, Close | Delete))
    return sort_events(event for event in events if event.at <= end)


def _simulate_recent_threads(simulator: ThreadSimulator, end: datetime) -> Iterator[Event]:
    random, spammer = simulator.random, simulator.create_user()
    spam_generator = TextGenerator(random, TOPICS[0])
    categories: list[Category] = ["discussion", "vague", "spam", "spam", "junk", "problem", "spam"]
    categories += ["shouting", "spam", "vague", "discussion", "problem"]
    for index, category in enumerate(categories):
        at = end - timedelta(minutes=100 * (len(categories) - index) - 70)
        generator = (
            spam_generator
            if category == "spam"
            else TextGenerator(random, random.choice(TOPICS[:-1]))
        )
        asker = spammer if category == "spam" and index < 7 else simulator.create_user()
        question, *rest = simulator.simulate_thread(at, category, generator, asker)
        yield from (question, *rest)
        if index == 0 and isinstance(question, Question):
            yield simulator.create_answer(
                question, end - timedelta(hours=2), spammer, spam_generator.generate_phrase("spam")
            )

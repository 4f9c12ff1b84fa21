"""Simulation of one thread: self-exciting answer arrivals, votes and moderation."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count
from math import log
from random import Random

from cqa_insights.history.events import (
    Accept,
    Answer,
    Close,
    Comment,
    Delete,
    Edit,
    Event,
    Post,
    Question,
    Vote,
)
from example_site.simulation.text import Category, TextGenerator

# By category: the relative rate of answers and upvotes, and the probability of removal.
ENGAGEMENT: dict[Category, float] = {"problem": 1, "discussion": 3, "foreign": 0.4, "vague": 0.25}
REMOVAL_PROBABILITIES: dict[Category, float] = {"vague": 0.7, "shouting": 0.9, "junk": 1, "spam": 1}
DEFAULT_REMOVAL_PROBABILITY = 0.02

_GIVEN_NAMES = (
    "ada ben cleo dev elif finn gus hana ivo jun kemi lars mina noor omar pia raj sol tess yuki"
)
_FAMILY_NAMES = (
    "abara brook costa dahl eze frost gill haas ito jones khan lund moss novak ortiz park"
)
_NAMES = [f"{given}_{family}" for family in _FAMILY_NAMES.split() for given in _GIVEN_NAMES.split()]


@dataclass(frozen=True)
class User:
    name: str
    skill: float  # from 0 to 1


class ThreadSimulator:
    def __init__(self, seed: int, regular_count: int) -> None:
        self.random = random = Random(seed)
        self._ids, self._user_indexes = count(1), count()
        self._names = random.sample(_NAMES, len(_NAMES))
        self._regulars = [self.create_user() for _ in range(regular_count)]

    def create_user(self) -> User:
        suffix, index = divmod(next(self._user_indexes), len(self._names))
        return User(f"{self._names[index]}{suffix or ''}", self.random.betavariate(2, 2))

    def sample_regular_user(self) -> User:
        """Sample a regular user, with a skew so that a few write most of the posts."""
        return self._regulars[int(len(self._regulars) * self.random.random() ** 2)]

    def simulate_thread(
        self, at: datetime, category: Category, generator: TextGenerator, asker: User
    ) -> Iterator[Event]:
        """Yield a question posted at `at` and all later events of its thread, unordered."""
        random = self.random
        title, body = generator.generate_question(category, asker.skill)
        question = Question(
            at=at,
            id=str(next(self._ids)),
            author=asker.name,
            title=title,
            body=body,
            format="markdown",
            topics=(generator.topic,),
        )
        yield question
        engagement = (
            ENGAGEMENT.get(category, 0) * (0.4 + 1.2 * asker.skill) * random.lognormvariate(0, 0.3)
        )
        yield from self._simulate_reactions(
            question,
            mean_upvotes=4 * engagement,
            mean_downvotes=2 * REMOVAL_PROBABILITIES.get(category, 0.05),
        )
        closed_at = datetime.max.replace(tzinfo=at.tzinfo)
        if random.random() < REMOVAL_PROBABILITIES.get(category, DEFAULT_REMOVAL_PROBABILITY):
            closed_at = self._add_delay(at, hours=5)
            if category in ENGAGEMENT:
                reason = "unclear" if category == "vague" else "duplicate"
                yield Close(at=closed_at, post=question.id, reason=reason)
            else:
                yield Delete(at=closed_at, post=question.id)
        elif random.random() < 0.01:
            closed_at = self._add_delay(at, hours=2)
            yield Delete(at=closed_at, post=question.id, by="author")
        elif category == "problem" and random.random() < 0.1:
            yield Edit(
                at=self._add_delay(at, hours=3),
                post=question.id,
                title=title,
                body=f"{body}\n\nUpdate: it happened again today.",
                format="markdown",
                topics=question.topics,
            )
        yield from self._simulate_answers(question, generator, engagement, closed_at)

    def create_answer(self, question: Question, at: datetime, author: User, body: str) -> Answer:
        key = str(next(self._ids))
        return Answer(
            at=at, id=key, post=question.id, author=author.name, body=body, format="markdown"
        )

    def _simulate_answers(
        self, question: Question, generator: TextGenerator, engagement: float, closed_at: datetime
    ) -> Iterator[Event]:
        random = self.random
        initial_count = self._sample_poisson(1.7 * engagement)
        times = [self._add_delay(question.at, hours=4) for _ in range(initial_count)]
        for at in times:  # a branching process: the list grows during iteration
            times += [self._add_delay(at, hours=2) for _ in range(self._sample_poisson(0.25))]
        best: tuple[float, Answer] | None = None
        for index, at in enumerate(sorted(at for at in times if at < closed_at)):
            if random.random() < 0.02:
                spammer, body = self.create_user(), generator.generate_phrase("spam")
                yield (spam := self.create_answer(question, at, spammer, body))
                yield Delete(at=self._add_delay(at, hours=3), post=spam.id)
                continue
            author = self.sample_regular_user()
            quality = min(1, max(0, random.gauss(author.skill, 0.15)))
            answer = self.create_answer(question, at, author, generator.generate_answer(quality))
            yield answer
            # Position bias: a good late answer can get few votes.
            exposure = 9 * engagement**0.5 / (1 + 0.5 * index)
            yield from self._simulate_reactions(
                answer, mean_upvotes=exposure * quality**2, mean_downvotes=(1 - quality) ** 3
            )
            if not best or quality > best[0]:
                best = quality, answer
        if best and random.random() < 0.7 * best[0]:
            yield Accept(at=self._add_delay(best[1].at, hours=20), post=best[1].id)

    def _simulate_reactions(
        self, post: Post, mean_upvotes: float, mean_downvotes: float
    ) -> Iterator[Event]:
        for _ in range(self._sample_poisson(mean_upvotes)):
            yield Vote(at=self._add_delay(post.at, hours=10), post=post.id, value=1)
        for _ in range(self._sample_poisson(mean_downvotes)):
            yield Vote(at=self._add_delay(post.at, hours=2), post=post.id, value=-1)
        for _ in range(self._sample_poisson(0.3)):
            at = self._add_delay(post.at, hours=3)
            yield Comment(at=at, post=post.id, author=self.sample_regular_user().name)

    def _add_delay(self, at: datetime, hours: float) -> datetime:
        """Return `at` plus a log-normal delay with a median of `hours`."""
        return at + timedelta(seconds=1 + int(3600 * self.random.lognormvariate(log(hours), 1.2)))

    def _sample_poisson(self, mean: float) -> int:
        arrivals = 0
        while (mean := mean - self.random.expovariate(1)) > 0:
            arrivals += 1
        return arrivals

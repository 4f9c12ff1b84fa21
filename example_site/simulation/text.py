"""Generation of simulated text, which correlates with a post's votes and removal."""

import re
import tomllib
from pathlib import Path
from random import Random
from typing import Literal

Category = Literal["problem", "discussion", "foreign", "vague", "shouting", "junk", "spam"]

_CORPUS = tomllib.loads(Path(__file__).with_name("phrases.toml").read_text(encoding="utf-8"))
TOPICS: list[str] = list(_CORPUS["topics"])


class TextGenerator:
    """Generate one thread's text from shared slot values, so that answers match the question."""

    def __init__(self, random: Random, topic: str) -> None:
        self.random, self.topic = random, topic
        vocabulary = _CORPUS["topics"][topic]
        symptom, cause, fix = random.choice(vocabulary["problems"])
        self.slots = {
            "symptom": symptom,
            "cause": cause,
            "fix": fix,
            "thing": random.choice(vocabulary["things"]),
            "setting": random.choice(vocabulary["settings"]),
            "tried": random.choice(vocabulary["tried"]),
            "product": random.choice(_CORPUS["phrases"]["product"]),
        }

    def generate_question(self, category: Category, detail_level: float) -> tuple[str, str]:
        """Return a title and a body. `detail_level`, from 0 to 1, sets the length of the body."""
        if category == "problem":
            details = self.generate_phrase("detail", 1 + round(3 * detail_level))
            body = (
                f"{self.generate_phrase('opening')} {details}\n\n{self.generate_phrase('closing')}"
            )
            return self.generate_phrase("title").replace("`", ""), body
        if category == "foreign":
            post = self.random.choice(_CORPUS["foreign"])
            self.topic = post["topic"]
            return post["title"], post["body"]
        if category == "junk":
            return self._generate_gibberish(2), self._generate_gibberish(6)
        title = self.generate_phrase(f"{category}_title")
        return title.upper() if category == "shouting" else title, self.generate_phrase(category)

    def generate_answer(self, quality: float) -> str:
        grade = "good" if quality > 0.62 else "fair" if quality > 0.3 else "poor"
        return self.generate_phrase(f"{grade}_answer")

    def generate_phrase(self, phrase: str, count: int = 1) -> str:
        patterns = self.random.sample(_CORPUS["phrases"][phrase], count)
        text = " ".join(patterns).format(**self.slots, number=self.random.randint(3, 9))
        return re.sub(r"\ba (?=[aeiou])", "an ", text)

    def _generate_gibberish(self, word_count: int) -> str:
        lengths = (self.random.randint(5, 12) for _ in range(word_count))
        return " ".join("".join(self.random.choices("asdfghjkl", k=n)) for n in lengths)

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import transaction

from cqa_insights.history.reading import HistoryError, read_history
from example_site.forum.loading import load_forum
from example_site.forum.models import Answer, Notice, Question, Topic
from example_site.simulation import PRIVATE_TOPIC, simulate


class Command(BaseCommand):
    help = "Fill the empty example forum, with dates shifted so that its history ends now."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("history", nargs="?", type=Path, help="a dump or a history file")
        parser.add_argument("--questions", type=int, default=600, help="how many to simulate")

    def handle(self, *, history: Path | None, questions: int, **options: Any) -> None:
        if Topic.objects.exists():
            raise CommandError("The forum is not empty. Run `manage.py flush` to empty it.")
        try:
            events = read_history(history) if history else simulate(questions)
        except HistoryError as error:
            raise CommandError(error) from None
        notice = "This forum's history is simulated: its members, posts and votes are made up."
        if history:
            notice = f"Posts from {history.name}, by that forum's members, with shifted dates."
        with transaction.atomic():
            load_forum(events, private_topics=[] if history else [PRIVATE_TOPIC])
            Notice.objects.create(text=notice)
        counts = Question.objects.count(), Answer.objects.count()
        self.stdout.write("Loaded {:,} questions and {:,} answers.".format(*counts))

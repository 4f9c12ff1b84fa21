from typing import Any

from django.core.management import BaseCommand, CommandError

from cqa_insights.conf import get_config


class Command(BaseCommand):
    help = "Download the text encoder into HF_HOME, for workers that will be offline."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        from cqa_insights.ml.pretrained.encoder import Encoder

        name = get_config().encoder_name
        try:
            Encoder(name).load()
        except (OSError, ValueError) as error:
            raise CommandError(f"The encoder {name} cannot be fetched: {error}") from error
        self.stdout.write(f"The encoder {name} is ready.")

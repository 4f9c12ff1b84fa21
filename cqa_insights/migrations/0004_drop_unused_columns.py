"""Drop the columns that nothing reads. `LedgerPost.kind` has replaced `is_question`."""

from typing import Any

from django.db import migrations, models


def remove_field(model_name: str, name: str, field: Any) -> list[Any]:
    """Remove a column. `field` has the default with which the reverse migration fills it."""
    return [
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.AlterField(model_name, name, field)]
        ),
        migrations.RemoveField(model_name, name),
    ]


class Migration(migrations.Migration):
    dependencies = [("cqa_insights", "0003_fill_new_columns")]

    operations = [
        *remove_field("answerinsight", "merit", models.FloatField(default=0)),
        migrations.RemoveField("auditentry", "revision"),
        *remove_field("ledgerpost", "is_question", models.BooleanField(default=False)),
        *remove_field("questioninsight", "answer_chance", models.FloatField(default=0)),
        *remove_field("questioninsight", "expected_answers", models.FloatField(default=0)),
    ]

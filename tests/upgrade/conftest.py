"""Load a database that version 1 wrote, and migrate it to the current schema."""

import json
import lzma
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
import time_machine
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import BinaryField, Func, Value

from cqa_insights.models.versions import MYSQL_CHUNK_SIZE

V1_MIGRATIONS = [("cqa_insights", "0001_initial"), ("forum", "0001_initial")]


def read_recording(name):
    path = Path(__file__).parent / "v1" / f"{name}.json.xz"
    return json.loads(lzma.decompress(path.read_bytes()))


def parse_row(model, row):
    return {name: model._meta.get_field(name).to_python(value) for name, value in row.items()}


def insert_rows(model, rows):
    """Insert `rows`, in statements that stay below MariaDB's `max_allowed_packet`."""
    instances = [model(**parse_row(model, row)) for row in rows]
    if model.__name__ != "ModelVersion" or connection.vendor != "mysql":
        model.objects.bulk_create(instances, 500)
        return
    for version in instances:
        weights, version.weights = bytes(version.weights), b""
        version.save()
        for start in range(0, len(weights), MYSQL_CHUNK_SIZE):
            chunk = Value(weights[start : start + MYSQL_CHUNK_SIZE])
            concatenated = Func("weights", chunk, function="CONCAT", output_field=BinaryField())
            model.objects.filter(pk=version.pk).update(weights=concatenated)


def migrate_to_v1():
    """Migrate back to the schema of version 1, and return its app registry."""
    for app_label, name in V1_MIGRATIONS:
        call_command("migrate", app_label, name, verbosity=0)
    loader = MigrationLoader(connection)
    return loader.project_state(V1_MIGRATIONS + loader.graph.leaf_nodes("auth")).apps


def load_tables(tables):
    """Replace the schema with that of version 1, and insert `tables`, keyed by model label."""
    v1_apps = migrate_to_v1()
    models = [v1_apps.get_model(label) for label in tables]
    with connection.constraint_checks_disabled(), transaction.atomic():
        for model in models:
            model.objects.all().delete()
        for model, rows in zip(models, tables.values(), strict=True):
            insert_rows(model, rows)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), models):
                cursor.execute(statement)


@pytest.fixture
def v1(transactional_db, configure):
    """Yield the recorded rows and output, with the clock set to the time of the recording."""
    recording = SimpleNamespace(tables=read_recording("rows"), **read_recording("output"))
    configure(FORUM="tests.review.fixtures.FullForum")
    with time_machine.travel(datetime.fromisoformat(recording.recorded_at)) as recording.clock:
        try:
            load_tables(recording.tables)
        finally:
            call_command("migrate", verbosity=0)
        yield recording

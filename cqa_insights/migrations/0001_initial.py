import uuid

import django.db.models.deletion
from django.db import migrations, models

import cqa_insights.models.base


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="LedgerPost",
            fields=[
                ("key", models.CharField(max_length=160, primary_key=True, serialize=False)),
                ("is_question", models.BooleanField()),
                ("author", models.CharField(blank=True, db_index=True, max_length=160)),
                ("posted_at", cqa_insights.models.base.MomentField(db_index=True)),
                ("title", models.TextField(blank=True)),
                ("body", models.TextField(blank=True)),
                ("format", models.CharField(default="html", max_length=8)),
                ("text_key", models.CharField(max_length=32)),
                ("edited_at", cqa_insights.models.base.MomentField(null=True)),
                ("score", models.BigIntegerField(default=0)),
                ("accepted", models.BooleanField(default=False)),
                ("approved", models.BooleanField(default=False)),
                ("closed", models.BooleanField(default=False)),
                ("deleted", models.BooleanField(default=False)),
                ("deleted_at", cqa_insights.models.base.MomentField(db_index=True, null=True)),
                ("removed_at", cqa_insights.models.base.MomentField(db_index=True, null=True)),
                ("pruned", models.BooleanField(default=False)),
                ("erased", models.BooleanField(default=False)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Draft",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("author", models.CharField(db_index=True, max_length=160)),
                (
                    "sent_at",
                    cqa_insights.models.base.MomentField(default=cqa_insights.models.base.now),
                ),
                ("title", models.TextField(blank=True)),
                ("body", models.TextField(blank=True)),
                ("ready", models.BooleanField(default=False)),
                ("suggestions", models.JSONField(default=list)),
                ("similar", models.JSONField(default=list)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ErasedPost",
            fields=[
                ("key", models.CharField(max_length=160, primary_key=True, serialize=False)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Erasure",
            fields=[
                ("author", models.CharField(max_length=160, primary_key=True, serialize=False)),
                ("at", cqa_insights.models.base.MomentField(default=cqa_insights.models.base.now)),
                ("settled", models.BooleanField(db_index=True, default=False)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Hint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("thread", models.CharField(db_index=True, max_length=160)),
                ("post", models.CharField(blank=True, max_length=160)),
                (
                    "kind",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Changed"), (1, "Deleted"), (2, "Cascaded")], default=0
                    ),
                ),
                ("actor", models.CharField(blank=True, max_length=160)),
                ("data", models.TextField(blank=True)),
                ("at", cqa_insights.models.base.MomentField(default=cqa_insights.models.base.now)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                ("name", models.CharField(max_length=190, primary_key=True, serialize=False)),
                ("owner", models.CharField(db_index=True, max_length=32)),
                ("until", cqa_insights.models.base.MomentField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Marker",
            fields=[
                ("name", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("at", cqa_insights.models.base.MomentField(default=cqa_insights.models.base.now)),
                ("value", models.TextField(blank=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ModelVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "created_at",
                    cqa_insights.models.base.MomentField(default=cqa_insights.models.base.now),
                ),
                ("promoted_at", cqa_insights.models.base.MomentField(null=True)),
                ("fault", models.CharField(blank=True, max_length=300)),
                ("card_data", models.JSONField()),
                ("weights", models.BinaryField()),
            ],
            options={
                "verbose_name": "model version",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ReviewPolicy",
            fields=[
                (
                    "id",
                    models.PositiveSmallIntegerField(
                        default=1, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "aim",
                    models.CharField(
                        choices=[
                            ("default", "Automatic"),
                            ("workload", "By workload"),
                            ("precision", "By precision"),
                        ],
                        default="default",
                        max_length=9,
                    ),
                ),
                ("per_day", models.PositiveIntegerField(default=20)),
                ("percent_real", models.PositiveSmallIntegerField(default=50)),
                ("threshold", models.FloatField(null=True)),
                ("paused", models.BooleanField(default=False)),
                ("exempt_groups", models.JSONField(default=list)),
                ("exempt_topics", models.JSONField(default=list)),
                ("sample_percent", models.PositiveSmallIntegerField(default=2)),
                ("hold", models.BooleanField(default=False)),
                ("hold_hours", models.PositiveSmallIntegerField(default=24)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Subscription",
            fields=[
                ("moderator", models.CharField(max_length=160, primary_key=True, serialize=False)),
                ("queue_url", models.TextField()),
                ("language", models.CharField(max_length=20)),
                (
                    "due_at",
                    cqa_insights.models.base.MomentField(default=cqa_insights.models.base.now),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="TrainingRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "started_at",
                    cqa_insights.models.base.MomentField(
                        db_index=True, default=cqa_insights.models.base.now
                    ),
                ),
                ("finished_at", cqa_insights.models.base.MomentField(null=True)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("promoted", "Promoted a new model"),
                            ("kept", "Kept the live model"),
                            ("failed", "Failed"),
                        ],
                        default="running",
                        max_length=8,
                    ),
                ),
                ("threads", models.PositiveIntegerField(default=0)),
                ("version", models.BigIntegerField(null=True)),
                ("verdict_data", models.JSONField(default=dict)),
                ("error", models.CharField(blank=True, max_length=300)),
            ],
            options={
                "verbose_name": "training run",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="FirstScore",
            fields=[
                ("scored_at", cqa_insights.models.base.MomentField()),
                ("version", models.BigIntegerField(null=True)),
                ("risk", models.FloatField()),
                ("risk_on_merit", models.FloatField()),
                ("newcomer", models.BooleanField()),
                (
                    "post",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="first_score",
                        serialize=False,
                        to="cqa_insights.ledgerpost",
                    ),
                ),
                ("posted_at", cqa_insights.models.base.MomentField(db_index=True)),
                ("live", models.BooleanField()),
                ("popularity", models.FloatField(null=True)),
                ("answers_in_a_day", models.FloatField(null=True)),
                ("answers_low", models.PositiveIntegerField(null=True)),
                ("answers_high", models.PositiveIntegerField(null=True)),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="LedgerThread",
            fields=[
                ("key", models.CharField(max_length=160, primary_key=True, serialize=False)),
                ("asked_at", cqa_insights.models.base.MomentField(db_index=True, null=True)),
                (
                    "found_at",
                    cqa_insights.models.base.MomentField(default=cqa_insights.models.base.now),
                ),
                ("fingerprint", models.CharField(blank=True, max_length=32)),
                (
                    "stage",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Done"), (1, "Unread"), (2, "Unscored")], default=0
                    ),
                ),
                ("due_at", cqa_insights.models.base.MomentField(db_index=True, null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("retry_at", cqa_insights.models.base.MomentField(db_index=True, null=True)),
                ("error", models.CharField(blank=True, max_length=300)),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["stage", "found_at"], name="cqa_thread_unread"),
                    models.Index(fields=["stage", "asked_at"], name="cqa_thread_unscored"),
                ],
            },
        ),
        migrations.AddField(
            model_name="ledgerpost",
            name="thread",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="posts",
                to="cqa_insights.ledgerthread",
            ),
        ),
        migrations.CreateModel(
            name="LedgerEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("post", models.CharField(db_index=True, max_length=160)),
                ("type", models.CharField(max_length=10)),
                ("author", models.CharField(blank=True, db_index=True, max_length=160)),
                ("at", cqa_insights.models.base.MomentField(db_index=True)),
                (
                    "seen_at",
                    cqa_insights.models.base.MomentField(default=cqa_insights.models.base.now),
                ),
                ("data", models.TextField()),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="cqa_insights.ledgerthread",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ReviewItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("post", models.CharField(max_length=160, unique=True)),
                ("thread", models.CharField(db_index=True, max_length=160)),
                (
                    "kind",
                    models.CharField(
                        choices=[("question", "Question"), ("answer", "Answer")], max_length=8
                    ),
                ),
                ("author", models.CharField(blank=True, db_index=True, max_length=160)),
                ("topics", models.JSONField(default=list)),
                (
                    "posted_at",
                    cqa_insights.models.base.MomentField(default=cqa_insights.models.base.now),
                ),
                ("title", models.TextField(blank=True)),
                ("text", models.TextField(blank=True)),
                ("earlier_text", models.TextField(blank=True)),
                ("revision", models.CharField(blank=True, max_length=32)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("risk", "Flagged by the model"),
                            ("report", "Reported by a member"),
                            ("sample", "Spot check"),
                        ],
                        default="risk",
                        max_length=6,
                    ),
                ),
                (
                    "flagged_at",
                    cqa_insights.models.base.MomentField(
                        db_index=True, default=cqa_insights.models.base.now
                    ),
                ),
                ("priority", models.FloatField()),
                ("risk", models.FloatField()),
                ("newcomer", models.BooleanField(default=False)),
                ("version", models.BigIntegerField(null=True)),
                ("scored_revision", models.CharField(blank=True, max_length=32)),
                ("reasons", models.JSONField(default=list)),
                ("reports", models.JSONField(default=list)),
                ("signature", models.CharField(blank=True, max_length=16)),
                ("run", models.CharField(max_length=160)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Waiting"),
                            ("approved", "Approved"),
                            ("removed", "Removed"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        default="open",
                        max_length=9,
                    ),
                ),
                ("changes", models.PositiveIntegerField(default=0)),
                ("claimed_by", models.CharField(blank=True, max_length=160)),
                ("claimed_until", cqa_insights.models.base.MomentField(db_index=True, null=True)),
                ("held_until", cqa_insights.models.base.MomentField(db_index=True, null=True)),
                ("action", models.CharField(blank=True, max_length=40)),
                ("reason", models.CharField(blank=True, max_length=100)),
                ("decided_by", models.CharField(blank=True, db_index=True, max_length=160)),
                ("decided_at", cqa_insights.models.base.MomentField(null=True)),
                ("due_at", cqa_insights.models.base.MomentField(db_index=True, null=True)),
            ],
            options={
                "verbose_name": "review item",
                "verbose_name_plural": "review queue",
                "ordering": ("-priority", "id"),
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["state", "-priority", "id"], name="cqa_item_worst_first"),
                    models.Index(fields=["state", "-decided_at", "id"], name="cqa_item_decided"),
                    models.Index(fields=["run", "state", "id"], name="cqa_item_run"),
                ],
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", cqa_insights.models.base.MomentField(default=cqa_insights.models.base.now)),
                ("actor", models.CharField(blank=True, db_index=True, max_length=160)),
                (
                    "event",
                    models.CharField(
                        choices=[
                            ("approve", "Approved"),
                            ("remove", "Removed"),
                            ("undo", "Undid a decision"),
                            ("cancel", "Cancelled a removal"),
                            ("withdraw", "Withdrew"),
                            ("hold", "Hid until review"),
                            ("lapse", "Showed again, unreviewed"),
                            ("settings", "Changed the settings"),
                            ("promote", "Promoted a model"),
                            ("roll_back", "Rolled back a model"),
                        ],
                        max_length=10,
                    ),
                ),
                ("revision", models.CharField(blank=True, max_length=32)),
                ("risk", models.FloatField(null=True)),
                ("version", models.BigIntegerField(null=True)),
                ("action", models.CharField(blank=True, max_length=40)),
                ("note", models.TextField(blank=True)),
                (
                    "item",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="entries",
                        to="cqa_insights.reviewitem",
                    ),
                ),
            ],
            options={
                "verbose_name": "audit entry",
                "verbose_name_plural": "audit log",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ThreadTopic",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(db_index=True, max_length=160)),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="topics",
                        to="cqa_insights.ledgerthread",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="QuestionInsight",
            fields=[
                ("scored_at", cqa_insights.models.base.MomentField()),
                ("version", models.BigIntegerField(null=True)),
                ("risk", models.FloatField()),
                ("risk_on_merit", models.FloatField()),
                ("newcomer", models.BooleanField()),
                (
                    "post",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="question_insight",
                        serialize=False,
                        to="cqa_insights.ledgerpost",
                    ),
                ),
                ("asked_at", cqa_insights.models.base.MomentField(db_index=True)),
                ("answers", models.PositiveIntegerField()),
                ("first_day_answers", models.PositiveIntegerField()),
                ("expected_answers", models.FloatField()),
                ("answer_chance", models.FloatField()),
                ("curve", models.JSONField()),
                ("popularity", models.FloatField(db_index=True)),
                ("trending", models.FloatField(db_index=True, null=True)),
                ("need", models.FloatField(db_index=True, null=True)),
                ("similar", models.JSONField(default=list)),
                (
                    "thread",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="insight",
                        to="cqa_insights.ledgerthread",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="StoredFact",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.BigIntegerField()),
                ("at", models.FloatField()),
                ("kind", models.SmallIntegerField()),
                ("value", models.IntegerField()),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="cqa_insights.ledgerthread",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["subject", "at", "kind", "value"], name="cqa_fact_record")
                ],
            },
        ),
        migrations.CreateModel(
            name="Vector",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("encoder", models.BigIntegerField()),
                ("text_key", models.CharField(max_length=32)),
                ("data", models.BinaryField()),
                (
                    "post",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="cqa_insights.ledgerpost",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("post", "encoder", "text_key"), name="cqa_vector_once"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="AnswerInsight",
            fields=[
                ("scored_at", cqa_insights.models.base.MomentField()),
                ("version", models.BigIntegerField(null=True)),
                ("risk", models.FloatField()),
                ("risk_on_merit", models.FloatField()),
                ("newcomer", models.BooleanField()),
                (
                    "post",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="answer_insight",
                        serialize=False,
                        to="cqa_insights.ledgerpost",
                    ),
                ),
                ("answered_at", cqa_insights.models.base.MomentField()),
                ("rank", models.PositiveIntegerField()),
                ("merit", models.FloatField()),
                ("quality", models.FloatField()),
                ("influence", models.FloatField()),
                ("overlooked", models.BooleanField()),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="answer_insights",
                        to="cqa_insights.ledgerthread",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["overlooked", "answered_at"], name="cqa_answer_overlooked")
                ],
            },
        ),
    ]

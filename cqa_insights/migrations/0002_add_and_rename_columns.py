"""Rename the tables and columns of version 1, and add the new ones. 0003 fills them."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("cqa_insights", "0001_initial")]

    operations = [
        migrations.RenameModel("Hint", "ChangeRecord"),
        migrations.RenameModel("Marker", "Checkpoint"),
        migrations.RemoveIndex("reviewitem", "cqa_item_run"),
        migrations.RenameField("reviewitem", "run", "cluster"),
        migrations.AddIndex(
            "reviewitem", models.Index(fields=["cluster", "state", "id"], name="cqa_item_cluster")
        ),
        migrations.RenameField("reviewitem", "changes", "lock_version"),
        migrations.RenameField("reviewitem", "signature", "simhash"),
        migrations.RenameField("reviewpolicy", "aim", "strategy"),
        migrations.RenameField("reviewpolicy", "percent_real", "precision_percent"),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.CharField(max_length=36, primary_key=True, serialize=False)),
                ("request_hash", models.CharField(max_length=32)),
            ],
            options={"default_permissions": ()},
        ),
        migrations.AddField(
            "auditentry", "decision", models.CharField(blank=True, db_index=True, max_length=36)
        ),
        migrations.AddField("auditentry", "text", models.TextField(blank=True)),
        migrations.AddField("changerecord", "update_fields", models.TextField(blank=True)),
        migrations.AddField(
            "ledgerpost",
            "kind",
            models.CharField(default="answer", max_length=10),
            preserve_default=False,
        ),
        migrations.AddField("ledgerpost", "label", models.CharField(default="kept", max_length=7)),
        migrations.AddField("questioninsight", "head_outputs", models.JSONField(default=dict)),
        migrations.AddField(
            "reviewitem", "decision", models.CharField(blank=True, db_index=True, max_length=36)
        ),
        migrations.AddField("reviewitem", "earlier_revisions", models.JSONField(default=list)),
        migrations.AddField("reviewitem", "erased", models.BooleanField(default=False)),
        migrations.AddField("reviewitem", "hold_data", models.JSONField(default=dict)),
        migrations.AddField("reviewitem", "undo_data", models.JSONField(default=dict)),
    ]

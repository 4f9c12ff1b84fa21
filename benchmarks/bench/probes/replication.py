"""Enlarge a scored forum in SQL, by copying its rows under new keys."""

from django.db import connection
from django.db.models import DateTimeField, Field, FloatField, Model, TextField

from benchmarks.bench.probes.forum import analyze_tables
from cqa_insights.models import (
    AnswerInsight,
    FirstScore,
    LedgerPost,
    LedgerThread,
    QuestionInsight,
    ReviewItem,
    ThreadTopic,
)
from example_site.forum.models import Answer, Question

ID_STRIDE = 1_000_000  # between a row's id and its copy's
MODELS = (Question, Answer, LedgerThread, ThreadTopic, LedgerPost)
MODELS += (QuestionInsight, AnswerInsight, FirstScore, ReviewItem)
ID_COLUMNS = {"id", "question_id", "accepted_answer_id"}
KEY_COLUMNS = {"key", "post", "thread", "cluster", "post_id", "thread_id"}


def queue_all_questions() -> None:
    """Create a pending item for each question, and keep only the overlooked answers."""
    ordinary = AnswerInsight.objects.filter(overlooked=False)
    LedgerPost.objects.filter(pk__in=list(ordinary.values_list("pk", flat=True))).delete()
    Question.objects.update(accepted_answer=None)
    ReviewItem.objects.all().delete()
    ReviewItem.objects.bulk_create(
        ReviewItem(
            **dict.fromkeys(("post", "thread", "cluster"), insight.pk),
            kind=ReviewItem.Kind.QUESTION,
            author=insight.post.author,
            title=insight.post.title,
            text=insight.post.body[:200],
            revision=insight.post.text_key,
            flagged_at=insight.asked_at,
            priority=insight.risk,
            risk=insight.risk,
        )
        for insight in QuestionInsight.objects.select_related("post")
    )


def replicate_rows(factor: int) -> None:
    """Multiply the rows by `factor`. Copies keep their dates, so the posting rate grows too."""
    with connection.cursor() as cursor:
        # Skip foreign key checks: with plans made for the small tables, they would take hours.
        cursor.execute("BEGIN; SET LOCAL session_replication_role = replica")
        for model in MODELS:
            fields, table = model._meta.concrete_fields, model._meta.db_table
            names = ", ".join(f'"{field.column}"' for field in fields)
            values = ", ".join(map(_build_copy_expression, fields))
            rows = f"{table}, generate_series(1, {factor - 1}) AS n {_build_where_clause(model)}"
            cursor.execute(f"INSERT INTO {table} ({names}) SELECT {values} FROM {rows}")
        cursor.execute("COMMIT")
    analyze_tables()


def _build_where_clause(model: type[Model]) -> str:
    scored = f"SELECT post_id FROM {AnswerInsight._meta.db_table}"
    return f"WHERE 'a' || id IN ({scored})" if model is Answer else ""


def _build_copy_expression(field: Field) -> str:
    column = f'"{field.column}"'
    if field.column in ID_COLUMNS:
        return f"{column} + n * {ID_STRIDE}"
    if field.column in KEY_COLUMNS:
        return f"left({column}, 1) || (substr({column}, 2)::bigint + n * {ID_STRIDE})"
    if isinstance(field, FloatField):  # real scores and times do not tie
        return f"{column} + n * 1e-9"
    if isinstance(field, DateTimeField):
        return f"{column} - n * interval '1 second'"
    return f"left({column}, 200)" if isinstance(field, TextField) else column

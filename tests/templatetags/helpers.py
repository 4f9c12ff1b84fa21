from django.db import connection


def simulate_missing_table(model):
    """Return a context manager in which every query on `model` fails."""

    def rename_table(execute, sql, *args):
        return execute(sql.replace(model._meta.db_table, "cqa_missing"), *args)

    return connection.execute_wrapper(rename_table)


def count_selects(queries):
    return sum("SELECT" in query["sql"] for query in queries)

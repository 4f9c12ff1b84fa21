import time
from contextlib import nullcontext

import pytest
from django.db import connection, connections, transaction

from tests.helpers import create_question
from tests.insights.factories import create_question_insight


@pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL")
@pytest.mark.parametrize("request_scope", [nullcontext, transaction.atomic])
def test_a_locked_table_does_not_stall_the_page(render, transactional_db, request_scope):
    question, badge = create_question_insight(create_question()), "{% cqa_popularity q %}"
    other_connection = connections.create_connection("default")

    with request_scope(), connection.cursor() as cursor:
        assert "Popularity" in render(badge, q=question)
        cursor.execute("SHOW lock_timeout")
        assert cursor.fetchone() == ("0",)

        try:
            other_connection.cursor().execute("BEGIN; LOCK TABLE cqa_insights_questioninsight")
            start_time = time.monotonic()
            assert render(badge, expect_error=True, q=question) == ""
            assert time.monotonic() - start_time < 2
        finally:
            other_connection.close()
        assert "Popularity" in render(badge, q=question)

import pytest
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema

from cqa_insights.api import urls
from cqa_insights.models import Checkpoint, ModelVersion
from tests.helpers import create_answer, create_moderator, create_question, get_key
from tests.insights.factories import (
    create_answer_insight,
    create_question_insight,
    create_review_item,
)


def test_the_schema_is_valid_and_describes_every_route(client, db):
    schema = client.get("/cqa/api/schema/").json()

    validate_schema(schema)
    assert not GENERATOR_STATS  # no warnings
    assert len(schema["paths"]) == len(urls.ROUTES) - 2  # all but the index and the schema


@pytest.mark.browser  # slow, and needs a running site like the browser tests
def test_schemathesis_finds_nothing(stack, client, configure, tmp_path):
    earlier = create_question_insight(create_question(pk=2))
    question = create_question_insight(create_question(pk=1), similar=[[get_key(earlier), 0.9]])
    create_answer_insight(create_answer(question), 0, overlooked=True)
    create_review_item(question)
    create_review_item(earlier)
    ModelVersion.objects.create(pk=1, card_data={}, weights=b"")
    Checkpoint.objects.set_value(Checkpoint.SWEPT)
    configure(API_PER_MINUTE=100_000, ADVICE_PER_MINUTE=100_000)
    client.force_login(create_moderator())
    token = "t" * 32
    cookies = f"{client.cookies['sessionid'].value}; csrftoken={token}"
    (tmp_path / "schemathesis.toml").write_text(f'auth.openapi.cookieAuth.api_key = "{cookies}"')

    process = stack.start_python(
        *("-c", f"import os, schemathesis.cli as c; os.chdir({str(tmp_path)!r}); c.schemathesis()"),
        *("run", f"{stack.start_site()}/cqa/api/schema/", "--checks=all"),
        *("--max-examples=20", "--seed=1", "--no-color", "-H", f"X-CSRFToken: {token}"),
    )

    assert process.wait(300) == 0, process.log.read_text()
    assert "Authentication failed" not in process.log.read_text()

import pytest

from tests.admin.helpers import fail_on_missing_template_variables
from tests.review.fixtures import flag_question, forum, moderator

__all__ = ["fail_on_missing_template_variables", "flag_question", "forum", "moderator"]


@pytest.fixture
def log_in_moderator(client, moderator):
    client.force_login(moderator)

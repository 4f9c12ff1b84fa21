import pytest

from cqa_insights.models import ReviewPolicy
from tests.admin.helpers import QUEUE_URL, get_form_data, parse_page
from tests.helpers import create_answer, create_question, get_key
from tests.review.fixtures import decide_item, get_item

pytestmark = pytest.mark.usefixtures("log_in_moderator")


def test_demoted_post_can_be_sent_to_the_queue(client, moderator, work):
    ReviewPolicy.objects.update(paused=True)
    question = create_question(body="risk=60")
    risky, safe = create_answer(question, "risk=70"), create_answer(question, "risk=10", "other")
    work()
    url = f"{QUEUE_URL}thread/{get_key(question)}/"

    def get_offered_keys():
        return [node.attributes["value"] for node in parse_page(client.get(url)).css("[name=post]")]

    assert get_offered_keys() == [get_key(question), get_key(risky)]
    data = get_form_data(parse_page(client.get(url)), "td [name=post]")
    assert client.post(url, data).url == QUEUE_URL
    assert (get_item(risky).state, get_offered_keys()) == ("open", [get_key(question)])
    decide_item(moderator, get_item(risky), "approve")
    assert get_offered_keys() == [get_key(question)]
    for key in (get_key(safe), "", "\0", "q" * 1000):
        assert client.post(url, {"post": key}).status_code == 404

"""The examples in docs/forums.md."""

import re
import sys
from types import ModuleType

import pytest

from cqa_insights.forums import BUILT_IN_ADAPTERS, get_forum
from cqa_insights.history.events import Answer, Question
from tests.forums.real.environments import ROOT, SITES
from tests.forums.test_contract import ExampleDriver
from tests.helpers import create_answer, create_question, create_topic, create_user, get_key

PAGE = (ROOT / "docs" / "forums.md").read_text()
CHOICE, JINJA, MINIMAL, FULL, ENTRY, ADAPTER, CONTRACT = re.findall(
    r"```python\n(.*?)```", PAGE, re.DOTALL
)


def run_example(example, **names):
    exec(example, names)
    return names


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("example", "is_public"), [(MINIMAL, False), (FULL, True)], ids=["minimal", "full"]
)
def test_a_mapping_reads_the_example_forum(example, is_public, settings, admin_user):
    settings.CQA_INSIGHTS = run_example(example)["CQA_INSIGHTS"]
    posts = [get_key(create_answer(create_question()).question)]
    forum = get_forum()
    assert forum.check() == []
    assert [type(event) for event in forum.read(posts)] == [Question, Answer]
    assert forum.visible(admin_user, posts) == set(posts)
    posts.append(get_key(create_question(topic=create_topic("staff", is_private=True))))
    assert forum.visible(create_user("reader"), posts) == ({posts[0]} if is_public else set())


def test_the_other_settings_are_those_of_the_sites_under_test():
    assert sorted(re.findall(r'"([a-z]+)"', CHOICE)) == sorted(BUILT_IN_ADAPTERS)
    for site, example in (("machina_site", CHOICE), ("askbot_site", JINJA), ("homegrown", ENTRY)):
        assert example.split("  #")[0].strip() in (SITES / site / "settings.py").read_text()


def test_every_check_is_listed():
    code = "".join(file.read_text() for file in ROOT.glob("cqa_insights/forums/mapped/*.py"))
    assert set(re.findall(r"\| ([EW]1\d\d) \|", PAGE)) == set(re.findall(r"[EW]1\d\d", code))


@pytest.fixture
def _documented_adapter(configure, tiny_encoder, monkeypatch):
    module = ModuleType("my_adapter")
    module.MyForum = run_example(ADAPTER)["MyForum"]
    monkeypatch.setitem(sys.modules, "my_adapter", module)
    configure(FORUM="my_adapter.MyForum", ENCODER=tiny_encoder)


@pytest.mark.usefixtures("_documented_adapter")
class TestMyForum(run_example(CONTRACT, MyDriver=ExampleDriver)["TestMyForum"]):
    """Three of the contract's tests are enough to run every line of the example."""


for name in dir(TestMyForum):
    if name.startswith("test_") and not re.search("its_answer|private_cat|each_reversible", name):
        setattr(TestMyForum, name, None)

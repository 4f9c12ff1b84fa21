import re

import pytest
from django.utils import translation
from django.utils.translation import trans_real

from tests.admin.helpers import get_texts, parse_page
from tests.helpers import create_answer, create_topic, get_key
from tests.review.fixtures import decide_item
from tests.review.test_accuracy import create_scores

pytestmark = pytest.mark.usefixtures("log_in_moderator")


def test_every_word_on_the_pages_is_translatable(
    client, flag_question, moderator, work, monkeypatch
):
    greek_fields = {"title": "Ψωμί", "by": "Ζωή", "topic": create_topic("ψωμί")}
    decide_item(moderator, flag_question(**greek_fields)[1], "remove")
    question, _ = flag_question(**greek_fields)
    create_answer(question, "risk=70", "Ζωή")
    work()
    create_scores(20, 0.9, True)
    # Simulate a language whose every translation is one Greek word.
    for name in ("gettext", "ngettext", "pgettext", "npgettext"):
        translate = getattr(trans_real, name)
        monkeypatch.setattr(
            translation._trans,
            name,
            lambda *arguments, translate=translate: re.sub(
                r"(%\(\w+\)[sd]|%[sd%])|[A-Za-z]+", lambda m: m[1] or "λέξη", translate(*arguments)
            ),
        )
    paths = [
        "",
        "?state=removed",
        "dashboard/",
        "settings/",
        "log/",
        f"thread/{get_key(question)}/",
    ]
    for path in paths:
        page = parse_page(client.get(f"/moderate/{path}"))
        names = ("aria-label", "placeholder", "title")
        labels = [node.attributes[name] for name in names for node in page.css(f"[{name}]")]
        words = re.findall("[A-Za-z]{2,}", " ".join([page.text(separator=" "), *labels]))
        assert set(words) <= {"mod", "risk"}, path


def test_german_catalog_is_included(client, flag_question, settings):
    flag_question()
    settings.LANGUAGE_CODE = "de"
    assert get_texts(parse_page(client.get("/moderate/")), "h1, .card .success") == [
        "Prüfliste",
        "Freigeben a",
    ]

"""Helpers that read and submit the moderators' pages as a browser without JavaScript does."""

import logging
from collections import defaultdict

import pytest
from selectolax.lexbor import LexborHTMLParser

QUEUE_URL = "/moderate/"


@pytest.fixture(autouse=True)
def fail_on_missing_template_variables(caplog):
    """Fail if an admin template looks up a variable or attribute that does not exist.

    Unlike `string_if_invalid`, Django's debug log also covers `if` and `for` tags.
    """
    caplog.set_level(logging.DEBUG, "django.template")
    yield
    messages = {record.getMessage() for record in caplog.get_records("call")}
    assert not {message for message in messages if "template 'cqa_insights/admin/" in message}


def parse_page(response):
    assert response.status_code == 200
    return LexborHTMLParser(response.content)


def get_texts(page, selector):
    return [" ".join(node.text().split()) for node in page.css(selector)]


def get_form_data(page, button_selector):
    """Return the data that the first match of `button_selector` submits."""
    data = defaultdict(list)
    for node in [*page.css("form[method=post] input[name]"), page.css_first(button_selector)]:
        attributes = node.attributes
        if attributes.get("type") != "checkbox" or "checked" in attributes:
            data[attributes["name"]].append(attributes.get("value") or "")
    return dict(data)


def press_button(client, page, button_selector):
    return parse_page(client.post(QUEUE_URL, get_form_data(page, button_selector), follow=True))


def build_decision_data(item, action):
    """Return the smallest form that applies `action` to `item`."""
    return {
        "row-1": f"{item.pk}:{item.revision}",
        "item": item.pk,
        "action-1": action,
        "decision-1": "00000000-0000-4000-8000-000000000000",
    }

"""Event factories. Times are hours after `START`."""

from datetime import UTC, datetime, timedelta

from cqa_insights.history.events import Answer, Question

START = datetime(2024, 1, 1, tzinfo=UTC)


def hour(number):
    return START + timedelta(hours=number)


def question(key="q", at=0, **fields):
    text = {"title": "How do I prune a pear tree?", "body": "It has grown too tall to pick."}
    return Question(at=hour(at), id=key, **{**text, **fields})


def answer(key="a", at=1, post="q", **fields):
    return Answer(at=hour(at), id=key, post=post, **{"body": "Cut it back in winter.", **fields})

"""The real pipeline on the example forum, with risks that each test sets through a post's text."""

import re

import pytest
from django.utils import timezone
from django.utils.translation import gettext
from msgspec.structs import replace

from cqa_insights import capture
from cqa_insights.forums import get_forum
from cqa_insights.forums.base import UNDATED, Action, Forum, Report
from cqa_insights.forums.mapped import MappedForum
from cqa_insights.history.events import Delete
from cqa_insights.history.text import get_plain_text
from cqa_insights.ml.predictions import Reason, Risk
from cqa_insights.models import Checkpoint, ReviewItem, ReviewPolicy
from cqa_insights.review import decisions
from example_site.settings import CQA_INSIGHTS
from tests.helpers import create_moderator, create_question, get_key

SPAM = "Buy cheap pills today at our trusted online pharmacy, with free delivery to your door."


class FullForum(MappedForum):
    """Adds reports, an action that cannot be undone, and topics moderated by their members."""

    def __init__(self):
        super().__init__({**CQA_INSIGHTS["FORUM"], "topic_moderators": "topic__members"})
        self.open_reports, self.closed_reports = [], {}

    def actions(self):
        return [*super().actions(), Action("delete", gettext("Delete for good"), "delete", False)]

    def reports(self, threads):
        return [report for report in self.open_reports if report.thread in threads]

    def close_reports(self, post, moderator, upheld):
        self.closed_reports |= {r: upheld for r in self.open_reports if r.post == post}
        self.open_reports = [report for report in self.open_reports if report.post != post]

    def reopen_reports(self, reports):
        self.open_reports += [report for report in self.closed_reports if report.id in reports]


class BooleanForum(FullForum):
    """Reports a soft delete as a bare boolean would: with no timestamp and no actor."""

    def read(self, threads):
        for event in super().read(threads):
            is_deletion = isinstance(event, Delete)
            yield Delete(at=UNDATED, post=event.post, reason="unknown") if is_deletion else event

    def get_action_fields(self, action, post):
        return {"deleted_at": self.get_post_row(post).deleted_at is not None}

    def set_action_fields(self, action, post, fields):
        self.save(
            self.get_post_row(post),
            {"deleted_at": timezone.now() if fields["deleted_at"] else None},
        )


class FieldlessForum(FullForum):
    """Implements only `perform` and `reverse`, as a site's own adapter may."""

    get_action_fields = Forum.get_action_fields
    set_action_fields = Forum.set_action_fields


def parse_risk(post):
    """Parse the last "risk=N" in `post` as its risk in percent, and "merit=N" as `on_merit`."""
    markers = dict(re.findall(r"(risk|merit)=(\d+)", get_plain_text(post).full))
    risk = markers.get("risk", 0)
    return Risk(int(risk) / 100, int(markers.get("merit", risk)) / 100, "merit" in markers)


@pytest.fixture
def forum(request, work, configure, monkeypatch):
    """Configure `FullForum`, or the class in this module that an indirect parameter names."""
    from cqa_insights.ml.bundle import Bundle

    predict = Bundle.predict

    def predict_from_text(bundle, moments, sources):
        return [
            replace(
                prediction,
                risk=parse_risk(thread.states[thread.question.id].post),
                answers=tuple(
                    replace(a, risk=parse_risk(thread.states[a.id].post))
                    for a in prediction.answers
                ),
            )
            for (thread, _), prediction in zip(
                moments, predict(bundle, moments, sources), strict=True
            )
        ]

    def explain(bundle, thread, post, sources):
        match = re.search("cheap pills", get_plain_text(thread.states[post].post).full)
        return (Reason("spam", 0.5, (match.span(),)),) if match else (Reason("wording", 0.1),)

    monkeypatch.setattr(Bundle, "predict", predict_from_text)
    monkeypatch.setattr(Bundle, "explain", explain)
    configure(FORUM=f"{__name__}.{getattr(request, 'param', 'FullForum')}")
    Checkpoint.objects.get_install_time()
    ReviewPolicy.objects.create(sample_percent=0)
    return get_forum()


@pytest.fixture
def moderator(forum):
    return create_moderator()


@pytest.fixture
def flag_question(forum, work):
    """Return a function that creates and scores a question, and returns it with its item."""

    def create_and_score(risk=80, title="A risky question", **fields):
        fields.setdefault("body", f"risk={risk}")
        question = create_question(title, **fields)
        work(sweeping=False)
        return question, get_item(question)

    return create_and_score


def get_item(post):
    return ReviewItem.objects.filter(post=get_key(post)).first()


def decide_item(user, item, action="approve", reason="", **options):
    options.setdefault("confirmed", True)
    return decisions.decide_items(user, {item.pk: item.revision}, action, reason, **options)


def undo_item(user, item):
    """Undo the decision that `item` has in the database now."""
    return decisions.undo_items(user, {item.pk: ReviewItem.objects.get(pk=item.pk).decision})


def get_conflict_codes(result):
    return [conflict.code for conflict in result.conflicts]


def edit_post(post, body):
    post.refresh_from_db()
    post.body = body
    post.save()


def report_post(question, report_id="r1", reason="Rude"):
    thread = get_key(question)
    get_forum().open_reports.append(Report(report_id, thread, thread, timezone.now(), reason))
    capture.record_change(thread)

"""Flagging with the starter model's own risks."""

import pytest

from cqa_insights.models import ReviewPolicy
from tests.helpers import create_question
from tests.review.fixtures import get_item

QUESTIONS = [
    (
        "面包为什么发不起来",
        "我每天都喂养酵种。厨房的温度大约是二十度。可是烤出来的面包还是又硬又扁。" * 3,
    ),
    (
        "パンが膨らまない",
        "毎日酵母に餌をやっています。台所の温度は二十度です。それでも硬くなります。" * 3,
    ),
    (
        "لماذا الخبز كثيف",
        "أطعم الخميرة كل يوم ودرجة حرارة المطبخ عشرون ولكن الرغيف يبقى قاسيا " * 3,
    ),
    ("למה הלחם דחוס", "אני מאכיל את המחמצת בכל יום והמטבח חם מספיק אבל הכיכר נשארת קשה " * 3),
]


@pytest.mark.parametrize(("title", "body"), QUESTIONS, ids=["zh", "ja", "ar", "he"])
def test_other_scripts_are_neither_shouting_nor_short(work, title, body):
    ReviewPolicy.objects.create(threshold=1e-9)  # so that every post is explained
    question = create_question(title, body=body)
    work(sweeping=False)
    assert not {reason["code"] for reason in get_item(question).reasons} & {"shouting", "short"}


def test_first_post_is_flagged_only_if_spam(work):
    ReviewPolicy.objects.create(sample_percent=0)
    harmless = create_question(by="newcomer")
    spam = create_question(
        "Best keto pills",
        "spammer",
        body="Buy cheap weight loss pills online! This natural supplement burns fat fast. "
        "Order now and get a free trial at http://best-keto-pills.example/buy-now",
    )
    work(sweeping=False)
    assert get_item(harmless) is None
    assert "spam" in {reason["code"] for reason in get_item(spam).reasons}

"""The starter's spam detector, and the reasons for a risk."""

import pytest
from msgspec.structs import replace

from cqa_insights.evaluation.offline import build_offline_sources
from cqa_insights.history.text import PlainText, get_plain_text
from cqa_insights.history.threads import Thread
from cqa_insights.ml.bundle import Bundle
from cqa_insights.ml.detectors.junk import is_junk
from cqa_insights.ml.explanations import remove_spans
from tests.ml.factories import answer, hour, question

SPAM = (
    "Slim Max is the best natural supplement to lose weight and build muscle without side effects. "
    "Order your free trial today at http://slim-max.example/offer"
)
LEGITIMATE_POSTS = [
    ("Why does my sourdough collapse?", "It rises well, but it sinks when I score it. Why?"),
    ("如何修剪梨树", "我家的梨树长得太高了。冬天应该怎样修剪才不会影响明年结果"),
    ("梨の木の剪定", "庭の梨の木が高くなりすぎました。いつ切るのが良いですか。"),
    ("كيف أقلم شجرة الكمثرى؟", "أصبحت الشجرة طويلة جدا ولا أستطيع قطف الثمار. متى أقلمها؟"),
    ("איך גוזמים עץ אגס?", "העץ גבוה מדי וקשה לקטוף ממנו. מתי כדאי לגזום?"),
    ("Jak przycinać gruszę?", "Drzewo jest zbyt wysokie, a wszystkie gałęzie wystrzeliły w górę."),
]


def score_last_post(embedding_cache, *events):
    thread, starter = Thread(events), Bundle.load_starter(embedding_cache.encoder.name)
    sources = build_offline_sources([thread], embedding_cache)
    [prediction] = starter.predict([(thread, hour(2))], sources)
    risk = prediction.answers[0].risk if prediction.answers else prediction.risk
    reasons = starter.explain(thread, events[-1].id, sources)
    return risk.on_merit >= starter.card.threshold, {reason.code: reason for reason in reasons}


@pytest.mark.parametrize(
    "events",
    [[question(body=SPAM)], [question(title="", body=SPAM)], [question(), answer(body=SPAM)]],
)
def test_spam_is_flagged_with_spans(embedding_cache, events):
    is_flagged, reasons = score_last_post(embedding_cache, *events)
    assert is_flagged
    text = get_plain_text(events[-1]).full
    assert all(text[start:end] in SPAM for start, end in reasons["spam"].spans)
    assert reasons["spam"].spans


@pytest.mark.parametrize(
    "text", ["asdfgh jkjkjk sdfsdfsdf", "help " * 20, "a" * 30, "qwerty qwerty"]
)
def test_junk_is_flagged(embedding_cache, text):
    is_flagged, reasons = score_last_post(embedding_cache, question(title=text, body=text))
    assert is_flagged
    assert "junk" in reasons


@pytest.mark.parametrize(("title", "body"), LEGITIMATE_POSTS)
def test_legitimate_first_post_is_not_flagged_in_any_script(embedding_cache, title, body):
    is_flagged, reasons = score_last_post(
        embedding_cache, question(title=title, body=body, author="new")
    )
    assert not is_flagged
    assert not reasons.keys() & {"shouting", "junk", "spam"}


@pytest.mark.parametrize("text", ["Yes.", "Strengths and lengths", "Try `git status`", "ΩΩ 42"])
def test_short_answer_is_not_junk(text):
    assert not is_junk(PlainText("", text))


@pytest.mark.training
def test_removing_reason_spans_lowers_risk(bundle, threads, sources):
    def predict_risk(post):
        return bundle.predict([(Thread((post,)), post.at)], sources)[0].risk.value

    checked = set()
    for thread in [t for t in threads if t.states[t.question.id].removal][-12:]:
        post = thread.question
        for reason in bundle.explain(Thread((post,)), post.id, sources):
            if reason.spans:
                ablated = remove_spans(get_plain_text(post), reason.spans)
                assert predict_risk(
                    replace(post, title=ablated.title, body=ablated.body, format="text")
                ) < predict_risk(post)
                checked.add(reason.code)
    assert checked >= {"wording", "spam"}

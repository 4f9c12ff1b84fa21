import gettext
from pathlib import Path

import django
import pytest

from cqa_insights.history.text import PlainText
from cqa_insights.ml.detectors.junk import is_junk

ORDINARY_TEXTS = [
    *("Zertifikat erneuern.", "Sehr empfehlenswert!", "Selbstzweck", "Herbstpflanzen?"),
    *("Angstschweiß", "Wertvolle Werte", "Bewertung", "Volksglaube", "Kalkglas", "Daaaanke schön"),
    *("Bezwzględnie", "Wszczepić implant", "Źdźbło w Pszczynie", "Strč prst skrz krk"),
    *("Zmrzlina, čtvrthrst", "Mae'n byw yn y cwmwd", "Bwlchgwyn", "Västkustskt väder"),
    *("Skallskada", "Slechtstschrijvend", "Hääyöaie", "Jäääär ja töööö", "Egészségedre!"),
    *("Teşekkürler", "Cảm ơn bạn nhiều", "Asante sana rafiki", "Com certeza, vou fazer"),
    *("Peut-être vert", "Liberté et propriété", "Thanksssss sooooo much", "Alaskas flasks"),
    *("QWERTY or AZERTY?", "qwerty keyboard", "HTTPS vs SMTPS", "Typewriter property"),
    *("Здравствуйте", "Пролог и протокол", "Дякую за відповідь", "Ευχαριστώ πολύ"),
    *("გვფრცქვნი", "Շնորհակալություն", "شكرا جزيلا لك", "תודה רבה לכם", "आपका बहुत बहुत धन्यवाद"),
    *("மிக்க நன்றி நண்பரே", "ขอบคุณมากครับสำหรับคำตอบ", "非常感谢你的回答和帮助"),
    *("どうもありがとうございます", "정말 감사합니다 여러분", "በጣም አመሰግናለሁ"),
]
MASHED_TEXTS = [
    *("asdkjhasd kjhasdkjh", "lkjsdflkj", "dfkgjdfg", "aslkdjfalskdjf", "qwertyuiop", "asdf asdf"),
    *("asdasdasd", "adsfadsf", "zxcvbnm zxcv", "qweqwe qwe", "poiuytrewq", "qwerasdfzxcv"),
    *("gfhfgh dfgdfg", "kjbnkjbvkj", "qsdfghjklm", "qwerty asdfgh", "фывапролдж", "йцукенгшщз"),
]


@pytest.mark.parametrize("text", ORDINARY_TEXTS)
def test_ordinary_text_is_not_junk(text):
    assert not is_junk(PlainText("", text))
    assert not is_junk(PlainText(text, text))


@pytest.mark.parametrize("text", MASHED_TEXTS)
def test_keyboard_mashing_is_junk(text):
    assert is_junk(PlainText("", text))


def test_no_translation_of_django_admin_is_junk():
    paths = list(Path(django.__file__).parent.glob("contrib/admin/locale/*/*/django.mo"))
    texts = set()
    for path in paths:
        with path.open("rb") as file:
            texts.update(gettext.GNUTranslations(file)._catalog.values())
    assert len(paths) > 80
    assert [text for text in texts if is_junk(PlainText("", text))] == []

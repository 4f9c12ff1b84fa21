import re

import pytest
from django.db import connection
from django.template import Context, Template, TemplateSyntaxError
from django.test.utils import CaptureQueriesContext
from django.utils import translation
from django.utils.csp import CSP

from cqa_insights.models import AnswerInsight, LedgerPost, QuestionInsight
from example_site.forum.models import Question
from tests.helpers import (
    create_answer,
    create_moderator,
    create_question,
    create_topic,
    create_user,
    get_key,
)
from tests.insights.factories import (
    create_answer_insight,
    create_question_insight,
    create_review_item,
)
from tests.templatetags.helpers import count_selects, simulate_missing_table

BADGES_TEMPLATE = "{% cqa_popularity q %}{% cqa_forecast q %}{% cqa_sparkline q %}{% cqa_risk q %}"
LIST_TEMPLATE = (
    "{% cqa_prefetch questions %}{% for q in questions %}" + BADGES_TEMPLATE + "{% endfor %}"
)
ORDER_TEMPLATE = "{% cqa_ranked answers as ranked %}{% for a in ranked %}{{ a.body }}{% endfor %}"
UNSAFE_TITLE = "<script>alert(1)</script> \"' {{ 7 }} &amp;"


def test_badges_for_readers_and_for_moderators(render):
    question = create_question_insight(create_question(), popularity=0.72, risk=0.13)

    page = render(BADGES_TEMPLATE, q=question)

    for part in ("cqa-popular", "Popularity 72%", "1 to 6 answers by tomorrow", "<polyline"):
        assert part in page
    assert "Risk" not in page + render(BADGES_TEMPLATE, question.author, q=question)
    assert "Risk 13%" in render(BADGES_TEMPLATE, create_moderator(), q=question)
    assert render("{% cqa_popularity q minimum=0.8 %}", q=question) == ""


def test_an_unscored_hidden_or_missing_post_renders_nothing(render):
    hidden = create_question_insight(create_question(topic=create_topic("staff", is_private=True)))
    for post in (create_question(), hidden, None, create_topic()):
        assert render(BADGES_TEMPLATE + "{% cqa_similar q %}{% cqa_overlooked q %}", q=post) == ""
    assert render(BADGES_TEMPLATE + "{% cqa_prefetch undefined %}" + ORDER_TEMPLATE) == ""


def test_a_closed_question_has_no_forecast(render):
    question = create_question_insight(create_question())
    LedgerPost.objects.update(closed=True)
    assert render("{% cqa_forecast q %}{% cqa_sparkline q %}", q=question) == ""


def test_a_list_costs_two_queries_at_any_length(render):
    questions = [create_question_insight(create_question()) for _ in range(30)]
    for length in (1, 30):
        with CaptureQueriesContext(connection) as queries:
            page = render(LIST_TEMPLATE, questions=questions[:length])
        assert (page.count("Popularity"), count_selects(queries)) == (length, 2)


def test_ranking_keeps_every_answer_and_follows_an_acceptance_at_once(render):
    question = create_question_insight(create_question())
    answers = [create_answer(question, body) for body in "ABCDE"]
    assert render(ORDER_TEMPLATE, answers=answers) == "ABCDE"

    for index, rank in ((1, 2), (2, 0), (3, 1)):
        create_answer_insight(answers[index], rank, overlooked=index == 3)
    with CaptureQueriesContext(connection) as queries:
        page = render(ORDER_TEMPLATE.replace("}}", "}}{% cqa_overlooked a %}"), answers=answers)
    assert (page.count("Overlooked"), count_selects(queries)) == (1, 3)
    assert render(ORDER_TEMPLATE, answers=answers) == "CDBAE"

    Question.objects.update(accepted_answer=answers[4])
    assert render(ORDER_TEMPLATE, answers=answers) == "ECDBA"


@pytest.mark.parametrize(
    ("source", "jinja"),
    [
        ("{% cqa_trending %}", False),
        ("{% autoescape off %}{% cqa_needs_answer %}{% endautoescape %}", False),
        ("{% autoescape off %}{% cqa_insight q as i %}{{ i.title }}{% endautoescape %}", False),
        ("{% cqa_insight q as i %}{% cqa_insight q as i %}{{ i.title }}", False),
        ("{{ cqa_trending() }}", True),
        ("{{ cqa_trending(bare=True)[0].title }}", True),
        ("{% autoescape true %}{{ cqa_trending() }}{% endautoescape %}", True),
    ],
)
def test_a_title_is_escaped_exactly_once(render, source, jinja):
    page = render(source, jinja=jinja, q=create_question_insight(create_question(UNSAFE_TITLE)))
    assert "&lt;script&gt;alert(1)&lt;/script&gt; &quot;&#x27; {{ 7 }} &amp;amp;" in page


def test_markup_can_be_overridden(render, settings, tmp_path):
    (tmp_path / "cqa_insights/tags").mkdir(parents=True)
    (tmp_path / "cqa_insights/tags/popularity.html").write_text('{{ _("Yes") }} {{ percent }}\n')
    question = create_question_insight(create_question())
    assert "30%" in render("{% cqa_popularity q %}", q=question)

    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [tmp_path]}]

    for language, word in (("en", "Yes"), ("de", "Ja")):
        with translation.override(language):
            assert render("{% cqa_popularity q %}", q=question) == f"{word} 30"


def test_the_queue_count_is_for_moderators(render):
    create_review_item(create_question_insight(create_question()))
    assert render("{% cqa_queue_count %}", create_user("reader")) == ""
    assert ">1<" in render("{% cqa_queue_count %}", create_moderator())


def test_advice_is_for_signed_in_users(render):
    assert render("{% cqa_advice %}") == ""
    assert 'data-url="/cqa/api/advice/"' in render("{% cqa_advice %}", create_user("asker"))


def test_without_a_request_the_visitor_is_anonymous(db):
    context = Context(
        {"q": get_key(create_question_insight(create_question())), "user": create_moderator()}
    )
    page = Template("{% load cqa_insights %}" + BADGES_TEMPLATE).render(context)
    assert "Popularity" in page
    assert "Risk" not in page


def test_a_wrong_argument_is_a_syntax_error(render):
    with pytest.raises(TemplateSyntaxError, match="limt"):
        render("{% cqa_trending limt=3 %}")


def test_a_missing_table_logs_one_error_and_keeps_the_forums_order(render):
    question = create_question_insight(create_question())
    answers = [
        create_answer_insight(create_answer(question, "A"), 1),
        create_answer_insight(create_answer(question, "B"), 0),
    ]

    with simulate_missing_table(QuestionInsight):
        assert (
            render(
                LIST_TEMPLATE + ORDER_TEMPLATE,
                expect_error=True,
                questions=[question] * 3,
                answers=answers,
            )
            == "AB"
        )
    assert Question.objects.count() == 1  # the forum's transaction is still usable


def test_an_error_in_ranking_drops_no_answer_of_an_iterator(render):
    answers = iter(
        [create_answer_insight(create_answer(create_question_insight(create_question()), "A"), 0)]
    )

    with simulate_missing_table(AnswerInsight):
        assert render(ORDER_TEMPLATE, expect_error=True, answers=answers) == "A"


def test_the_script_and_the_stylesheet_carry_the_csp_nonce(client, db, settings):
    client.force_login(create_user("asker"))
    middleware = settings.MIDDLEWARE
    settings.MIDDLEWARE = [name for name in middleware if ".csp." not in name]
    assert "nonce" not in client.get("/ask/").text

    settings.MIDDLEWARE = middleware
    settings.SECURE_CSP = {"default-src": [CSP.NONCE]}
    client.handler.load_middleware()
    response = client.get("/ask/")

    [nonce] = re.findall("'nonce-(.+?)'", response["Content-Security-Policy"])
    for name in ("advice.js", "tags.css"):
        assert f'{name}" nonce="{nonce}">' in response.text

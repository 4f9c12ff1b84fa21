import pickle
import subprocess
import sys
from unittest import mock

import pytest
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

from cqa_insights.history.text import (
    MAX_CHARACTERS,
    URL,
    get_display_spans,
    get_display_text,
    get_plain_text,
    sanitize_text,
)
from tests.ml.factories import answer, question


def test_html_and_markdown_give_the_same_text():
    html = "<p>See <a href='https://a.example/'>this</a> &amp; more</p><script>x</script>"
    markdown = "See [this](https://a.example/) & more"
    texts = [
        get_plain_text(answer(body=html)),
        get_plain_text(answer(body=markdown, format="markdown")),
    ]
    assert [text.full for text in texts] == ["See this (https://a.example/) & more"] * 2


def test_pathological_markdown_keeps_its_text():
    for prefix in ("&#xFFFF; ", "&#065534; ", ">" * 20_000, "- " * 10_000):
        assert get_plain_text(answer(body=f"{prefix}Buy now", format="markdown")).body.endswith(
            "Buy now"
        )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<p>one<p>two<ul><li>three<li>four</ul>five", "one\ntwo\nthree\nfour\nfive"),
        ("one<br>two</p>three</div> four", "one\ntwo\nthree four"),
        ("1 < 2 &amp; 3 &#" + "0" * 5000 + "62; 2", "1 < 2 & 3 > 2"),
        ("one<!-- <p>two --> <STYLE>p {}</STYLE >three<script>four", "one three"),
        ("<a title='>' href=http://a.example/?b&copy=1>c", "c (http://a.example/?b&copy=1)"),
        ("<b><i>one</b> two</i> <em unclosed", "one two"),
    ],
    ids=["implied ends", "stray ends", "references", "hidden", "attributes", "misnested"],
)
def test_malformed_html_is_parsed_as_in_a_browser(source, expected):
    assert get_plain_text(answer(body=source)).body == expected


def test_code_and_images_are_counted():
    text = get_plain_text(answer(body="![a](b.png)\n\n    x = 1\n\n`y`", format="markdown"))
    assert (text.body, text.code_characters, text.image_count) == ("x = 1\ny", 6, 1)


@pytest.mark.parametrize(
    ("source", "model_text", "display_text"),
    [
        ("[http://a.org](http://b.org)", "http://a.org", "http://a.org (http://b.org)"),
        ("[mail](mailto:a@b.org) us", "mail us", "mail (mailto:a@b.org) us"),
        ("[here](//b.org)", "here", "here (//b.org)"),
        ("<http://a.org>", "http://a.org", "http://a.org"),
        ("[here](http://a.org)", "here (http://a.org)", "here (http://a.org)"),
        ("A ![cat](http://a.org/c.png).", "A .", "A [cat] (http://a.org/c.png) ."),
        ("[![](c.png)](http://a.org)", "(http://a.org)", "[img] (c.png) (http://a.org)"),
    ],
)
def test_display_text_includes_every_url(source, model_text, display_text):
    post = answer(body=source, format="markdown")
    assert (get_plain_text(post).body, get_display_text(post).body) == (model_text, display_text)


def test_spans_select_the_same_words_in_the_display_text():
    post = question(title="Look", body="<img src='buy now.png'><p>Please buy now</p>")
    start = get_plain_text(post).full.index("buy now")
    title, words = get_display_spans(post, [(0, 4), (start, start + 7)])
    display_text = get_display_text(post).full
    assert (title, words) == ((0, 4), (display_text.rindex("buy now"), len(display_text)))


TOKENS = [
    *("<b>", "<i a=1>", "<font size='", "<p>", "</p>", "<div>", "<li>", "<pre>", "</pre>", "<br>"),
    *("<table>", "<tr>", "<a href=http://a.org>", "<a href='/a'>", "</a>", "<img src=a>", "<a "),
    *("<!--", "-->", "<![CDATA[", "<?", "</", "<", ">", '"', "=", "&", "&#", "&#x", "9", "&amp;"),
    *("[", "]", "(", ")", "![", "[a]", "[a]: http://a.org\n", "*", "**", "_", "`", "```", "\\"),
    *("> ", "- ", "1. ", "#", " ", "\t", "\n", "\n\n", "\r"),
    *("word", "http://b.org", "\0", "\ud800"),
]
SNIPPETS = st.lists(st.sampled_from(TOKENS), max_size=12).map("".join)
FORMATS = st.sampled_from(["html", "markdown"])


@seed(0)
@settings(max_examples=200, deadline=None, database=None)
@given(SNIPPETS, SNIPPETS, st.integers(1, 60), FORMATS)
def test_any_markup_gives_consistent_storable_text(opening, closing, depth, markup):
    post = answer(body=opening * depth + "word" + closing * depth, format=markup)
    model_text, display_text = get_plain_text(post).full, get_display_text(post).full
    assert display_text == sanitize_text(display_text)
    spans = [match.span() for match in URL.finditer(model_text)][:20]
    for (start, end), (first, last) in zip(spans, get_display_spans(post, spans), strict=True):
        assert display_text[first] == model_text[start]
        assert display_text[last - 1] == model_text[end - 1]


def test_repeated_character_reference_in_link_targets_is_decoded_once():
    body = "[a]: " + "'" * 15 + "\n\n" + "![a]" * 1000
    with mock.patch("html.unescape", return_value="'") as unescape:
        text = get_display_text(answer(body=body, format="markdown"))
    assert text.body.count("'") == 15_000
    assert unescape.call_count <= 1


# Peak resident memory, in a process of its own, includes what native code allocates.
MEASURE_MEMORY = """
import pickle, resource, sys
from cqa_insights.history.text import get_display_text, get_plain_text
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
def get_peak_kib():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
posts = pickle.load(sys.stdin.buffer)
before = get_peak_kib()
parsers = get_plain_text, get_display_text
length = max(len(parse(post).body) for post in posts for parse in parsers)
print(get_peak_kib() - before, length)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_post_at_the_size_limit_takes_under_50_mb():
    unclosed = "<p>" + "".join(f"<b a={index}>" for index in range(1500)) + "<p>x" * 3800
    sources = [
        unclosed,
        "<p><a href=http://a.org/" + "a" * 15_000 + ">" + "<p>x" * 3700,
        "[a]: http://a.org/" + "a" * 15_000 + "\n\n" + "[a] " * 3700,
        "<pre>" * 3000 + "x" * 15_000,
    ]
    posts = [answer(body=body, format=name) for body in sources for name in ("html", "markdown")]

    @seed(0)
    @settings(max_examples=25, deadline=None, database=None, phases=[Phase.generate])
    @given(SNIPPETS.filter(bool), SNIPPETS.filter(bool), FORMATS)
    def add_post(opening, closing, markup):
        half = MAX_CHARACTERS // 2
        posts.append(answer(body=(opening * half)[:half] + (closing * half)[:half], format=markup))

    add_post()
    command = [sys.executable, "-c", MEASURE_MEMORY]
    output = subprocess.check_output(command, input=pickle.dumps(posts))
    growth_kib, length = map(int, output.split())
    assert growth_kib * 1024 < 50_000_000
    assert length < 6 * MAX_CHARACTERS

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cqa_insights.admin.text import build_preview, diff_words, find_domains, highlight_spans

offsets = st.integers(0, 30)
words = st.lists(st.sampled_from(["a", "b", "c"]), max_size=10)


@given(st.text(max_size=25), st.lists(st.tuples(offsets, offsets)))
def test_highlight_preserves_text_and_marks_exactly_the_spans(text, spans):
    segments = highlight_spans(text, spans, 0, len(text))
    assert "".join(segment.text for segment in segments) == text
    marked = [segment.tag == "mark" for segment in segments for _ in segment.text]
    assert marked == [
        any(start <= index < end for start, end in spans) for index in range(len(text))
    ]


@given(words, words)
def test_diff_contains_both_revisions(before, after):
    segments = diff_words(" ".join(before), " ".join(after))
    for revision, excluded_tag in ((before, "ins"), (after, "del")):
        assert (
            "".join(segment.text for segment in segments if segment.tag != excluded_tag).split()
            == revision
        )


def test_diff_elides_long_unchanged_text():
    filler = "word " * 3000
    segments = diff_words(f"{filler}old {filler}", f"{filler}new {filler}")
    assert [segment for segment in segments if segment.tag] == [("old", "del"), ("new", "ins")]
    assert sum(len(segment.text) for segment in segments) < 300


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("docs (HTTPS://A.example:8080/x) and http://a.example.", ["a.example"]),
        ("(http://bank.example:x@phish.example)", ["phish.example"]),
        ("(http://phish.example\\@bank.example)", ["phish.example"]),
        ("here (//phish.example/a), www.b.example", ["phish.example", "www.b.example"]),
        ("http://\u0430pple.example", ["xn--pple-43d.example"]),
        ("http://[::1]/ http://..a http:// a // comment", ["[::1]", "..a"]),
    ],
)
def test_find_domains(text, expected):
    assert find_domains(text) == expected


def test_preview_drops_only_html_tags():
    assert build_preview("<p>a &lt; b</p><p>c <a href=", "html") == "a < b c"
    assert build_preview("a <b> c", "text") == "a <b> c"

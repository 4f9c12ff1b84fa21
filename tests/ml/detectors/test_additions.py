import pytest

from cqa_insights.ml.detectors.additions import find_added_spans


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("a b c d e f", "a b c d e f buy now", ["buy now"]),
        ("a b c d e f", "x a b c buy now d e f", ["x", "buy now"]),
        ("a b c d e f", "d e f a b c", []),
        ("面包为什么发不起来", "面包为什么发不起来便宜的手表", ["便宜的手表"]),
        ("", "all new", ["all new"]),
        ("all gone", "", []),
    ],
)
def test_added_spans_cover_only_new_text(before, after, expected):
    assert [after[start:end] for start, end in find_added_spans(before, after)] == expected

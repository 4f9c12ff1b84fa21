from math import nan

import numpy as np
import pytest

from cqa_insights.evaluation.intervals import (
    Estimate,
    bootstrap,
    estimate_mean,
    estimate_proportion,
)
from cqa_insights.evaluation.rendering import render_html
from cqa_insights.evaluation.report import Chart, Column, Report, Section, Table


def render_figures(*figures):
    return render_html(Report("Title", "About", [Section("Part", "Summary", "Method", figures)]))


def test_zero_proportion_has_a_nonzero_interval():
    estimate = estimate_proportion(np.zeros(10, bool))
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((0, 0, 0.2775), abs=1e-4)


def test_mean_interval_spans_two_standard_errors_each_way():
    values = np.random.default_rng(1).normal(5, 2, 400)
    estimate = estimate_mean(values)
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * 2 / 20, rel=0.25)


def test_comparisons_are_paired():
    values = np.arange(50.0)
    estimate = bootstrap(lambda a, b: a.mean() - b.mean(), values + 1, values)
    assert (estimate.low, estimate.high) == pytest.approx((1, 1))


def test_cell_text_is_escaped():
    html = render_figures(Table("T", [Column("Topic")], [["<script>{{ 7 }}</script>"]]))
    assert "&lt;script&gt;{{ 7 }}" in html
    assert "<script" not in html


def test_best_value_is_marked_and_nan_is_a_dash():
    rows = [["a", nan], ["b", Estimate(0.2, 0.1, 0.3)], ["c", 0.4]]
    html = render_figures(Table("T", [Column("Name"), Column("Error", ".1f", "low")], rows))
    assert html.count('class="best"') == 1
    assert '<span class="best">0.2</span> <small>(0.1 to 0.3)</small>' in html
    assert "<span>\N{EN DASH}</span>" in html


@pytest.mark.filterwarnings("ignore:Data has no positive values")
@pytest.mark.parametrize("y", [[1, 20], [0, 3], [nan, 2], [0, 0]])
def test_charts_are_embedded(y):
    html = render_figures(Chart("C", "x", "y", [1, 2], {"a": y, "b": y}, log_x=True, log_y=True))
    assert '<img src="data:image/svg+xml;base64,' in html

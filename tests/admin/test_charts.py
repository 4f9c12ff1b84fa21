from hypothesis import given
from hypothesis import strategies as st

from cqa_insights.admin.charts import compute_axis_max


@given(st.floats(0, 1e6))
def test_axis_covers_the_maximum_value(max_value):
    assert max_value * 0.999 <= compute_axis_max(max_value) <= max(2 * max_value, 4)

from tests.insights.conftest import _reset_throttles, render

__all__ = ["_reset_throttles", "render"]

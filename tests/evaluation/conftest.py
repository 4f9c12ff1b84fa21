import pytest


@pytest.fixture(autouse=True)
def small_experiments(monkeypatch):
    """Reduce the resamples, epochs, folds and depths of the experiments."""
    monkeypatch.setattr("cqa_insights.evaluation.intervals.RESAMPLE_COUNT", 100)
    monkeypatch.setattr("cqa_insights.evaluation.study.wu.neural.EPOCHS", 1)
    monkeypatch.setattr("cqa_insights.evaluation.study.liu.boosting.FOLD_COUNT", 2)
    monkeypatch.setattr("cqa_insights.evaluation.study.liu.boosting.MIN_POPULAR_COUNT", 4)
    monkeypatch.setattr("cqa_insights.evaluation.study.ghosh.DEPTHS", (1, 3))
    monkeypatch.setattr("cqa_insights.evaluation.study.ghosh.MIN_CLASS_SIZE", 2)

import numpy as np

from cqa_insights.evaluation.study.liu import boosting
from cqa_insights.evaluation.study.liu.factors import FACTOR_NAMES, Factors
from cqa_insights.history.events import Answer, Bookmark, Question, Score, Vote
from cqa_insights.history.threads import group_threads
from tests.evaluation.factories import at_hour


def test_point_in_time_factors_exclude_future_events():
    events = [
        Question(at=at_hour(0), id="1", author="ann", title="Cats and the cats", topics=("pets",)),
        Vote(at=at_hour(1), post="1", value=1),
        Score(at=at_hour(2), post="1", value=3),
        Question(at=at_hour(24), id="2", author="ann", title="Why dogs bark", topics=("pets",)),
        Answer(at=at_hour(26), id="3", post="2", author="ann"),
        Bookmark(at=at_hour(30), post="2"),
        Answer(at=at_hour(60), id="4", post="2"),
    ]
    factors = Factors.from_threads(group_threads(events), at_hour(72))
    assert factors.at_end[1].tolist() == [2, 4, 2, 2, 2, 2, 3, 4]
    assert factors.point_in_time.tolist() == [[0, 0, 1, 0, 3, 24, 0, 0], [1, 3, 2, 1, 2, 2, 1, 3]]


def test_experiments_identify_the_predictive_factor():
    x = np.random.default_rng(0).random((300, len(FACTOR_NAMES)))
    popular = (x[:, FACTOR_NAMES.index("Answers")] > 0.8).astype(float)
    experiment = boosting.Experiment(Factors(x, x), popular, popular[:200], popular[200:])
    rows = boosting.compare_groups(experiment).figures[0].rows
    assert len(rows) == 7
    assert all((auc > 0.9) == ("SF" in name) for name, *_, auc in rows)
    assert "most missed: answers" in boosting.ablate_factors(experiment).summary
    assert experiment.backtest(boosting.ALL_COLUMNS).auc > 0.9


def test_questions_with_no_topic_share_no_category():
    events = [Question(at=at_hour(n), id=str(n), title="Why?") for n in range(3)]
    factors = Factors.from_threads(group_threads(events), at_hour(72))
    assert not factors.point_in_time[:, :2].any()

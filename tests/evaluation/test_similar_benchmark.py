import numpy as np

from benchmarks.similar import compute_hits, find_earlier_duplicates
from cqa_insights.history.events import Question
from tests.evaluation.factories import at_hour


def test_only_earlier_questions_are_searched():
    titles = ["green tea", *(f"topic{n}" for n in range(8)), "green tea", *["green tea"] * 6]
    questions = [Question(at=at_hour(n), id=str(n), title=title) for n, title in enumerate(titles)]
    duplicates = find_earlier_duplicates(questions, [("0", "9"), ("9", "absent")])
    assert duplicates == {9: {0}}

    def get_misleading_embeddings(posts):
        return [np.full(3, -1.0 if post.id == "0" else 1.0) for post in posts]

    assert compute_hits(questions, duplicates, get_misleading_embeddings).tolist() == [
        [False, True]
    ]

import numpy as np

from cqa_insights.history.events import Close, Reopen, Score
from cqa_insights.history.facts import FactKind, build_fact_queries, extract_facts
from cqa_insights.history.threads import group_threads
from cqa_insights.ml.features.records import AUTHOR_FEATURES, RecordIndex
from tests.ml.factories import answer, hour, question


def build_index(threads):
    return RecordIndex(fact for thread in threads for fact in extract_facts(thread))


def test_bounded_fact_queries_give_same_features(threads, sources):
    complete = build_index(threads)
    for thread in threads[::45]:
        posts = [thread.question, *thread.answers]
        bounded = RecordIndex(sources.get_facts(build_fact_queries(posts)))
        np.testing.assert_array_equal(
            bounded.build_author_features(posts), complete.build_author_features(posts)
        )
        np.testing.assert_array_equal(
            bounded.build_context_features(posts[:1]), complete.build_context_features(posts[:1])
        )


def test_reopening_reverts_author_removal_count():
    events = [question(author="ada"), Close(at=hour(2), post="q"), Reopen(at=hour(4), post="q")]
    later = [question("next", at, author="ada") for at in (0, 1, 3, 5)]
    rows = np.expm1(build_index(group_threads(events)).build_author_features(later)).round()
    assert rows[:, AUTHOR_FEATURES.index("question_count")].tolist() == [0, 1, 1, 1]
    assert rows[:, AUTHOR_FEATURES.index("removal_count")].tolist() == [0, 0, 1, 0]


def test_anonymous_posts_get_newcomer_features():
    records = build_index(group_threads([question(), Close(at=hour(1), post="q")]))
    anonymous, newcomer = records.build_author_features(
        [question("a", 5), question("b", 5, author="new")]
    )
    np.testing.assert_array_equal(anonymous, newcomer)


def test_late_totals_do_not_change_context_features():
    questions = [question(f"q{n}", n) for n in range(50)]
    totals = [Score(at=hour(5000), post=q.id, value=40) for q in questions]
    totals += [Close(at=hour(5000), post=q.id) for q in questions]
    before, after = (build_index(group_threads([*questions, *more])) for more in ([], totals))
    new = [question("new", 5001)]
    np.testing.assert_array_equal(
        after.build_context_features(new), before.build_context_features(new)
    )


def test_score_margin_is_computed_once_scores_differ():
    early_answers = [answer(key, 1, author=key) for key in ("ada", "bo")]
    late = answer("cy", 100, author="cy")
    totals = [Score(at=hour(168), post="ada", value=3), Score(at=hour(500), post="bo", value=99)]
    [thread] = group_threads([question(), *early_answers, late, *totals])
    margins = {
        (f.subject, f.at, f.value) for f in extract_facts(thread) if f.kind == FactKind.SCORE_MARGIN
    }
    compared_at = hour(240).timestamp()
    assert margins == {("author:ada", compared_at, 16), ("author:bo", compared_at, -16)}

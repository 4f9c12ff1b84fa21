"""Computes the predictions for threads, and stores them as insight rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from math import log
from typing import Any, cast

import msgspec

from cqa_insights.history.events import Edit, Question
from cqa_insights.history.threads import PostState, Thread
from cqa_insights.inference.screening import ScoredThread, screen_threads
from cqa_insights.inference.serving import LiveModel
from cqa_insights.inference.similar import Neighbours, find_similar_questions
from cqa_insights.ml.predictions import Prediction, Risk
from cqa_insights.models import AnswerInsight, Checkpoint, FirstScore, LedgerThread, QuestionInsight
from cqa_insights.models.base import now
from cqa_insights.utils.bulk import bulk_upsert

Transaction = Callable[[], AbstractContextManager[None]]

DAY = timedelta(days=1)
MAX_IDLE_TIME = 30 * DAY  # a thread with no post for longer keeps its last forecast
MIN_REFRESH_DELAY = timedelta(minutes=15)
MAX_SPAN = 2000  # threads between a batch's oldest and newest, whose facts it must read


def encode_threads(threads: Collection[Thread], model: LiveModel) -> None:
    """Compute and store the embeddings that the posts of `threads` lack."""
    model.sources.get_embeddings([s.post for thread in threads for s in thread.states.values()])


def score_threads(
    threads: Collection[Thread], model: LiveModel, atomic: Transaction, force_search: bool = False
) -> list[ScoredThread]:
    """Predict for `threads`, store their insight rows inside `atomic()`, and return the results.

    With `force_search`, search for similar questions even if the question is unchanged.
    """
    results: list[ScoredThread] = []
    for batch in _split_by_time(sorted(threads, key=lambda thread: thread.question.at)):
        results += _BatchScorer(batch, model).score_threads(atomic, force_search)
    return results


def _split_by_time(threads: Sequence[Thread]) -> Iterator[Sequence[Thread]]:
    """Bisect the sorted `threads` until each batch spans at most `MAX_SPAN` of the ledger's."""
    if len(threads) > 1:
        span = (threads[0].question.at, threads[-1].question.at)
        if LedgerThread.objects.filter(asked_at__range=span)[MAX_SPAN:].exists():
            yield from _split_by_time(threads[: len(threads) // 2])
            yield from _split_by_time(threads[len(threads) // 2 :])
            return
    if threads:
        yield threads


def _compute_decay_key(value: float, since: datetime, half_life: timedelta) -> float:
    """Return a constant sort key that orders as `value` would if it decayed from `since`."""
    return log(max(value, 1e-6)) + log(2) * since.timestamp() / half_life.total_seconds()


class _BatchScorer:
    def __init__(self, threads: Sequence[Thread], model: LiveModel) -> None:
        self.threads = {thread.question.id: thread for thread in threads}
        self.model = model
        self.now = max(now(), *(thread.events[-1].at for thread in threads))
        self.live_since = max(Checkpoint.objects.get_install_time(), self.now - DAY)
        first_scores = FirstScore.objects.filter(post__thread__in=self.threads)
        self.scored_posts = set(first_scores.values_list("post", flat=True))

    def score_threads(self, atomic: Transaction, force_search: bool) -> list[ScoredThread]:
        threads = self.threads
        new_keys = [
            key
            for key, thread in threads.items()
            if key not in self.scored_posts and self._is_live(thread.states[key])
        ]
        # A new question is also scored as of its posting time, for its FirstScore.
        inputs = [(thread, self.now) for thread in threads.values()]
        inputs += [(threads[key], threads[key].question.at) for key in new_keys]
        predictions = self.model.predict(inputs)
        initial = dict(zip(new_keys, predictions[len(threads) :], strict=True))
        results = screen_threads(threads, predictions[: len(threads)], self.model, self.now)
        similar = self._find_similar(force_search)

        questions, thread_rows = [], []
        answers, first_scores = list[AnswerInsight](), list[FirstScore]()
        for key, result in zip(threads, results, strict=True):
            thread, prediction = threads[key], result.prediction
            questions.append(self._build_question_insight(thread, prediction, similar[key]))
            answers.extend(self._build_answer_insights(thread, prediction))
            first_scores.extend(self._build_first_scores(thread, prediction, initial.get(key)))
            thread_rows.append(LedgerThread(key=key, due_at=self._compute_due_time(thread)))
        with atomic():
            bulk_upsert(questions)
            bulk_upsert(answers)
            FirstScore.objects.bulk_create(first_scores, batch_size=500, ignore_conflicts=True)
            bulk_upsert(thread_rows, ["due_at"])
        return results

    def _find_similar(self, force_search: bool) -> dict[str, Neighbours]:
        """Reuse the stored neighbours of unedited threads: the search dominates a refresh."""
        stored = QuestionInsight.objects.filter(pk__in=[] if force_search else self.threads)
        cached = {
            key: similar
            for key, similar, scored_at in stored.values_list("pk", "similar", "scored_at")
            if not any(isinstance(e, Edit) and e.at >= scored_at for e in self.threads[key].events)
        }
        missing = [key for key in self.threads if key not in cached]
        questions = [cast(Question, self.threads[key].states[key].post) for key in missing]
        neighbours = find_similar_questions(questions, self.model.sources)
        return cached | dict(zip(missing, neighbours, strict=True))

    def _get_score_fields(self, risk: Risk) -> dict[str, Any]:
        return {
            "scored_at": self.now,
            "version": self.model.version,
            "risk": risk.value,
            "risk_on_merit": risk.on_merit,
            "newcomer": risk.newcomer,
        }

    def _build_question_insight(
        self, thread: Thread, prediction: Prediction, similar: Neighbours
    ) -> QuestionInsight:
        key, asked_at = thread.question.id, thread.question.at
        forecast, popularity = prediction.forecast.round_for_storage(), prediction.popularity
        is_listed = not (thread.states[key].closed or thread.states[key].deleted)
        need = popularity * (1 - forecast.get_outlook(24).chance)
        return QuestionInsight(
            post_id=key,
            thread_id=key,
            asked_at=asked_at,
            answers=sum(not thread.states[answer.id].deleted for answer in thread.answers),
            first_day_answers=sum(answer.at <= asked_at + DAY for answer in thread.answers),
            curve=msgspec.to_builtins(forecast),
            popularity=popularity,
            trending=_compute_decay_key(popularity, asked_at, DAY) if is_listed else None,
            need=_compute_decay_key(need, asked_at, 7 * DAY) if is_listed else None,
            similar=similar,
            head_outputs=prediction.head_outputs,
            **self._get_score_fields(prediction.risk),
        )

    def _build_answer_insights(
        self, thread: Thread, prediction: Prediction
    ) -> Iterator[AnswerInsight]:
        states = thread.states
        ranked = sorted(
            prediction.answers,
            key=lambda answer: (bool(states[answer.id].deleted), not states[answer.id].accepted),
        )
        for rank, answer in enumerate(ranked):
            yield AnswerInsight(
                post_id=answer.id,
                thread_id=thread.question.id,
                answered_at=states[answer.id].post.at,
                rank=rank,
                quality=answer.quality,
                influence=answer.influence,
                overlooked=answer.overlooked and not states[answer.id].deleted,
                **self._get_score_fields(answer.risk),
            )

    def _build_first_scores(
        self, thread: Thread, current: Prediction, initial: Prediction | None
    ) -> Iterator[FirstScore]:
        """Yield a row for each post that has none. `initial` is as of the question's posting."""
        risks = {thread.question.id: (initial or current).risk}
        risks |= {answer.id: answer.risk for answer in current.answers}
        for key in risks.keys() - self.scored_posts:
            row = FirstScore(
                post_id=key,
                posted_at=thread.states[key].post.at,
                live=self._is_live(thread.states[key]),
                **self._get_score_fields(risks[key]),
            )
            if key == thread.question.id and initial:
                outlook = initial.forecast.get_outlook(24)
                row.popularity, row.answers_in_a_day = initial.popularity, outlook.expected
                row.answers_low, row.answers_high = outlook.low, outlook.high
            yield row

    def _is_live(self, state: PostState) -> bool:
        """Return whether the post is new, and its outcome is still unknown."""
        return state.post.at >= self.live_since and not (state.closed or state.deleted)

    def _compute_due_time(self, thread: Thread) -> datetime | None:
        """Return when the time since the last post will have doubled, or None if it is inactive."""
        idle_time = self.now - max(state.post.at for state in thread.states.values())
        if idle_time >= MAX_IDLE_TIME or thread.states[thread.question.id].deleted:
            return None
        return self.now + min(max(idle_time, MIN_REFRESH_DELAY), MAX_IDLE_TIME - idle_time)

"""Insights on questions and answers, filtered by the caller's visibility."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from msgspec.structs import asdict
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from cqa_insights.api.base import BaseView, ListView, PageQuerySerializer
from cqa_insights.api.fields import Serializer, TextField, UTCDateTimeField
from cqa_insights.history.text import sanitize_text
from cqa_insights.insights import AnswerSummary, QuestionSummary, listings
from cqa_insights.insights.forecasts import DAY_HOURS
from cqa_insights.ml.predictions import HORIZONS
from cqa_insights.models.base import now
from cqa_insights.utils.pagination import Page, build_page


class OutlookSerializer(Serializer):
    hours = serializers.IntegerField(help_text="From now.")
    expected = serializers.FloatField(help_text="Further answers in that time.")
    low = serializers.IntegerField(help_text="Their 10% quantile.")
    high = serializers.IntegerField(help_text="Their 90% quantile.")
    chance = serializers.FloatField(help_text="The probability of at least one.")
    median_wait = serializers.FloatField(help_text="Hours to the next, if one comes in that time.")


class PostSerializer(Serializer):
    key = serializers.CharField()
    url = serializers.CharField(allow_blank=True)
    title = serializers.CharField(allow_blank=True)
    risk = serializers.FloatField(required=False, help_text="Only for the post's moderators.")

    def to_representation(self, instance: Any) -> dict[str, Any]:
        risk = self.context["reader"].get_risk(instance.key)
        return super().to_representation(instance) | ({} if risk is None else {"risk": risk})


class QuestionSerializer(PostSerializer):
    asked_at = UTCDateTimeField()
    answers = serializers.IntegerField(help_text="The eligible ones that the caller may see.")
    closed = serializers.BooleanField()
    popularity = serializers.FloatField(help_text="The probability of ending in the top fifth.")
    words = serializers.SerializerMethodField(help_text="The forecast as a phrase for readers.")
    forecast = serializers.SerializerMethodField()

    def get_words(self, question: QuestionSummary) -> str:
        return question.describe_forecast(has_answers=question.answers > 0)

    @extend_schema_field(OutlookSerializer(allow_null=True))
    def get_forecast(self, question: QuestionSummary) -> dict[str, float] | None:
        return _compute_outlook(question, self.context["hours"])


class QuestionDetailSerializer(QuestionSerializer):
    by_day = serializers.SerializerMethodField()

    @extend_schema_field(OutlookSerializer(many=True))
    def get_by_day(self, question: QuestionSummary) -> list[dict[str, float]]:
        days = range(DAY_HOURS, self.context["hours"] + 1, DAY_HOURS)
        return [outlook for hours in days if (outlook := _compute_outlook(question, hours))]


class AnswerSerializer(PostSerializer):
    question = serializers.CharField(source="thread")
    rank = serializers.IntegerField(help_text="Its index in the thread, from 0.")
    quality = serializers.FloatField(help_text="Its share of the thread's votes at equal exposure.")
    influence = serializers.FloatField(help_text="Its share of the attention of later answers.")
    overlooked = serializers.BooleanField()


class HorizonQuerySerializer(Serializer):
    hours = serializers.IntegerField(min_value=1, max_value=int(HORIZONS[-1]), default=DAY_HOURS)


class TopicQuerySerializer(PageQuerySerializer):
    topic = TextField(default="")


class ListQuerySerializer(TopicQuerySerializer, HorizonQuerySerializer):
    pass


class QuestionsQuerySerializer(ListQuerySerializer):
    key = serializers.ListField(child=TextField(), max_length=100, required=False)


def _compute_outlook(question: QuestionSummary, hours: int) -> dict[str, float] | None:
    if not question.forecast:
        return None
    median_wait = question.forecast.get_median_wait(hours, at := now())
    outlook = question.forecast.get_outlook(hours, at)
    return {"hours": hours, **asdict(outlook), "median_wait": median_wait}


class PostView(BaseView):
    permission_classes = [AllowAny]  # `self.reader` filters by visibility
    serializer_class: type[Serializer] = QuestionSerializer

    def get_serializer_context(self) -> dict[str, Any]:
        return {"reader": self.reader, **self.query}

    def get_question(self) -> QuestionSummary:
        if question := self.reader.get_question(sanitize_text(self.kwargs["key"])):
            return question
        raise NotFound


class ListingView(PostView, ListView):
    query_serializer_class: Any = ListQuerySerializer
    listing: listings.Listing[Any]

    def get_page(self) -> Page[Any]:
        limit, topic = self.query["limit"], self.query["topic"]
        return self.reader.get_page(self.listing, limit, topic, self.decode_cursor())


class QuestionListView(ListingView):
    """List the newest questions, or those that `key` names, in that order and on one page."""

    operation_id = "list_questions"
    query_serializer_class = QuestionsQuerySerializer
    listing = listings.NEWEST

    def get_page(self) -> Page[QuestionSummary]:
        if "key" not in self.query:
            return super().get_page()
        self.reader.prefetch(self.query["key"])
        questions = filter(None, map(self.reader.get_question, dict.fromkeys(self.query["key"])))
        return Page(self.reader.attach_links(list(questions)))


class QuestionDetailView(PostView):
    """Get one question, with its forecast to the end of each day within `hours`."""

    operation_id = "get_question"
    query_serializer_class = HorizonQuerySerializer
    serializer_class = QuestionDetailSerializer

    def get(self, request: Request, key: str) -> Response:
        [question] = self.reader.attach_links([self.get_question()])
        return Response(self.serialize(question))


class AnswerListView(PostView, ListView):
    """List scored answers: the accepted one, the rest by merit, then ineligible ones."""

    operation_id = "list_answers"
    serializer_class = AnswerSerializer

    def get_page(self) -> Page[AnswerSummary]:
        limit, cursor = self.query["limit"], self.decode_cursor()
        start = cursor[0] + 1 if cursor else 0
        answers = self.reader.list_answers(self.get_question().key, start, start + limit + 1)
        page = build_page(answers, limit, lambda answer: (answer.rank, answer.key))
        self.reader.attach_links(page.rows)
        return page


class SimilarListView(PostView, ListView):
    """List up to ten earlier questions that resemble this one, nearest first."""

    operation_id = "list_similar"
    query_serializer_class = HorizonQuerySerializer

    def get_page(self) -> Page[QuestionSummary]:
        return Page(self.reader.list_similar(self.get_question().key, limit=10))


class TrendingListView(ListingView):
    """List recent questions that are likely to be popular."""

    operation_id = "list_trending"
    listing = listings.TRENDING


class NeedsAnswerListView(ListingView):
    """List promising questions that have no answer and are unlikely to get one."""

    operation_id = "list_needs_answer"
    listing = listings.NEEDS_ANSWER


class OverlookedListView(ListingView):
    """List high-quality answers that were posted too late to be seen, newest first."""

    operation_id = "list_overlooked"
    query_serializer_class = TopicQuerySerializer
    serializer_class = AnswerSerializer
    listing = listings.OVERLOOKED

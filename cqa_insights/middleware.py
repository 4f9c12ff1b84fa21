"""Optional. Identifies users without a session, and batches a request's change records."""

from collections.abc import Callable
from inspect import iscoroutinefunction, markcoroutinefunction
from typing import Any

from asgiref.sync import sync_to_async
from django.http import HttpRequest

from cqa_insights import capture


class InsightsMiddleware:
    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        self.get_response = get_response
        if iscoroutinefunction(get_response):
            markcoroutinefunction(self)

    def __call__(self, request: HttpRequest) -> Any:
        if iscoroutinefunction(self):
            return self._respond_async(request)
        with capture.buffer_changes(request) as changes:
            response = self.get_response(request)
            if request.method == "POST":
                capture.record_update(request.path_info)
        capture.save_changes(changes)
        return response

    async def _respond_async(self, request: HttpRequest) -> Any:
        with capture.buffer_changes(request) as changes:
            response = await self.get_response(request)
            if request.method == "POST":
                await sync_to_async(capture.record_update)(request.path_info)
        if changes:
            await sync_to_async(capture.save_changes)(changes)
        return response

"""The example forum's adapter, with faults that a test can switch on."""

import os
import signal
from pathlib import Path

from cqa_insights.forums.mapped import MappedForum
from example_site.settings import CQA_INSIGHTS

POISON, FATAL = "POISON", "FATAL"


class FaultyForum(MappedForum):
    def __init__(self):
        super().__init__(CQA_INSIGHTS["FORUM"])

    def thread_key(self, row):
        self._raise_if_enabled()
        return super().thread_key(row)

    def read(self, threads):
        self._raise_if_enabled()
        events = list(super().read(threads))
        titles = {getattr(event, "title", "") for event in events}
        if FATAL in titles:
            os.kill(os.getpid(), signal.SIGKILL)  # as running out of memory would
        if POISON in titles:
            raise ValueError("a poisonous post")
        return events

    def _raise_if_enabled(self):
        if (switch := os.environ.get("CQA_TEST_ADAPTER_SWITCH")) and Path(switch).exists():
            raise RuntimeError("the adapter is broken")

"""The contract tests that every adapter must pass. docs/forums.md shows how to run them."""

from cqa_insights.testing import ledger, moderators, readers
from cqa_insights.testing.driver import Driver

__all__ = ["Driver", "ForumContract"]


class ForumContract(ledger.LedgerContract, readers.ReaderContract, moderators.ModeratorContract):
    """Subclass this and set `driver`. Import its module, or the runner collects this class too."""

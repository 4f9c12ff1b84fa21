"""The review queue: flagging, claims, decisions, holds and the audit log.

Workers and `cqa_insights.privacy` call the functions here. The admin and the API use the modules.
"""

from cqa_insights.review.decisions import sync_decisions
from cqa_insights.review.maintenance import run_due_actions
from cqa_insights.review.privacy import erase_user, export_user
from cqa_insights.review.updates import update_queue

__all__ = ["erase_user", "export_user", "run_due_actions", "sync_decisions", "update_queue"]

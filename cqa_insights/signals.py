"""The review queue's signals, each sent after the change is committed.

The sender is `ReviewItem`. An error in a receiver is logged and has no other effect.
"""

from django.dispatch import Signal

# item. Sent in the worker when the model or a member flags a post; never for a spot check.
post_flagged = Signal()

# item, user, action, reason. For an irreversible action, sent when it is applied.
post_decided = Signal()

# item, user
decision_undone = Signal()

"""The review queue. A `fetch` request gets the rows that it changed instead of a redirect."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any
from uuid import uuid4

from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from cqa_insights.admin import rows
from cqa_insights.admin.commands import CLAIM_COMMANDS, run_command
from cqa_insights.admin.forms import QueueFilterForm
from cqa_insights.admin.selection import MAX_PAGE_ITEMS, Selection
from cqa_insights.admin.submission import QueueSubmission, format_tokens, parse_id, parse_tokens
from cqa_insights.admin.views.base import ModerationView, is_fetch_request
from cqa_insights.history.text import sanitize_text
from cqa_insights.models import ReviewItem, ReviewPolicy
from cqa_insights.review import decisions, queue
from cqa_insights.review.actions import QueueAction, get_action, get_actions
from cqa_insights.review.batches import BatchResult

State = ReviewItem.State

PAGE_SIZE = 20
MAX_URL_IDS = 200  # with MAX_URL_REVISIONS, it keeps a redirect's URL under 4 KB
MAX_URL_REVISIONS = 30
STATES = {
    "": State.OPEN.label,
    "skipped": _("Skipped"),
    **{state.value: state.label for state in (State.APPROVED, State.REMOVED, State.WITHDRAWN)},
}


class QueueView(ModerationView):
    template_name = "cqa_insights/admin/queue.html"
    transient_parameters = ("after", "done", "decision", "selected", "read")

    @cached_property
    def state(self) -> str:
        return state if (state := self.request.GET.get("state", "")) in STATES else ""

    @cached_property
    def selection(self) -> Selection:
        return Selection(self.request.session)

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        filters, after = QueueFilterForm(request.GET), parse_id(request.GET.get("after"))
        groups = self._get_groups(filters.cleaned_data, after) if filters.is_valid() else []
        item_counts = accumulate(map(len, groups[:PAGE_SIZE]))
        page = groups[: sum(count <= MAX_PAGE_ITEMS for count in item_counts)]
        self.selection.selected_rows = set(parse_tokens(request.GET.getlist("selected")))
        read_revisions = parse_tokens(request.GET.getlist("read"))
        page_rows = self._build_rows({group[0].pk: group for group in page}, read_revisions)
        result_rows = self._build_result_rows()
        skipped_ids = self.selection.skipped.get_ids()
        skipped_items = queue.get_items(request.user).filter(pk__in=skipped_ids)
        context = self.get_context_data(
            filters=filters,
            rows=page_rows,
            result_rows=result_rows,
            last_undo=self._get_last_undo([*result_rows, *page_rows]),
            has_pending_rows=any(row.pending_posts for row in page_rows[:1]),
            is_locked="done" in request.GET,
            skipped_count=0 if page_rows else queue.count_items(queue.filter_items(skipped_items)),
            states=[(name, label, self.get_page_url(state=name)) for name, label in STATES.items()],
            first_url=self.get_page_url() if after else "",
            next_url=self.get_page_url(after=page[-1][0].pk) if len(groups) > len(page) else "",
            is_paused=ReviewPolicy.get_current().paused,
        )
        return self.render_to_response(context)

    def post(self, request: HttpRequest) -> HttpResponse:
        submission = QueueSubmission(request.POST)
        self.selection.selected_rows = set(submission.selected_rows)
        self.selection.save_checkboxes(submission.member_ids, submission.included_ids)
        if not (submission.action or submission.undo_decisions):
            return HttpResponse(status=204)
        action = get_action(submission.action)
        needs_confirmation = action and not (action.reversible or submission.is_confirmed)
        if action and needs_confirmation and submission.get_target_revisions():
            return self._render_confirmation(submission, action)
        result = run_command(request, submission, self.selection)
        if not is_fetch_request(request):
            return HttpResponseRedirect(self._get_redirect_url(submission, result))
        can_undo = submission.action and submission.action not in CLAIM_COMMANDS
        self.template_name = "cqa_insights/admin/queue_update.html"
        context = self.get_context_data(
            rows=self._build_target_rows(submission),
            scope=submission.scope,
            last_undo=rows.format_undo_tokens(result.succeeded) if can_undo else "",
        )
        return self.render_to_response(context)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        actions = get_actions()
        return super().get_context_data(
            reasons_by_action={str(a.label): dict(a.reasons) for a in actions if a.reasons},
            buttons=rows.build_buttons(actions),
            decision_id=uuid4(),
            **kwargs,
        )

    def _get_groups(self, filters: dict[str, str], after: int | None) -> list[list[ReviewItem]]:
        """Return the items of each row, for one row more than fit on a page."""
        user = self.request.user
        items = queue.get_items(user)
        if self.state in State.values:
            items = queue.search_items(user, items, state=self.state, **filters)
            return [[item] for item in queue.get_resolved_items(items, after, PAGE_SIZE + 1)]
        is_skipped = Q(pk__in=self.selection.skipped.get_ids())
        items = items.filter(is_skipped if self.state == "skipped" else ~is_skipped)
        items = queue.search_items(user, items, **filters)
        clusters = queue.get_pending_clusters(items, after, PAGE_SIZE + 1)
        return [cluster[:MAX_PAGE_ITEMS] for cluster in clusters]

    def _build_rows(
        self, groups: Mapping[int, Sequence[ReviewItem]], read_revisions: Mapping[int, str]
    ) -> list[rows.QueueRow]:
        skipped_ids = set() if self.state else set(self.selection.skipped.get_ids())
        user = self.request.user
        return rows.build_rows(user, groups, self.selection, skipped_ids, read_revisions)

    def _build_target_rows(self, submission: QueueSubmission) -> list[rows.QueueRow]:
        """Build the rows that `submission` applies to, each with only the items that it had."""
        ids_by_row = {row: submission.rows[row] for row in submission.get_target_rows()}
        ids = [pk for item_ids in ids_by_row.values() for pk in item_ids]
        items = queue.get_items(self.request.user).in_bulk(ids)
        groups = {row: [items[pk] for pk in ids_by_row[row] if pk in items] for row in ids_by_row}
        return self._build_rows(groups, submission.revisions)

    def _build_result_rows(self) -> list[rows.QueueRow]:
        """Build the row that offers to undo the request that redirected here."""
        if not (ids := parse_tokens(self.request.GET.getlist("done"))):
            return []
        decision = sanitize_text(self.request.GET.get("decision", ""))
        is_result = Q(decision=decision) if decision else Q(pk__in=ids)
        items = queue.get_items(self.request.user).filter(is_result)[: decisions.MAX_BATCH_SIZE]
        return self._build_rows({0: list(items)}, {})

    def _get_last_undo(self, page_rows: list[rows.QueueRow]) -> str:
        """Return the `undo` tokens of the user's last decision, if it is in `page_rows`."""
        groups = [group for row in page_rows for group in row.resolved_groups]
        items = [post.item for group in groups for post in group.posts]
        decision = decisions.get_last_decision(self.request.user) if items else ""
        return rows.format_undo_tokens([i for i in items if decision and i.decision == decision])

    def _get_redirect_url(self, submission: QueueSubmission, result: BatchResult) -> str:
        """Return this page's URL, with the state that a browser without JavaScript would lose."""
        open_items = queue.filter_items(queue.get_items(self.request.user))
        rendered = submission.revisions
        current = open_items.filter(pk__in=rendered).values_list("pk", "revision")
        edited_ids = [pk for pk, revision in current if revision != rendered[pk]]
        return self.get_page_url(
            after=self.request.GET.get("after"),
            done=" ".join(str(item.pk) for item in result.succeeded[:MAX_URL_IDS]) or "none",
            decision=result.decision if submission.action else "",
            selected=" ".join(map(str, sorted(self.selection.selected_rows))),
            read=format_tokens({pk: rendered[pk] for pk in edited_ids[:MAX_URL_REVISIONS]}),
        )

    def _render_confirmation(
        self, submission: QueueSubmission, action: QueueAction
    ) -> HttpResponse:
        """Ask to confirm an irreversible action, in a form that repeats `submission`."""
        revisions = submission.get_target_revisions()
        target_rows = self._build_target_rows(submission)
        is_dialog = is_fetch_request(self.request)
        self.template_name = f"cqa_insights/admin/confirm{'_form' if is_dialog else ''}.html"
        context = self.get_context_data(
            action=action,
            is_dialog=is_dialog,
            posts=[post for row in target_rows for post in row.posts if post.item.pk in revisions],
            preselected_ids=submission.member_ids if self.selection.checked_by_default else (),
            hidden_fields=[
                (name, value)
                for name, values in self.request.POST.lists()
                for value in values
                if name not in ("item", "members", "csrfmiddlewaretoken")
            ],
            member_ids=format_tokens(dict.fromkeys(submission.member_ids & revisions.keys(), "")),
            cancel_url=self._get_redirect_url(submission, BatchResult()),
        )
        return self.render_to_response(context)

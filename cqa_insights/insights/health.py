"""Health checks for `cqa_status`, the dashboard and monitoring. Each problem includes its fix."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db import DatabaseError
from django.db.models import Min
from django.utils.translation import gettext as _

from cqa_insights.conf import get_config
from cqa_insights.models import ChangeRecord, Checkpoint, LedgerThread, TrainingRun, versions
from cqa_insights.models.base import now
from cqa_insights.utils.locks import atomic_with_lock_timeout

SCORING_TIMEOUT = timedelta(minutes=15)
TRAINING_TIMEOUT = timedelta(days=2)


@dataclass(frozen=True)
class Problem:
    code: str
    message: str
    fix: str
    serious: bool = True  # if False, it is a warning and `HealthReport.ok` ignores it


@dataclass(frozen=True)
class HealthReport:
    backlog: int = 0  # changed threads pending scoring
    oldest_unscored_at: datetime | None = None
    backfill: int = 0  # threads pending backfill, which has lower priority
    failing: int = 0
    last_sweep_at: datetime | None = None
    last_training_at: datetime | None = None
    last_training_outcome: str = ""
    live_version: int | None = None  # None for the starter
    problems: tuple[Problem, ...] = ()

    @property
    def ok(self) -> bool:
        return not any(problem.serious for problem in self.problems)


def check_health() -> HealthReport:
    try:
        with atomic_with_lock_timeout(Checkpoint):
            return _build_report()
    except DatabaseError as error:
        message = _("The app's tables cannot be read: %s") % error
        fix = _("Check that the database is up, and run manage.py migrate.")
        return HealthReport(problems=(Problem("database", message, fix),))


def _build_report() -> HealthReport:
    checkpoints = Checkpoint.objects.in_bulk()
    run = TrainingRun.objects.exclude(finished_at=None).order_by("started_at").last()
    failing = LedgerThread.objects.filter(retry_at__isnull=False).exclude(error="")
    changes = ChangeRecord.objects.exclude(thread__in=failing.values("key"))
    backfill_stages = (LedgerThread.Stage.UNREAD, LedgerThread.Stage.UNSCORED)
    live_version = versions.get_live_version()
    report = HealthReport(
        backlog=changes.values("thread").distinct().count(),
        oldest_unscored_at=changes.aggregate(at=Min("at"))["at"],
        backfill=LedgerThread.objects.filter(stage__in=backfill_stages).count(),
        failing=failing.count(),
        last_sweep_at=checkpoints[Checkpoint.SWEPT].at if Checkpoint.SWEPT in checkpoints else None,
        last_training_at=run.finished_at if run else None,
        last_training_outcome=run.outcome if run else "",
        live_version=live_version.pk if live_version else None,
    )
    encoder = live_version.card_data["encoder"] if live_version else None
    problems = (
        *_find_scoring_problems(report, checkpoints, failing.first()),
        *_find_model_problems(checkpoints, run, encoder),
    )
    return replace(report, problems=problems)


def _find_scoring_problems(
    report: HealthReport, checkpoints: dict[str, Checkpoint], failed_thread: LedgerThread | None
) -> Iterator[Problem]:
    cutoff = now() - SCORING_TIMEOUT
    if error := checkpoints.get(Checkpoint.SCORING_ERROR):
        fix = _("If the encoder is at fault, run manage.py cqa_fetch_encoder on the worker.")
        yield Problem("fault", _("Nothing can be scored: %s") % error.value, fix)
    elif report.oldest_unscored_at and report.oldest_unscored_at < cutoff:
        fix = _("Start a Celery worker or add one, or run manage.py cqa_run from cron.")
        yield Problem("backlog", _("Posts have waited over 15 minutes to be scored."), fix)
    if error := checkpoints.get(Checkpoint.SWEEP_ERROR):
        fix = _("Mend the cause in the worker's log. The next sweep tries again.")
        yield Problem("sweep_failed", _("The last sweep failed: %s") % error.value, fix)
    if not report.last_sweep_at or report.last_sweep_at < cutoff:
        fix = _("Start a Celery worker and Celery beat, or run manage.py cqa_run from cron.")
        yield Problem("sweep", _("No sweep has run in the last 15 minutes."), fix)
    if failed_thread:
        message = _("Threads that cannot be scored: %(count)d, such as %(key)s (%(error)s)") % {
            "count": report.failing,
            "key": failed_thread.key,
            "error": failed_thread.error,
        }
        fix = _("Mend the cause in the worker's log, then run manage.py cqa_backfill.")
        yield Problem("failing", message, fix)


def _find_model_problems(
    checkpoints: dict[str, Checkpoint], run: TrainingRun | None, live_encoder: str | None
) -> Iterator[Problem]:
    train_fix = _("Run manage.py cqa_train.")
    since = run.started_at if run else Checkpoint.objects.get_install_time()
    if run and run.outcome == TrainingRun.Outcome.FAILED:
        fix = _("Mend the cause, then run manage.py cqa_train.")
        yield Problem("training_failed", _("The last training failed: %s") % run.error, fix)
    elif since < now() - TRAINING_TIMEOUT:
        queue = get_config().training_queue
        fix = _("Start Celery beat, and a worker that takes the queue %s.") % queue
        yield Problem("training_late", _("No training has run for two days."), fix)
    if error := checkpoints.get(Checkpoint.BUNDLE_ERROR):
        message = _("The newest model cannot be loaded, so an earlier one serves: %s")
        yield Problem("bundle", message % error.value, train_fix, serious=False)
    if live_encoder not in (None, get_config().encoder_name):
        message = _("The live model still uses the encoder %s.") % live_encoder
        yield Problem("encoder_changed", message, train_fix, serious=False)
    if language := checkpoints.get(Checkpoint.LANGUAGE_WARNING):
        fix = _('Set CQA_INSIGHTS["ENCODER"] to %s.') % language.value
        message = _("Most posts are not in English, but the encoder reads only English.")
        yield Problem("language", message, fix, serious=False)

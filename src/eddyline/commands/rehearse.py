"""`rehearse`: false alarms and detection delays, measured on the user's own history."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

from eddyline.base.columns import find_column
from eddyline.base.errors import InputError, log
from eddyline.base.files import REPORT_FILE, PathLike, require_replaceable
from eddyline.base.options import (
    Columns,
    Labels,
    Learning,
    Reading,
    Watching,
    changed_options,
    group_options,
)
from eddyline.base.options.keywords import RehearseKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.base.units import SECOND
from eddyline.commands.references import names_rows
from eddyline.commands.results import Result
from eddyline.commands.training_data import TrainingData, starting_model
from eddyline.drift.calendar import Calendar
from eddyline.features.roles import SETTLE_ROWS, describe_roles, infer_roles
from eddyline.insights.rehearsal.findings import (
    QUIET_ENOUGH,
    Attempt,
    Candidate,
    Detection,
    Findings,
    by_change,
)
from eddyline.insights.rehearsal.history import HeldHistory, read_past
from eddyline.insights.rehearsal.plan import roughly
from eddyline.insights.rehearsal.rehearsal import Rehearsal
from eddyline.loop.validator import with_sample_first

REPORT = "rehearsal.html"
MOST_REPEATS = 100


@dataclass(frozen=True)
class RehearseResult(Result):
    source: str
    findings: Findings
    #: The rows that were used, and what they were.
    rows: int
    used: str
    #: What the policies are compared by: "log loss" or "RMSE".
    loss: str | None
    report: Path | None

    @property
    def recommended(self) -> dict[str, str]:
        """Keyword arguments for `run`; `monitor` takes all but the policy."""
        watching = self.findings.advised.watching
        policy = self.findings.advised_policy
        options = {"window": str(watching.window), "sensitivity": str(watching.sensitivity)}
        return options | ({"policy": policy} if policy else {})

    def html(self) -> str:
        """The report, as one page that needs no network."""
        from eddyline.report.rehearsal import render_rehearsal

        return render_rehearsal(self.to_dict())

    def _facts(self) -> dict[str, Any]:
        findings = self.findings
        return {
            "source": self.source,
            "rows": self.rows,
            "used": self.used,
            "verdict": self._verdict(),
            "recommended": self.recommended,
            "day": "day" if str(findings.day) == "1d" else "block",
            "horizon": str(findings.horizon),
            "delay_unit": "seconds" if findings.day.timed else "rows",
            "quiet_enough": QUIET_ENOUGH,
            "candidates": [self._candidate(candidate) for candidate in findings.candidates],
            "rule_changes": self._changes(findings.rule_attempts),
            "loss": self.loss,
            "policies": [policy._asdict() for policy in findings.policies],
            "report": self.report and str(self.report),
        }

    def _candidate(self, candidate: Candidate) -> dict[str, Any]:
        return {
            "window": candidate.watching.window,
            "sensitivity": candidate.watching.sensitivity,
            "recommended": candidate is self.findings.advised,
            "no_change": candidate.no_change._asdict(),
            "shuffled": candidate.shuffled._asdict(),
            **self._detection(candidate.detection),
            "changes": self._changes(candidate.attempts),
        }

    def _changes(self, attempts: list[Attempt]) -> list[dict[str, Any]]:
        return [
            {"kind": kind, "column": column, "size": size, **self._detection(detection)}
            for (kind, column, size), detection in by_change(attempts).items()
        ]

    def _detection(self, detection: Detection) -> dict[str, Any]:
        delay = detection.median_delay
        timed = self.findings.day.timed
        return {
            "attempts": detection.attempts,
            "found": detection.found,
            "detection_rate": detection.rate,
            "median_delay": delay and delay / (SECOND if timed else 1),
            "delay": None if delay is None else roughly(delay, timed),
        }

    def _verdict(self) -> str:
        advised = self.findings.advised
        day = self.findings.day
        options = " ".join(f"--{name} {value}" for name, value in self.recommended.items())
        share = advised.shuffled.day_share
        detection = advised.detection
        days = "days" if str(day) == "1d" else f"blocks of {day}"
        verdict = f"Use {options}: false alarms on {share:.0%} of {days}"
        if share > QUIET_ENOUGH:
            verdict = f"No options are quiet on this history. The quietest are{verdict[3:]}"
        if not detection.attempts:
            return f"{verdict}. No change was injected, since no column suits one."
        if detection.median_delay is None:
            return f"{verdict}, but no injected change was found."
        delay = roughly(detection.median_delay, day.timed)
        return f"{verdict}, and {detection.rate:.0%} of changes found, typically after {delay}."


@with_options_shown
def rehearse(
    source: Any,
    *,
    out: PathLike | None = None,
    repeats: int = 3,
    **options: Unpack[RehearseKeywords],
) -> RehearseResult:
    """Measure false alarms and delays for several windows and sensitivities, and recommend some.

    With a label, the drills' faults are injected too, and the three policies are compared.

    Parameters
    ----------
    source
        The history: files, a table or a frame.
    out
        A folder for the report.
    repeats
        At how many different times each change is injected.

    Examples
    --------
    >>> import numpy as np, pyarrow as pa
    >>> prices = np.random.default_rng(0).normal(50, 5, 6000)
    >>> rehearsal = rehearse(pa.table({"price": prices}), window=100, repeats=1)
    >>> sorted(rehearsal.recommended)
    ['sensitivity', 'window']
    """
    *groups, watching = group_options(options, Reading, Columns, Labels, Learning, Watching)
    _check(watching, repeats, out)
    model = starting_model(None, changed_options(*groups))
    data = TrainingData(source, model, options.get("labels"), label_needed=False)
    time = data.source.time
    names = data.source.columns
    name = data.source.name
    segment = (find_column(watching.segment, names, name),) if watching.segment else ()
    tables = with_sample_first(data.batches("Reading", also=segment))
    sample = (first := next(tables)).slice(0, SETTLE_ROWS)
    if time and watching.window is None:  # chosen as `run` would, before any rows are thinned
        times = sample[time].cast("int64").to_numpy()
        zone = model.reading.timezone
        window = Calendar.infer(times, watching, timed=True, timezone=zone).window
        watching = replace(watching, window=f"{window // SECOND}s")
    past = read_past(chain([first], tables), time, model.reading.timezone)

    labelled = model.labels.label is not None
    if labelled:
        model = model.copy()
        model.reading = replace(model.reading, timezone="UTC")  # the past is on the wall clock
        roles = model.settle(sample).encoder.roles
    else:
        roles = infer_roles(sample, model.columns, [time] if time else [])
        log.info(f"Columns. {describe_roles(roles)}")
    rehearsal = Rehearsal(
        past.stream,
        roles,
        model if labelled else None,
        watching,
        timed=bool(time),
        repeats=repeats,
        seed=model.learning.seed,
    )
    loss = ("RMSE" if model.learner.task == "regress" else "log loss") if labelled else None
    report = None if out is None else Path(out) / REPORT
    rows = len(rehearsal.history.times)
    result = RehearseResult(name, rehearsal.run(), rows, _used(past, rehearsal), loss, report)
    if report:
        from eddyline.report.rehearsal import write_rehearsal

        write_rehearsal(result.to_dict(), report)
    return result


def _check(watching: Watching, repeats: int, out: PathLike | None) -> None:
    if not 1 <= repeats <= MOST_REPEATS:
        raise InputError(f"--repeats must be from 1 to {MOST_REPEATS}, not {repeats}.")
    reference = watching.reference or ""
    if ".." in reference or reference.endswith(".eddy") or names_rows(watching.reference):
        raise InputError("A rehearsal moves days about, so give --reference as a length, like 28d.")
    if watching.sensitivity != "normal":
        raise InputError("A rehearsal tries every sensitivity. Leave --sensitivity out.")
    if out is not None and Path(out).is_file():
        raise InputError(f"{out} is a file. Give --out a folder.")
    require_replaceable(None if out is None else Path(out) / REPORT, REPORT_FILE)


def _used(past: HeldHistory, rehearsal: Rehearsal) -> str:
    plan = rehearsal.plan
    times = past.stream.times
    read = f"{'the first' if past.cut else 'all'} {len(times):,} rows"
    if past.stride > 1:
        read = f"{len(times):,} rows (about one in {past.stride}, so windows are smaller than real)"
    known, length = (roughly(n, plan.timed) for n in (int(times[-1] - times[0]) + 1, plan.length))
    spanning = f", which span {known}" if plan.timed else ""
    used = f"Made controls of {length} from {read}{spanning}."
    if rehearsal.model and not rehearsal.rule_changes:
        used += " No column suits a change in the label's rule."
    elif rehearsal.model and not rehearsal.rule_starts:
        used += " That is too short to time a change in the label's rule."
    if rehearsal.model and length != known:
        used += f" Policies are compared on the first {length}."
    return used

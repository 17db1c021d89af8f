"""Decides whether an attempt is done: it exited well, wrote what it should, and ran on the right device.

Whether or not it is, all that it wrote is read for a wrong answer.
"""

import filecmp
import os
import re
import signal
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from analysis.model.measurements import Finding, Reading, Status
from launcher.quantities import show_time
from launcher.sweep import private
from launcher.sweep.folder import (
    LOG,
    SIGNALLED,
    STDOUT,
    SweepFolder,
    tail,
)
from launcher.sweep.plan import Point, Start
from launcher.sweep.records import LOG_ENDS, Attempt, Cause
from launcher.worker.log_end import last_words
from launcher.worker.process import ProcessResult
from launcher.worker.result_files import RESULT, find_results, matches, read_results
from launcher.worker.segments import earlier_folders
from launcher.worker.truncation import arrays, cut_file

MAX_REASON = 500  # characters in a record

_GPU_MEMORY = re.compile(
    r"(CUDA|HIP|XPU) (error: )?out of memory|torch\.(cuda\.)?OutOfMemoryError"
    r"|(cuda|hip)Error(MemoryAllocation|OutOfMemory)|OUT_OF_DEVICE_MEMORY"
)
_MEMORY = re.compile(r"Exceeded job memory limit|exceeded memory limit|oom[-_]kill|task \d+: Out Of Memory")
_RANK_END = re.compile(r"^srun: error: \S+: tasks? (\S+): (?:Exited with exit code (\d+)|(.+))", re.M)
_MPI_ABORT = re.compile(r"^MPI_ABORT was invoked on rank (\d+)", re.M)
_SPELLINGS = {
    "cpu": ("cpu",),
    "cuda": ("cuda", "gpu"),
    "rocm": ("rocm", "hip", "cuda", "gpu"),
    "xpu": ("xpu", "gpu"),
}


@dataclass(frozen=True, slots=True)
class _Evidence:
    """The results that an attempt left in its folder, and what was read from them."""

    folder: Path
    files: list[Path]  # those that should hold the results
    lacking: list[str]  # the patterns of job.read that match no file
    gaps: dict[Path, str]  # the logs that lack some of the output, and why
    reading: Reading
    from_stdout: bool  # there is no job.read and no result.json, so the program may measure nothing

    @property
    def is_wrong_or_skipped(self) -> bool:
        return any(finding.status in (Status.WRONG, Status.SKIPPED) for finding in self.reading.findings)

    @property
    def has_results(self) -> bool:
        return bool(self.reading.series or self.reading.outputs) or self.is_wrong_or_skipped


def judge(
    point: Point, folder: Path, outcome: ProcessResult, attempt: Attempt, collect: Callable[[], None]
) -> Attempt:
    """Return the attempt with the cause of its failure, or else with the files that hold its results.

    The first check that fails gives the cause, so their order matters. `collect` moves into `folder` what
    has shown up in the working directory since the attempt ended.
    """
    evidence = _gather(point, folder, outcome, collect)
    reading = evidence.reading
    wrong = _wrong_answers(point, folder, evidence.files, reading)
    may_be_late = evidence.lacking and point.resources.nodes > 1
    attempt = replace(
        attempt,
        wrong=wrong or (None if may_be_late else ()),
        exit_status=outcome.status,
        wall_time=outcome.seconds,
        peak_memory=outcome.peak_memory,
        peak_memory_exact=outcome.peak_memory_exact,
    )
    if outcome.timed_out:
        return replace(
            attempt, cause=Cause.TIMEOUT, detail=f"stopped at its limit of {show_time(attempt.time_limit)}"
        )
    if outcome.start_error:
        return replace(attempt, cause=Cause.ERROR, detail=outcome.start_error)

    attempt = replace(attempt, device=reading.device)
    if (detail := _wrong_device(point, reading)) is not None:
        return replace(attempt, cause=Cause.DEVICE, detail=detail)
    if outcome.status not in point.program.ok_exit or (outcome.status and not evidence.has_results):
        return _failed(attempt, outcome, private.masked(tail(folder / LOG, 200), point))
    if (detail := _aborted(point, folder) or _lost_output(point, evidence)) is not None:
        return replace(attempt, cause=Cause.ERROR, detail=detail)
    return _with_results(point, attempt, evidence)


def _with_results(point: Point, attempt: Attempt, evidence: _Evidence) -> Attempt:
    """Judge an attempt that ended well by its results, and by those of any segments before it."""
    folder, reading = evidence.folder, evidence.reading
    segments = (path for path in earlier_folders(folder, attempt) if (path / LOG).exists())
    earlier = {path: find_results(point, path)[0] for path in segments}
    # A last segment may have had nothing left to measure.
    was_measured = not reading.series and any(read_results(files, point).series for files in earlier.values())
    is_spent = was_measured and evidence.from_stdout and not evidence.has_results
    if not is_spent and (detail := _unusable_results(point, evidence)) is not None:
        return replace(attempt, cause=Cause.NO_RESULT, detail=detail)
    if not was_measured and (detail := _no_metric(point, evidence)) is not None:
        return replace(attempt, cause=Cause.NO_RESULT, detail=detail)
    skipped = not reading.series and bool(_whole_trial_reasons(reading, Status.SKIPPED))
    if point.program.expect and not (skipped or attempt.wrong or (folder / SIGNALLED).exists()):
        attempt = replace(attempt, wrong=_without_pass_lines(point, {folder: evidence.files, **earlier}))
    files = {str(file.relative_to(folder)): _flush(file) for file in evidence.files if evidence.has_results}
    return replace(attempt, files=files, skipped=skipped)


def _without_pass_lines(point: Point, results: dict[Path, list[Path]]) -> tuple[Finding, ...]:
    """A wrong answer if `job.expect` is not met in these attempts' folders and result files."""
    from analysis.readers.pass_lines import lacking

    output = [file for folder, files in results.items() for file in _output(folder, files)]
    return _for_the_record(point, lacking(output, point.program.expect))


def judge_again(point: Point, folder: Path, attempt: Attempt) -> Attempt:
    """Judge an ended attempt by how its point is read now. One that failed by itself keeps its cause."""
    point = replace(point, resources=replace(point.resources, nodes=1))  # no file is awaited any more
    status = attempt.exit_status or 0
    unread = attempt.cause is Cause.NO_RESULT or (
        attempt.cause is Cause.ERROR and status and status in point.program.ok_exit
    )
    if not (attempt.done or unread):
        files = find_results(point, folder)[0]
        return replace(attempt, wrong=_wrong_answers(point, folder, files, read_results(files, point)))
    outcome = ProcessResult(status, attempt.wall_time or 0.0, attempt.peak_memory, attempt.peak_memory_exact)
    return judge(point, folder, outcome, replace(attempt, cause=None, detail="", files={}), lambda: None)


def wrong_answers_left(sweep: SweepFolder, point: Point, attempt: Attempt) -> tuple[Finding, ...]:
    """Read the wrong answers of an attempt that no worker has judged, as when its allocation was killed."""
    folder = sweep.attempt(attempt.task, attempt.number)
    try:
        files = [*find_results(point, folder)[0], *_uncollected(sweep, point, folder.name)]
    except OSError:  # it was killed before it had a log
        return ()
    return _wrong_answers(point, folder, files, read_results(files, point))


def verified(asked: str, reported: str | None) -> bool | None:
    """Return whether the reported device is the one asked for, or None if it is missing or unknown."""
    kind = re.split(r"[^a-z]", (reported or "").strip().lower())[0]
    if kind in _SPELLINGS[asked]:
        return True
    return False if kind in ("cpu", "cuda", "rocm", "hip", "xpu", "gpu", "mps", "tpu") else None


def _gather(point: Point, folder: Path, outcome: ProcessResult, collect: Callable[[], None]) -> _Evidence:
    """Find the attempt's results, and read them. A log with a gap is not read."""
    accepted = outcome.status in point.program.ok_exit and not (folder / SIGNALLED).exists()
    files, lacking = (
        ([], []) if point.is_build else find_results(point, folder, collect if accepted else None)
    )
    gaps = {folder / name: error for name, error in outcome.log_errors.items()}
    reading = read_results([file for file in files if file not in gaps], point)
    from_stdout = not point.program.read and all(file.name != RESULT for file in files)
    return _Evidence(folder, files, lacking, gaps, reading, from_stdout)


def _wrong_answers(point: Point, folder: Path, files: list[Path], reading: Reading) -> tuple[Finding, ...]:
    """Return one finding for each benchmark that is wrong in the `reading` of `files`, or in either log.

    Standard output is also read alone, since standard error can break its lines.
    """
    logs = [folder / name for name in (STDOUT, LOG) if not point.is_build and folder / name not in files]
    others = (read_results([log], point) for log in logs if log.is_file() and log.stat().st_size)
    findings = [finding for each in (reading, *others) for finding in each.findings]
    if point.program.forbid:
        from analysis.readers.pass_lines import forbidden

        findings += forbidden(_output(folder, files), point.program.forbid)
    return _for_the_record(point, findings)


def _output(folder: Path, files: list[Path]) -> list[Path]:
    """All of an attempt's output: its logs, and the files that its results are read from."""
    return [file for file in dict.fromkeys([folder / STDOUT, folder / LOG, *files]) if file.is_file()]


def _for_the_record(point: Point, findings: Iterable[Finding]) -> tuple[Finding, ...]:
    reasons: dict[str, str] = {}
    for finding in findings:
        if finding.status is Status.WRONG:
            reasons.setdefault(finding.benchmark, finding.reason)
    return tuple(
        Finding(private.masked(name, point), Status.WRONG, private.masked(reason, point)[:MAX_REASON])
        for name, reason in reasons.items()
    )


def _uncollected(sweep: SweepFolder, point: Point, name: str) -> list[Path]:
    """Return the results that a killed worker left in its working directory, but not the project's files."""
    files = []
    start = point.source.start if point.source else ""
    for root in (sweep.working_copies / name).glob("code*"):
        for file in (f for glob in point.program.read or [RESULT] for f in matches(root / start, glob)):
            frozen = sweep.path / file.relative_to(root.parent)
            if not (frozen.is_file() and filecmp.cmp(file, frozen, shallow=False)):
                files.append(file)
    return files


def _wrong_device(point: Point, reading: Reading) -> str | None:
    """Say so if the program reported another device than the one that was asked for."""
    if not point.device or verified(point.device, reading.device) is not False:
        return None
    reasons = _whole_trial_reasons(reading, Status.MISSING)
    return ": ".join([f"asked for {point.device}, but found {reading.device}", *reasons[:1]])


def _aborted(point: Point, folder: Path) -> str | None:
    """Say so if a rank called MPI_Abort with the code 0, after which mpirun exits 0, though srun does not."""
    abort = _MPI_ABORT.search(tail(folder / LOG, 200)) if point.starts is Start.AS_RANKS else None
    return f"rank {abort[1]} called MPI_Abort" if abort else None


def _lost_output(point: Point, evidence: _Evidence) -> str | None:
    """Say so if the results were to be read from a log that has a gap."""
    gaps, files = evidence.gaps, evidence.files
    if not gaps or point.is_build:
        return None
    if gaps.keys().isdisjoint(files) and (files or not evidence.from_stdout):
        return None
    return (
        f"{next(iter(gaps.values()))}, so no result is read from it; print less, or write results to a file"
    )


def _unusable_results(point: Point, evidence: _Evidence) -> str | None:
    """Say what is wrong, if the results are past a limit, cut short, missing or empty."""
    folder, reading = evidence.folder, evidence.reading
    promised = not evidence.from_stdout or bool(point.program.extract)
    if reading.refusals and promised:
        return reading.refusals[0]
    written = [file for file in evidence.files if file not in (folder / LOG, folder / STDOUT)]
    if cut := cut_file(written, reading, folder):
        return f"{cut.name} is cut short, as by a full disk or a limit on file size"
    if evidence.lacking and not evidence.is_wrong_or_skipped:
        return f"it wrote no {evidence.lacking[0]}, in ${{trial.dir}} or in its working directory"
    if not evidence.has_results and (promised or reading.findings):
        warnings = sorted(reading.warnings, key=lambda text: not text.startswith("job.extract"))
        said = [*(finding.reason for finding in reading.findings), *warnings]
        return said[0] if said else "it gave no measurements"
    if absent := [array.name for array in arrays(reading.outputs, folder) if not array.exists()]:
        return f"it names the output {absent[0]}, but did not write it"
    return None


def _no_metric(point: Point, evidence: _Evidence) -> str | None:
    """Say so if job.extract names a metric and only outputs were found, lest wall time gate in its place."""
    if evidence.reading.series or evidence.is_wrong_or_skipped:
        return None
    wanted = tuple(f"job.extract.{e.name} " for e in point.program.extract if e.better and not e.output)
    return next((text for text in evidence.reading.warnings if text.startswith(wanted)), None)


def _whole_trial_reasons(reading: Reading, status: Status) -> list[str]:
    """Return the reasons of the findings with this status that concern no single benchmark."""
    return [found.reason for found in reading.findings if found.status is status and not found.benchmark]


def _flush(path: Path) -> int:
    """Sync a result and return its size: the record must not reach the disk before what it vouches for."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        return os.fstat(file.fileno()).st_size


def _failed(attempt: Attempt, outcome: ProcessResult, log_tail: str) -> Attempt:
    """Return the attempt with the cause of its bad exit: memory, a signal or an error."""
    if _GPU_MEMORY.search(log_tail):
        detail = "the GPU ran out of memory; lower the batch size or ask for a larger GPU"
        return replace(attempt, cause=Cause.MEMORY, detail=detail, gpu_out_of_memory=True)
    if outcome.memory_killed or _MEMORY.search(log_tail):
        return replace(attempt, cause=Cause.MEMORY, detail="it was killed for using too much memory")
    cause, detail = _ending(outcome.status, log_tail)
    if gap := outcome.log_errors.get(LOG):  # on a full disk, the log cannot tell the cause
        detail = f"{detail}, and {gap}"
    words = last_words(log_tail)
    return replace(attempt, cause=cause, detail=f"{detail}{LOG_ENDS}{words}" if words else detail)


def _ending(status: int, log_tail: str) -> tuple[Cause, str]:
    """Whether a signal or an error ended the program, and which."""
    who = ""
    ranks = list(_RANK_END.finditer(log_tail))  # srun's own status is that of the ranks that it then killed
    if len(ranks) > 1 and all(rank[3] == "Killed" for rank in ranks):
        return Cause.SIGNAL, "all ranks were killed, as after one aborts"
    if rank := min(ranks, key=lambda rank: rank[3] in ("Killed", "Terminated"), default=None):
        who = f"rank {rank[1]} "
        if rank[3]:
            return Cause.SIGNAL, f"{who}ended: {rank[3]}"
        status = int(rank[2])
    # A shell and mpirun report their child's signal as 128 plus its number.
    number = -status if status < 0 else status - 128
    if number in set(signal.Signals):
        return Cause.SIGNAL, f"{who}ended by {signal.Signals(number).name}"
    return Cause.ERROR, f"{who}exited with status {status}"

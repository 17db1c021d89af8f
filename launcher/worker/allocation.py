"""Runs an allocation's trials, and records each attempt."""

import contextlib
import itertools
import logging
import os
import shutil
import socket
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from analysis.model.usage import ResourceUse
from launcher.messages import say
from launcher.snapshot.copies import Manifest, changed_links, copy_for_build, load_manifest
from launcher.snapshot.linked_data import link_targets
from launcher.snapshot.project_files import is_under
from launcher.sweep import locks, private
from launcher.sweep.attempts import Damaged, read_attempt
from launcher.sweep.folder import (
    RECORD,
    WRITTEN,
    BuildCache,
    SweepFolder,
    needs_building,
    save,
    save_on_full_disk,
)
from launcher.sweep.plan import DEFAULT_TRIAL_SECONDS, FORMAT, Point, Source, Start
from launcher.sweep.records import Attempt, Exit, Task
from launcher.sweep.work import Share
from launcher.worker import meter, provenance, segments
from launcher.worker.grant import Grant, grant
from launcher.worker.invocation import Invocation, Places, invoke, surroundings, write_inputs
from launcher.worker.judge import judge
from launcher.worker.more import Progress, ask_for_more
from launcher.worker.process import Launch, ProcessResult, Runner, Stopped, not_started
from launcher.worker.result_files import RESULT
from launcher.worker.scratch import scratch_folder
from launcher.worker.software import LinkedLibraries, python_versions
from launcher.worker.stack_setup import SetupFailure, after_setup
from launcher.worker.stopped_steps import if_stopped
from launcher.worker.workdir import WorkingCopy

log = logging.getLogger(__name__)

MAX_NAMED = 50  # files of one kind in a record
FREE_CHECK_SECONDS = 0.05  # a slower check of the linked files gets a twentieth of the allocation's time


class Worker:
    """The process that runs one allocation's trials and builds, one after another."""

    def __init__(self, folder: SweepFolder, share: Share) -> None:
        self._folder = folder
        self._work = work = share.work
        self._trials, self._left = share.trials, share.count
        slurm = {} if work.local else os.environ
        self._index = share.index
        self._restart = int(slurm.get("SLURM_RESTART_COUNT", 0))
        self._node = slurm.get("SLURMD_NODENAME") or socket.gethostname()
        array = slurm.get("SLURM_ARRAY_JOB_ID")
        self._job = f"{array}_{self._index}" if array else slurm.get("SLURM_JOB_ID", "")
        self._nodes = (self._node,) if work.local else provenance.job_nodes(self._node)
        self._runner = Runner()
        self._libraries = LinkedLibraries()
        self._copies: dict[tuple[Source, tuple[str, ...]], WorkingCopy] = {}
        self._manifests: dict[Source, Manifest] = {}
        self._targets: dict[Source, list[str]] = {}
        self._next_check = 0.0

    def run(self) -> Exit:
        """Run every trial that still needs it, and return the allocation's exit status."""
        failed = False
        try:
            for task, point in self._all_trials():
                if self._written_off():
                    log.debug("%s and the rest are passed over: this allocation was written off", task.name)
                    break
                self._runner.check()
                self._left -= 1
                failed |= not (self._build(point, task) if point.is_build else self._trial(point, task))
        except Stopped:
            log.debug("stopping at %s: this allocation is being ended", task.name)
            return Exit.STOPPED
        finally:
            for copy in self._copies.values():
                copy.remove()
            with contextlib.suppress(OSError):
                os.utime(self._folder.trials)  # an idle launcher looks at nothing else
        return Exit.TRIAL_FAILED if failed else Exit.DONE

    def _all_trials(self) -> Iterator[tuple[Task, Point]]:
        """The trials that were submitted, and then those of any rounds that are added to this allocation."""
        if not self._work.asks_for_more:
            yield from self._trials
            return
        submission, began = self._work.submission, time.monotonic()
        points, count = {}, self._left
        for task, point in self._trials:
            points[point.id] = point
            yield task, point
        while True:
            self._runner.check()
            progress = Progress(
                submission.number, self._index, submission.epoch, count, time.monotonic() - began
            )
            tasks = ask_for_more(self._folder, progress)
            self._runner.check()
            if not tasks:
                return
            self._left, count = len(tasks), count + len(tasks)
            yield from ((task, points[task.point]) for task in tasks)

    def _written_off(self) -> bool:
        """Return whether our trials were given to another job, as after a requeue or a node's loss."""
        number = self._work.submission.number
        return (
            self._folder.written_off(number, self._index).exists() or not self._folder.work(number).exists()
        )

    def _trial(self, point: Point, task: Task) -> bool:
        """Run a trial, unless it is done or has failed here before. Return False if it fails now."""
        for number in itertools.count(1):
            path = self._folder.attempt(task, number)
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
            with contextlib.suppress(Damaged):
                earlier = read_attempt(str(path))
                if earlier and earlier.ended:
                    ours = earlier.submission == self._work.submission.number
                    counts = earlier.submission > point.replaced.get(task.iteration, 0)
                    if ours or (earlier.done and counts and not point.is_build):
                        why = "is done" if earlier.done else "failed in this allocation"
                        log.debug("%s is passed over: attempt %d %s", task.name, number, why)
                        return True  # failing again would have a site's RequeueExit start us for ever
        return self._attempt(point, task, number, path)

    def _build(self, point: Point, task: Task) -> bool:
        assert point.cache
        cache = BuildCache(point.cache)
        cache.path.mkdir(parents=True, exist_ok=True)
        with locks.exclusive(cache.lock):  # another sweep may be making the same build
            if not needs_building(point):
                log.debug("%s is passed over: the build is in the cache", task.name)
                return True
            for stale in (cache.source, cache.output):
                shutil.rmtree(stale, ignore_errors=True)
            cache.output.mkdir()
            if point.source:
                copy_for_build(self._folder, point.source, cache.source)
            return self._trial(point, task)

    def _attempt(self, point: Point, task: Task, number: int, path: Path) -> bool:
        own = grant(self._work, point)
        attempt = Attempt(
            format=FORMAT,
            point=task.point,
            iteration=task.iteration,
            number=number,
            submission=self._work.submission.number,
            index=self._index,
            job=self._job,
            node=self._node,
            started=time.time(),
            time_limit=point.resources.time or DEFAULT_TRIAL_SECONDS,
            restart=self._restart,
            gpu=own.gpu,
            affinity=provenance.cpu_list(own.cores),
            nodes=self._nodes,
            asked=own.asked,
            granted=own.granted,
            build=point.build,
            provenance={"code": point.source.digest} if point.source else {},  # in case it is cut off
        )
        state = segments.state_folder(self._folder, point, task, own.asked)
        saved = segments.listing(state)
        attempt = replace(attempt, state=state.name if state else None, resumed=bool(saved))
        save(path / RECORD, attempt, durable=False)
        say(f"launcher: {path.name} starts: {point.label}")
        with (
            self._code(point, path) as (root, collect),
            scratch_folder(point.program, len(self._nodes)) as scratch,
        ):
            late = scratch | ({segments.VARIABLE: str(state)} if state else {})
            places = Places(self._folder, path, root, late, self._linked(point))
            try:
                outcome, facts = self._run(point, attempt, places, own)
            finally:
                collect()
                versions = python_versions(self._folder.python_report(path.name))
            if self._starts_by_daemon(point):
                outcome = replace(outcome, peak_memory=None)  # this is only that of srun or mpiexec
            cpus = int(own.granted.get("cpus", point.resources.cpus_per_rank)) * point.resources.ranks
            usage = meter.with_share(outcome.use, cpus, outcome.seconds)
            attempt = replace(attempt, usage=usage, provenance={**attempt.provenance, **facts, **versions})
            attempt = judge(point, path, outcome, attempt, collect)
        if not self._work.local:
            attempt = if_stopped(point, attempt, path)
        if point.program.checkpoint:
            attempt = segments.as_segment(attempt, path, has_saved=bool(segments.listing(state) - saved))
        if point.source and not point.is_build:
            attempt = self._with_inputs(attempt, point, point.source)
        attempt = replace(attempt, ended=time.time(), detail=private.masked(attempt.detail, point))
        if self._folder.attempt(task, number + 1).exists() and self._written_off():
            raise Stopped
        if attempt.done and point.is_build and point.cache:
            BuildCache(point.cache).done.touch()
        save_on_full_disk(path / RECORD, attempt)
        log.debug("%s %s", path.name, f"failed with cause {attempt.cause}" if attempt.cause else "is done")
        if attempt.cause:
            say(f"launcher: {path.name} failed ({attempt.cause}): {attempt.detail}")
        return attempt.done

    def _run(
        self, point: Point, attempt: Attempt, places: Places, own: Grant
    ) -> tuple[ProcessResult, dict[str, str]]:
        """Set the attempt up and run it. Also returns the facts of what it ran with."""
        path, program, limit = places.attempt, point.program, attempt.time_limit

        def note_stop() -> None:
            with contextlib.suppress(OSError):
                save(path / RECORD, replace(attempt, stopped=time.time()), durable=False)

        around = surroundings(self._work, point, attempt.task, places, own)
        try:
            if program.setup:
                left = after_setup(self._runner, program.setup, around, path, limit)
                if isinstance(left, SetupFailure):
                    return not_started(path, left.reason, left.output), {}
                around = left
            try:
                invocation = invoke(self._work, point, attempt.task, places, around)
                write_inputs(point, invocation)
                if invocation.rank_reports:
                    invocation.rank_reports.mkdir(exist_ok=True)
            except OSError as error:
                return not_started(path, f"cannot use {error.filename}: {error.strerror}"), {}
            facts = provenance.collect(point, invocation) | self._libraries.of(invocation)
            launch = Launch(
                invocation.command,
                replace(around, env=invocation.env),
                is_wrapped=invocation.command != invocation.words,
                grace=program.checkpoint.grace if program.checkpoint else 0,
            )
            outcome = self._runner.run(launch, path, limit, note_stop)
            return replace(outcome, use=self._use(point, invocation, outcome)), facts
        except Stopped:
            note_stop()
            raise

    def _starts_by_daemon(self, point: Point) -> bool:
        """Whether Slurm or PALS starts the point's processes, so that they do not descend from us."""
        has_daemon = not self._work.local or "PBS_JOBID" in os.environ
        return has_daemon and (point.starts is not Start.DIRECTLY or point.program.driver)

    def _use(self, point: Point, invocation: Invocation, outcome: ProcessResult) -> ResourceUse:
        """What the attempt used. Nothing is known if some of its work may have been out of sight."""
        use = outcome.use
        if invocation.rank_reports:
            use = meter.of_ranks(invocation.rank_reports, point.resources.ranks)
        elif self._starts_by_daemon(point):
            return ResourceUse()
        return ResourceUse() if meter.starts_elsewhere(invocation.words) else use

    def _linked(self, point: Point) -> list[str]:
        """What a container must have bound for the links in the point's code to work."""
        if not (point.program.container and point.source):
            return []
        if point.source not in self._targets:
            self._targets[point.source] = link_targets(self._folder.path / point.source.folder)
        return self._targets[point.source]

    @contextlib.contextmanager
    def _code(self, point: Point, path: Path) -> Iterator[tuple[Path, Callable[[], None]]]:
        """The root of the attempt's own code, and a function that keeps what has been written there."""
        self._folder.working_copies.mkdir(exist_ok=True)
        if point.is_build or not point.source:
            yield _build_root(point) or path, lambda: None
            return
        copy = self._copy(point.source, point.program.share)
        yield copy.prepare(path.name), lambda: copy.collect(path / WRITTEN, point.program.read or [RESULT])
        if len(self._nodes) > 1:
            copy.remove()  # other nodes may remember its files for a minute, or show theirs late

    def _copy(self, source: Source, share: tuple[str, ...]) -> WorkingCopy:
        if (source, share) not in self._copies:
            self._copies[source, share] = WorkingCopy(self._folder, source, share)
        return self._copies[source, share]

    def _with_inputs(self, attempt: Attempt, point: Point, source: Source) -> Attempt:
        """Adds what became of the project's own files. Many linked ones are not checked after every trial."""
        if source not in self._manifests:
            self._manifests[source] = load_manifest(self._folder, source)
        manifest, began = self._manifests[source], time.monotonic()
        copy = self._copy(source, point.program.share)
        ours = {os.path.normpath(os.path.join(source.start, name)) for name in point.program.inputs}
        rewritten = (path for path in copy.rewritten if path not in ours)
        leftovers = [p for p in rewritten if is_under(p, manifest.untracked) or p in copy.rewritten_results]
        changed = []
        if not self._left or began >= self._next_check:
            changed = changed_links(self._folder, source, manifest)
            if (cost := time.monotonic() - began) > FREE_CHECK_SECONDS:
                self._next_check = began + 20 * cost
        container = point.program.container
        if container and attempt.provenance.get("container", container.identity) != container.identity:
            changed.insert(0, container.image)
        return replace(
            attempt, changed_links=tuple(changed[:MAX_NAMED]), leftovers=tuple(leftovers[:MAX_NAMED])
        )


def _build_root(point: Point) -> Path | None:
    """A build has a copy of its own in the cache, unless it reads no source."""
    if not point.cache:
        return None
    return BuildCache(point.cache).source if point.source else BuildCache(point.cache).output

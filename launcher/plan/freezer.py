"""Gives each planned point its frozen code and its build."""

import functools
import hashlib
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from analysis.errors import InputError
from launcher import git
from launcher.config.tree import nearest
from launcher.installation import BUILT_IN_CONF
from launcher.plan import against, toolchain
from launcher.plan.planner import CONSTANTS, DraftPlan
from launcher.plan.point import DraftBuild, DraftPoint
from launcher.snapshot import copies, permissions, warnings
from launcher.snapshot.project_files import CODE, ProjectFiles, survey
from launcher.sweep.folder import PRIVATE, SweepFolder, needs_building, save
from launcher.sweep.plan import WORKING_TREE, Point, Source


class Freezer:
    """The step of a launch that copies the code and the config into the sweep's folder."""

    def __init__(self, planned: DraftPlan, folder: SweepFolder, known: Sequence[Point] = ()) -> None:
        """Prepare to freeze `planned`, using the frozen code of the `known` points and builds again."""
        self._planned = planned
        self._folder = folder
        self._project = Path(planned.request.project)
        self._repo = git.top_level(self._project)
        self._root = self._repo or self._project
        self._sources = {(p.source.repo, p.source.ref): p.source for p in known if p.source}
        self._builds: dict[str, Point] = {}
        self._outside: set[str] = set()
        self._located = functools.cache(self._locate)

    def freeze(self, drafts: Sequence[DraftPoint]) -> tuple[tuple[Point, ...], tuple[Point, ...]]:
        """Copy the code that the drafts run, and return the finished points and the builds they need."""
        points = tuple(draft.point if draft.point.skipped else self._point(draft) for draft in drafts)
        needed = {point.cache for point in points}
        builds = tuple(build for cache, build in self._builds.items() if cache in needed)
        unbuilt = [build for build in builds if needs_building(build)]
        for source in {point.source for point in (*points, *unbuilt) if point.source}:
            if not self._folder.manifest(source.folder).exists():
                found = self._survey if source.repo == str(self._root) else None
                copies.finish(
                    self._folder, source, found, sorted(self._outside), self._planned.cluster is None
                )
        return points, builds

    def notes(self, points: Sequence[Point], builds: Sequence[Point]) -> tuple[str, ...]:
        """Return warnings about frozen code that may not be what the user thinks."""
        return (
            *warnings.about_refs(points, builds),
            *warnings.about_survey(self._survey, points),
            *against.blind_spots(self._planned.request, self._planned.search_path[:-1], points, builds),
        )

    def freeze_config(self) -> tuple[str, ...]:
        """Copy Hydra's search path, from which `resume` plans the points that it adds."""
        target = _unused(self._folder.conf)
        for number, conf in enumerate(self._planned.search_path):
            (target / str(number)).mkdir(parents=True)
            if conf == BUILT_IN_CONF and self._planned.constants:
                save(target / str(number) / CONSTANTS, self._planned.constants, mode=PRIVATE)
            found = survey(conf, in_git=False, link=())
            for path in (*found.copied, *found.symlinks):
                copy = target / str(number) / path
                copy.parent.mkdir(parents=True, exist_ok=True)
                if path.endswith(".yaml") and (conf / path).is_file():
                    shutil.copyfile(conf / path, copy)
                elif path in found.symlinks and (conf / path).is_dir():
                    copy.symlink_to((conf / path).resolve())
            if conf != BUILT_IN_CONF:
                permissions.narrow_tree(target / str(number), conf.resolve())
        return tuple(f"{target.name}/{number}" for number in range(len(self._planned.search_path)))

    @functools.cached_property
    def _survey(self) -> ProjectFiles:
        inside = self._project.relative_to(self._root)
        return survey(self._root, self._repo is not None, [str(inside / path) for path in self._planned.link])

    def _point(self, draft: DraftPoint) -> Point:
        source = self._source(None, draft.ref, "job.ref")
        words = draft.point.program.command
        command = tuple(self._located(word, position < 2, source) for position, word in enumerate(words))
        point = replace(draft.point, program=replace(draft.point.program, command=command), source=source)
        if draft.build is None:
            return point
        build = self._build(draft.build, source)
        return replace(point, build=build.id, cache=build.cache)

    def _locate(self, word: str, runs: bool, source: Source) -> str:
        """Redirect a program's absolute path to the frozen copy. Watch any other file that is named."""
        if not os.path.isabs(word) or not os.path.isfile(word):
            return word
        path = Path(os.path.realpath(os.path.dirname(word)), os.path.basename(word))
        if (runs or CODE.search(word)) and os.path.relpath(path, self._root) in self._survey.copied:
            return os.path.join(".", os.path.relpath(path, self._root / source.start))
        if not word.startswith(("/proc/", "/sys/")):
            self._outside.add(word)
        return word

    def _source(self, repo: str | None, ref: str | None, key: str) -> Source:
        """Return the frozen code of `repo`, or else of the project, at `ref`, which the config `key` gave."""
        ref, request = None if ref == WORKING_TREE else ref, self._planned.request
        folder = (self._project / os.path.expanduser(repo)).resolve() if repo else self._project
        top = git.top_level(folder) if repo else self._repo
        if top is None:
            if ref:
                raise InputError(
                    f"{key} is {ref}, but {folder} is not in a git repository. Launch from a checkout."
                )
            if repo and (self._repo or not folder.is_relative_to(self._root)):
                raise InputError(f"build.repo is {folder}, which is not a git repository. Name a checkout.")
        ref = ref or ("HEAD" if top != self._repo else None)  # only the project's working tree is copied
        root = top or self._root
        if (str(root), ref) not in self._sources:
            pinned = request.merge_base if (ref, top) == (request.against, self._repo) else None
            source = _source_at(root, ref, key, pinned) if ref else self._copy_working_tree()
            self._sources[str(root), ref] = source
        start = str(folder.relative_to(root)) if folder.is_relative_to(root) else "."
        return replace(self._sources[str(root), ref], start=start)

    def _copy_working_tree(self) -> Source:
        root, target = self._root, _unused(self._folder.path / "code")
        commit = git.commit_of(root, "HEAD") if self._repo else None
        digest = copies.copy_working_tree(root, self._survey, target, self._planned.config_file)
        dirty = bool(git.git(root, "status", "--porcelain")) if self._repo else None
        return Source(target.name, digest, str(root), ".", commit, dirty)

    def _build(self, build: DraftBuild, trial_source: Source) -> Point:
        source: Source | None = trial_source if build.uses_source else None
        if build.ref or build.repo:
            ref = build.ref
            if not ref and build.repo and trial_source.ref:  # a folder of the project follows job.ref
                folder = (self._project / os.path.expanduser(build.repo)).resolve()
                ref = trial_source.ref if git.top_level(folder) == self._repo else None
            source = self._source(build.repo, ref, "build.ref")
            is_ours = source.repo == trial_source.repo
            if self._planned.request.against and is_ours and source.ref != trial_source.ref:
                raise InputError(
                    f"build.ref is {ref}, so both sides of --against would run one build. Set build.ref=null."
                )
        cluster, asked = self._planned.cluster, build.resources
        where = cluster and (cluster.name, build.site, asked.partition, asked.constraint, asked.setup)
        # What a compiler takes from the launcher's own environment is an input like build.env.
        inherited = {name: os.environ.get(name) for name in toolchain.VARIABLES}
        program = build.program
        inputs = (
            program.command,
            sorted(program.env.items()),
            source and (source.digest.partition("-")[0], source.start),
            where,
        )
        stack = [(program.setup, program.container)] if program.setup or program.container else []
        key = hashlib.sha256(repr((inputs, inherited, *stack)).encode()).hexdigest()[:16]
        parent = self._project / os.path.expanduser(build.cache)
        cache = str(parent / key)
        if cache not in self._builds:
            self._builds[cache] = Point(
                f"b{key[:8]}",
                program,
                build.resources,
                source=source,
                cache=cache,
                toolchain=toolchain.current(),
            )
        return self._builds[cache]


def _source_at(repo: Path, ref: str, key: str, pinned: str | None) -> Source:
    """Name the copy of a git ref, which is checked out only if something turns out to need it."""
    commit = pinned or git.commit_of(repo, ref)
    if commit is None:
        refs = (git.git(repo, "for-each-ref", "--format=%(refname:short)") or "").split()
        raise InputError(
            f"{key} is {ref}, which {repo} does not have.{nearest(ref, refs)} Check the name, or git fetch."
        )
    return Source(f"code-{commit[:12]}", commit[:16], str(repo), ".", commit, False, ref)


def _unused(path: Path) -> Path:
    candidates = (path.with_name(f"{path.name}-{count}") if count > 1 else path for count in range(1, 10_000))
    return next(candidate for candidate in candidates if not candidate.exists())

"""What a sweep is to do, as settled at launch and saved in sweep.json."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from analysis.model.labels import point_label
from analysis.model.measurements import Custom
from analysis.model.trials import DEFAULT_FAIL_OVER, Question, Reference, Tolerance
from launcher.quantities import show_size, show_time
from launcher.sweep.hydra_app import HydraApp
from launcher.sweep.profiling import Profiling

FORMAT = 1
DEFAULT_TRIAL_SECONDS = 3600
DEFAULT_MAX_ITERATIONS = 80
WORKING_TREE = "working tree"  # as a value of job.ref. No git ref has a space.
NODELIST = "resources.nodelist"  # the axis of a sweep that runs on each node
ACCELERATORS = ("cuda", "rocm", "xpu")
# The same job at two commits must give the same outputs, whatever axis its parity was declared for.
VERSION_AXES = ("job.ref", "build.ref")


class Placement(StrEnum):
    """How trials are put into allocations."""

    POINT = "point"
    PAIRED = "paired"
    PACKED = "packed"


class Start(StrEnum):
    """How a trial's command is started."""

    DIRECTLY = "directly"
    AS_STEP = "step"  # through srun, on Slurm
    AS_RANKS = "ranks"  # through srun or mpirun, with the variables of torch.distributed


class Role(StrEnum):
    """What a point's trials are for."""

    MEASURE = "measure"
    BUILD = "build"
    PROFILE = "profile"  # they run under a tool that changes their speed

    @property
    def counts(self) -> bool:
        """Whether the trials count in the statistics."""
        return self is Role.MEASURE


@dataclass(frozen=True, slots=True)
class Wrapper:
    """A command that runs the words after it, as `srun` and `env` do.

    Its words are `string.Template`s: `${LAUNCHER_TRIAL_DIR}` is filled in on the node, and `$$` is a `$`.
    """

    command: tuple[str, ...]

    def __post_init__(self) -> None:
        for word in self.command:
            if "$" in re.sub(r"\$\$|\$\{LAUNCHER_(TRIAL_DIR|ITERATION|SCRATCH_DIR|BUILD_DIR)\}", "", word):
                raise ValueError(f"A wrapper has a bare $ in {word!r}. Write $$ for the character itself.")


@dataclass(frozen=True, slots=True)
class Resources:
    """What a trial or an allocation asks for. Equal ones share a job array."""

    cpus: int = 1
    memory: int | None = None  # MiB a node
    time: int | None = None  # seconds
    gpus: int = 0
    nodes: int = 1
    ranks: int = 1
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    exclusive: bool = False
    setup: tuple[str, ...] = ()
    sbatch: tuple[tuple[str, str | bool], ...] = ()  # False takes an option away
    mpi: str | None = None
    srun: tuple[str, ...] = ()

    @property
    def ranks_per_node(self) -> int:
        """The most ranks on one node."""
        return -(-self.ranks // self.nodes)

    @property
    def gpus_per_node(self) -> int:
        """The GPUs on each node: `gpus`, unless an sbatch option asks for GPUs in its place."""
        options = {name: str(value) for name, value in self.sbatch if value}
        if "gpus-per-task" in options:
            return _count(options["gpus-per-task"]) * self.ranks_per_node
        if "gpus" in options:
            return -(-_count(options["gpus"]) // self.nodes)
        gres = [part for part in options.get("gres", "").split(",") if part.partition(":")[0] == "gpu"]
        return _count(options.get("gpus-per-node") or ",".join(gres)) or self.gpus

    @property
    def cpus_per_rank(self) -> int:
        """The CPUs of each rank: `cpus`, unless sbatch's --cpus-per-gpu takes its place."""
        per_gpu = str(dict(self.sbatch).get("cpus-per-gpu"))
        if not (per_gpu.isdecimal() and self.gpus_per_node):
            return self.cpus
        return max(1, int(per_gpu) * self.gpus_per_node // self.ranks_per_node)

    @property
    def nodelist(self) -> str | None:
        """The nodes that it must run on, in Slurm's notation."""
        return next((str(value) for name, value in self.sbatch if name == "nodelist" and value), None)

    @property
    def clusters(self) -> dict[str, str]:
        """The sbatch options that choose a cluster: --clusters, and its abbreviations."""
        return {name: str(value) for name, value in self.sbatch if value and "clusters".startswith(name)}

    def __str__(self) -> str:
        amounts = {name: getattr(self, name) for name in ("nodes", "ranks") if getattr(self, name) > 1}
        amounts |= {"cpus": self.cpus, "gpus": self.gpus, "memory": self.memory and show_size(self.memory)}
        amounts |= {"time": self.time and show_time(self.time)}
        amounts |= {name: getattr(self, name) for name in ("partition", "account", "qos", "constraint")}
        return point_label({name: amount for name, amount in (amounts | dict(self.sbatch)).items() if amount})


class Runtime(StrEnum):
    """The program that starts a container."""

    APPTAINER = "apptainer"
    PYXIS = "pyxis"


@dataclass(frozen=True, slots=True)
class Container:
    """The image that a program runs in."""

    image: str  # an absolute path, or a name in a registry
    identity: str  # as it was at launch
    runtime: Runtime = Runtime.APPTAINER
    args: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """How a program is told to save its state, so that a new attempt can go on from there."""

    signal: str = "USR1"
    grace: int = 120  # seconds before its time limit
    segments: int = 20


@dataclass(frozen=True, slots=True)
class Program:
    """What a trial runs, and where its results are read from.

    `command`, the wrappers' commands and the values of `env` are `string.Template`s, filled in on the node.
    """

    name: str
    command: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    read: tuple[str, ...] = ()
    extract: tuple[Custom, ...] = ()
    ok_exit: tuple[int, ...] = (0,)
    driver: bool = False
    share: tuple[str, ...] = field(default=(), repr=False)
    private: tuple[str, ...] = field(default=(), repr=False)  # the names in `env` that ${oc.env:...} filled
    wrappers: tuple[Wrapper, ...] = ()  # the outermost first, all inside its ranks and container
    expect: tuple[str, ...] = ()  # regular expressions that the output must have
    forbid: tuple[str, ...] = ()
    inputs: Mapping[str, str] = field(default_factory=dict)  # files for its working directory, as templates
    setup: str = ""  # bash, whose environment it starts in
    container: Container | None = None
    checkpoint: Checkpoint | None = None

    @property
    def reading(self) -> dict[str, Any]:
        """Its fields that say how the output is read, which can change after a trial has run."""
        return {name: getattr(self, name) for name in ("read", "extract", "expect", "forbid")}

    @property
    def templates(self) -> tuple[str, ...]:
        """All its texts that are filled in on the node."""
        wrapping = (word for wrapper in self.wrappers for word in wrapper.command)
        return (*self.command, *self.env.values(), *self.inputs.values(), *wrapping)


@dataclass(frozen=True, slots=True)
class Source:
    """One frozen version of the code."""

    folder: str  # inside the sweep
    digest: str
    repo: str  # the live folder that it was taken from
    start: str = "."  # where programs start, inside the copy
    commit: str | None = None
    dirty: bool | None = None
    ref: str | None = None  # None for the working tree


@dataclass(frozen=True, slots=True)
class Look:
    """What the last look at a point's gating rows found, where rounds are added until they are settled."""

    rounds: int  # the point's iterations at the time
    rows: int = 0
    settled: int = 0
    limit: str | None = None  # what kept it from the rounds that it needs


@dataclass(frozen=True, slots=True)
class Point:
    """One combination of parameters, with all that its trials need.

    A build is one too, since it is scheduled and retried like a point with one trial.
    """

    id: str
    program: Program
    resources: Resources
    params: Mapping[str, Any] = field(default_factory=dict)  # the swept parameters
    config: Mapping[str, Any] = field(default_factory=dict)  # all parameters
    iterations: int = 1
    device: str | None = None
    source: Source | None = None
    build: str | None = None  # the id of the build that it needs
    cache: str | None = None  # the folder of that build; for a build, its own
    skipped: str | None = None
    revised: int = 0  # the epoch in which `resume` last changed its resources
    parity: Mapping[str, Tolerance] = field(default_factory=dict)  # tolerances may follow its parameters
    choices: Mapping[str, Any] = field(default_factory=dict)  # its groups' options, resources and git refs
    start: Start = Start.DIRECTLY  # as the other points of its job need it
    varied: tuple[str, ...] = ()  # `cpus` or `gpus`, if its job's points ask for different numbers of them
    # By iteration, the last submission whose attempts `resume --rerun` has set aside.
    replaced: Mapping[int, int] = field(default_factory=dict)
    private: tuple[tuple[str, ...], ...] = ()  # where ${oc.env:...} is in `config`
    role: Role = Role.MEASURE
    stopped: str | None = None  # why it gets no more rounds
    look: Look | None = None
    toolchain: Mapping[str, str] | None = None  # of a build: digests of the compiler's variables, if known
    references: Mapping[str, Reference] = field(default_factory=dict)  # by metric
    # These three are for `sweep.each`.
    node_kind: str = ""
    away: str | None = None  # why its nodes took no jobs, at the launch or the last `resume`
    retests: Mapping[int, int] = field(
        default_factory=dict
    )  # the number of each pass, by its first iteration

    def __post_init__(self) -> None:
        # Older records have no role. Only a build has a cache without needing a build.
        if self.cache and not self.build:
            object.__setattr__(self, "role", Role.BUILD)

    @property
    def number(self) -> int:
        """The number in the id of a point that is no build, counting from 1."""
        return int(self.id[1:])

    @property
    def not_run(self) -> str | None:
        """Why it has no trials, if it has none."""
        return self.skipped or self.away

    @property
    def starts(self) -> Start:
        """How its command is started."""
        if self.program.driver:
            return Start.DIRECTLY
        return Start.AS_RANKS if self.resources.ranks > 1 else self.start

    @property
    def takes_srun_arguments(self) -> bool:
        """Whether an srun that we start, or that the command starts with, gets `resources.srun`."""
        return self.starts is not Start.DIRECTLY or self.program.command[0].rpartition("/")[2] == "srun"

    @property
    def is_build(self) -> bool:
        """Whether this is a build."""
        return self.role is Role.BUILD

    @property
    def label(self) -> str:
        """Its name for people."""
        if self.is_build:
            return f"build {self.id}"
        name = point_label(self.params) or self.program.name
        return name if self.role.counts else f"{name} ({self.role})"


@dataclass(frozen=True, slots=True)
class SweepQuestion(Question):
    """The question that a sweep was launched to answer."""

    never_fails: bool = False  # fail_over=off, as against unset

    @property
    def limit(self) -> float | None:
        """The slowdown past which `compare` and nights fail. None if none does."""
        if self.never_fails:
            return None
        return (
            (self.threshold if self.each else DEFAULT_FAIL_OVER) if self.fail_over is None else self.fail_over
        )

    @property
    def launch_limit(self) -> float | None:
        """The slowdown past which the launch itself fails. Only a slow node does so by default."""
        return self.limit if self.each else self.fail_over


@dataclass(frozen=True, slots=True)
class Scheduling:
    """How a sweep's trials are placed, throttled and retried."""

    placement: Placement = Placement.POINT
    pack_points: int | None = None
    pack_seconds: int | None = None
    parallel: int | None = None
    retries: int = 2
    seed: int = 0
    max_time: int | None = None  # the longest allocation, where Slurm does not say
    follow_up: Resources = field(default_factory=Resources)
    max_iterations: int = DEFAULT_MAX_ITERATIONS  # this and the next limit a sweep that adds rounds
    budget: int | None = None  # seconds of node time
    wait: int | None = (
        None  # with `sweep.each`, the seconds after which a job that has not started is given up
    )


@dataclass(frozen=True, slots=True)
class Partition:
    """The limits and defaults of one Slurm partition. Whatever is unknown is None or 0."""

    max_time: int | None = None
    node_memory: int | None = None  # MiB that a job can have on its largest node
    memory_per_cpu: int | None = None  # what a job gets when it names none
    memory_per_node: int | None = None
    nodes: int = 0
    gpus: bool = False
    memory_per_gpu: int | None = None  # for a job with GPUs, this takes the place of the other defaults
    node_cpus: int = 0  # of its largest node
    min_nodes: int = 0  # a job
    max_nodes: int | None = None

    def default_memory(self, resources: Resources) -> int | None:
        """Return what a job that names no memory gets on each node."""
        if self.memory_per_gpu and resources.gpus_per_node:
            return self.memory_per_gpu * resources.gpus_per_node
        cpus = resources.cpus_per_rank * resources.ranks_per_node
        if resources.exclusive or dict(resources.sbatch).get("exclusive"):
            cpus = max(cpus, self.node_cpus)
        memory = self.memory_per_node or (self.memory_per_cpu or 0) * cpus
        return min(memory, self.node_memory or memory) or None

    def excludes(self, resources: Resources) -> bool:
        """Return whether a job is outside those of the partition's limits that are known."""
        amounts = (
            (resources.nodes, self.nodes),
            (resources.nodes, self.max_nodes),
            (self.min_nodes, resources.nodes),
            (resources.cpus_per_rank * resources.ranks, self.node_cpus * self.nodes),
            (resources.time or 0, self.max_time),
        )
        return any(limit and amount > limit for amount, limit in amounts)


@dataclass(frozen=True, slots=True)
class Cluster:
    """The limits of a Slurm cluster. With no arguments, nothing is known, as for `--plan` away from it."""

    name: str = ""
    partitions: Mapping[str, Partition] = field(default_factory=dict)
    default_partition: str = ""
    max_array: int = 1000
    accounting: bool = False
    mpi: str | None = None  # what to pass to `srun --mpi` where the site's default would start no MPI
    lacks_mpi: bool = False  # the default starts none, and there is no PMIx to pass

    def partition(self, name: str | None) -> Partition:
        """Return the partition of this name, the first of a list, or else the default one."""
        return self.partitions.get(str(name or self.default_partition).split(",")[0], Partition())


@dataclass(frozen=True, slots=True)
class Request:
    """A launch as the user typed it."""

    overrides: tuple[str, ...]
    project: str
    multirun: bool = True
    config_name: str | None = None
    config_dirs: tuple[str, ...] = ()
    amendments: tuple[str, ...] = ()  # the overrides of every `resume` since
    against: str | None = None  # the ref of --against
    merge_base: str | None = None  # the commit that stands for it
    confirms: tuple[str, ...] = ()  # the arguments of `confirm`, whose sweep has no config of its own
    app: HydraApp | None = None  # the program that launched it with hydra/sweeper=benchmark


@dataclass(frozen=True, slots=True)
class Strategy:
    """The name of the rule that may add work once a group's trials are done, and its settings as JSON."""

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    ended_in: int | None = None  # the epoch in which it last had nothing to add


@dataclass(frozen=True, slots=True)
class Plan:
    """All that a sweep is to do: the content of sweep.json."""

    format: int
    id: str
    name: str
    created: float
    request: Request
    cluster: Cluster | None  # its limits at the launch or the last `resume`; None: this machine
    scheduling: Scheduling
    comparing: SweepQuestion
    points: tuple[Point, ...]
    builds: tuple[Point, ...] = ()
    frozen_config: tuple[str, ...] = ()  # Hydra's search path, inside the sweep
    auto_device: str | None = None
    report: bool = True
    notes: tuple[str, ...] = ()  # warnings from planning that belong with the result
    code_notes: tuple[str, ...] = ()  # those from freezing, which a `resume` does not repeat
    strategy: Strategy | None = None
    reading_config: tuple[str, ...] = ()  # a later config, for only how results are read and compared
    profiling: Profiling | None = None  # set if the sweep is one of `explain`, and has only profiled trials
    rerun_notes: tuple[str, ...] = ()  # differences in outputs that `resume --rerun` has taken out

    @property
    def next_number(self) -> int:
        """The number of a point that is added. Those of points that were left out are not used again."""
        return max(point.number for point in self.points) + 1

    @property
    def local(self) -> bool:
        """Whether it runs on one machine, without Slurm."""
        return self.cluster is None


AUTO = Strategy("auto")  # that of iterations=auto
RACE = Strategy("race")  # that of iterations=auto with compare.best
RETEST_NODES = Strategy("nodes")  # that of sweep.each


def point_id(number: int) -> str:
    """Return the id of a sweep's point, such as p0003."""
    return f"p{number:04}"


def _count(gpus: str) -> int:
    """The number in a request such as `2`, `a100:2` or `gpu:a100:1,gpu:v100:1`. A bare type is one."""
    numbers = (re.search(r"(?:^|:)(\d+)$", part) for part in gpus.split(",") if part)
    return sum(int(number[1]) if number else 1 for number in numbers)


def as_text(value: Any) -> str:
    """Return a value as a program receives it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def identity(params: Mapping[str, Any], without: str | None = None) -> str:
    """Return a key that is equal for equal parameters, and tells 1 from true."""
    return repr(sorted((key, value) for key, value in params.items() if key != without))

"""Finds out whether there is a Slurm cluster here, and what limits it has."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from analysis.errors import InputError
from launcher.backends.client import SlurmError, call
from launcher.quantities import seconds
from launcher.sweep.plan import Cluster, Partition, Resources

_NOT_CONFIGURED = re.compile(r"configuration source|unable to status file|cannot stat file")


class _Node(NamedTuple):
    memory: int
    cpus: int
    gpus: bool


class ControllerDown(InputError):
    """The error of a cluster whose controller does not answer, which may pass."""


def find_cluster() -> Cluster | None:
    """Describe the cluster here. Return None where Slurm is absent, or installed without a cluster.

    A controller that does not answer is an error.
    """
    named = "SLURM_CONF" in os.environ or "SLURM_CONF_SERVER" in os.environ
    if not shutil.which("sbatch"):
        if named:
            raise InputError(
                "SLURM_CONF names a cluster, but sbatch is not on PATH. Add it, or unset SLURM_CONF."
            )
        return None
    conf = os.environ.get("SLURM_CONF")
    if conf and not Path(conf).is_file():  # Slurm's commands would wait a minute for it
        raise InputError(f"SLURM_CONF names {conf}, which does not exist. Correct or unset it.")
    try:
        cluster = _describe()
    except SlurmError as error:
        if not named and _NOT_CONFIGURED.search(str(error)):
            return None
        raise ControllerDown(
            f"A Slurm cluster is configured, but its controller does not answer: {error}. "
            "Try again later, or use this machine with hydra.launcher=basic."
        ) from None
    for variable in ("SLURM_CLUSTERS", "SBATCH_CLUSTERS"):  # sbatch heeds the first that is set
        if value := os.environ.get(variable):
            refuse_other(variable, value, cluster.name)
            break
    return cluster


def is_only(names: str, cluster: str) -> bool:
    """Return whether a value of sbatch's --clusters names this cluster and no other."""
    return set(names.lower().split(",")) == {cluster.lower()}


def refuse_other(setting: str, names: str, cluster: str) -> None:
    """Refuse a setting whose `names` are anything but this cluster."""
    if not is_only(names, cluster):
        raise InputError(
            f"{setting} is {names}, but this is cluster {cluster}, and the launcher cannot follow jobs on "
            f"another. Launch from a login node of that cluster, or remove {setting} to run here."
        )


def cluster_name() -> str:
    """Ask Slurm for the name of the cluster here."""
    return _config().get("ClusterName", "")


def has_shrunk(cluster: Cluster, resources: Resources) -> bool:
    """Ask whether the job's partition has lost nodes, or tightened its limits, since `cluster` was read."""
    then, now = cluster.partition(resources.partition), _describe().partition(resources.partition)
    return not then.excludes(resources) and (now.nodes < then.nodes or now.excludes(resources))


def mpi_types() -> list[str]:
    """Ask what `srun --mpi` takes. The list is empty if srun does not say."""
    try:
        listing = call("srun", "--mpi=list")
    except SlurmError:
        return []
    versions = re.findall(r"\bpmix_v\d+", listing)
    return re.findall(r"^(?:srun:)?[ \t]+(\w+)$", listing, re.M) + versions


def _config() -> dict[str, str]:
    return dict(re.findall(r"^(\w+)\s*= (.*)$", call("scontrol", "show", "config"), re.M))


def _describe() -> Cluster:
    config = _config()
    nodes: dict[str, list[_Node]] = {}
    # The first word tells the rows from a site's notices.
    listing = call("sinfo", "--all", "--noheader", "--exact", "--format=nodes|%R|%m|%c|%G")
    for name, memory, cpus, gres in re.findall(r"nodes\|(.*?)\|(.*?)\|(.*?)\|(.*)", listing):
        nodes.setdefault(name, []).append(_Node(_number(memory) or 0, _number(cpus) or 0, "gpu" in gres))
    partitions, default = {}, ""
    for row in re.findall("PartitionName=.*", call("scontrol", "--all", "--oneliner", "show", "partition")):
        # JobDefaults=DefMemPerGPU=300,DefCpuPerGPU=2 holds settings of its own.
        values = dict(re.findall(r"(\w+)=([^\s=,]+)(?![^\s,])", row))
        if name := values.get("PartitionName", ""):
            partitions[name] = _partition(values, config, nodes.get(name, []))
            default = name if values.get("Default") == "YES" else default
    array_tasks = re.search(r"max_array_tasks=(\d+)", config.get("SchedulerParameters", ""))
    max_array = min(int(config.get("MaxArraySize", 1001)), int(array_tasks[1]) if array_tasks else 1000)
    needs_mpi = config.get("MpiDefault", "none") in ("none", "(null)")
    offered = mpi_types() if needs_mpi else []
    return Cluster(
        name=config.get("ClusterName", ""),
        partitions=partitions,
        default_partition=default,
        max_array=max(1, max_array),
        accounting="slurmdbd" in config.get("AccountingStorageType", ""),
        mpi="pmix" if "pmix" in offered else None,
        lacks_mpi=bool(offered) and "pmix" not in offered,
    )


def _partition(values: dict[str, str], config: dict[str, str], nodes: list[_Node]) -> Partition:
    def own(name: str) -> int | None:
        return _number(values.get(name, ""))

    # Either default of a partition replaces both of the cluster's.
    defaults = values if own("DefMemPerCPU") or own("DefMemPerNode") else config
    per_gpu = config.get("JobDefaults", "").partition("DefMemPerGPU=")[2]
    most = own("MaxMemPerNode") or _number(config.get("MaxMemPerNode", ""))
    sizes = [max((node.memory for node in nodes), default=0), most]
    return Partition(
        max_time=seconds(values["MaxTime"]) if re.search("[1-9]", values.get("MaxTime", "")) else None,
        node_memory=min(filter(None, sizes), default=None),
        memory_per_cpu=_number(defaults.get("DefMemPerCPU", "")),
        memory_per_node=_number(defaults.get("DefMemPerNode", "")),
        nodes=own("TotalNodes") or 0,
        gpus=any(node.gpus for node in nodes),
        memory_per_gpu=own("DefMemPerGPU") or _number(per_gpu),
        node_cpus=max((node.cpus for node in nodes), default=0),
        min_nodes=own("MinNodes") or 0,
        max_nodes=own("MaxNodes"),
    )


def _number(text: str) -> int | None:
    digits = re.match(r"\d+", text)
    return int(digits[0]) if digits else None

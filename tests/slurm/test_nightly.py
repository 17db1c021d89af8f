"""Nights and bisection on a real cluster."""

import datetime
import json
from zoneinfo import ZoneInfo

from filelock import FileLock

CONFIG = """
iterations: 3
build:
  shell: cc bench.c -o ${build.dir}/bench
job:
  command: ["${build.dir}/bench", "${trial.dir}/result.json"]
resources: {memory: 200M}
"""
# It counts its own steps and times nothing, so that a busy machine cannot change the result.
PROGRAM = r"""
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
    long steps = getpid() % 50;
    for (int i = 0; i < 100; i++) for (int j = 0; j < WORK; j++) steps++;
    fprintf(fopen(argv[1], "w"),
        "{\"metrics\": {\"work\": {\"values\": [%ld], \"unit\": \"steps\", \"better\": \"lower\"}}}", steps);
}
"""
ZONE = "Pacific/Auckland"  # not the cluster's
BROKEN, SLOW = 8, 10


def queue(cluster, project):
    """This project's jobs: id, name, state, start and GPUs."""
    listing = cluster.run("env", "SLURM_TIME_FORMAT=%s", "squeue", "--noheader", "--format=%Z|%i|%j|%T|%S|%b")
    return [line.split("|")[1:] for line in listing.splitlines() if line.startswith(str(project.dir))]


def add(project, cluster, *words):
    """Twelve hours ahead, so that no night starts until the test lets it."""
    project.env = cluster.env | {"TZ": ZONE}
    due = datetime.datetime.now(ZoneInfo(ZONE)).replace(second=0, microsecond=0) + datetime.timedelta(
        hours=12
    )
    project.run("nightly", "add", "perf", "--at", f"{due:%H:%M}", *words)
    return due


def entry(project):
    return json.loads(project.run("nightly", "list", "--json").stdout)["nightlies"][0]


def test_sixteen_commits_raise_one_alarm_that_names_the_right_one(project, cluster):
    project.config(CONFIG)
    commits = []
    for number in range(16):
        source = PROGRAM.replace("WORK", "130" if number >= SLOW else "100")
        project.write("bench.c", "not C" if number == BROKEN else source)
        commits.append(project.commit(f"Commit {number}"))
    upstream = project.dir.parent / "upstream"
    project.git("clone", "--bare", ".", str(upstream))
    project.git("remote", "add", "origin", str(upstream))
    project.git("fetch", "origin")
    project.write("bench.c", "work in progress")
    inbox = project.dir.parent / "inbox"
    options = ["--ref", "origin/main", "--bisect", "--keep", "1", "--notify", "cat >> ../inbox"]
    due = add(project, cluster, *options, "--", "sweep.report=false")

    for count, tip in enumerate((0, 4, 11, 15)):
        project.git("-C", str(upstream), "update-ref", "refs/heads/main", commits[tip])
        ((job, name, state, start, _),) = queue(cluster, project)
        assert (name[-10:], state) == (f"{due + datetime.timedelta(days=count):%Y-%m-%d}", "PENDING")
        assert 0 <= int(start) - (due + datetime.timedelta(days=count)).timestamp() < 60
        cluster.run("scontrol", "update", f"JobId={job}", "StartTime=now")
        project.wait_until(lambda job=job: job not in [row[0] for row in queue(cluster, project)], 600)

    history = json.loads(project.run("history", "perf", "--json").stdout)
    assert [night["state"] for night in history["nights"]] == ["fine", "fine", "slower", "fine"]
    (alarm,) = history["nights"][2]["alarms"]
    assert (alarm["blame"]["candidates"], alarm["blame"]["confirmed"]) == ([commits[SLOW]], True)
    assert list(alarm["blame"]["skipped"]) == [commits[BROKEN]]
    assert inbox.read_text().count("# perf, night") == 1
    assert f"First bad commit: {commits[SLOW][:12]} Commit {SLOW}" in inbox.read_text()
    (step,) = history["series"][0]["changes"]
    assert (step["last"], step["cause"]) == (history["nights"][2]["name"], "confirmed")
    assert len(list(project.dir.glob("sweeps/.builds-perf/*/done"))) == 1

    project.run("nightly", "remove", "perf")
    assert queue(cluster, project) == []


def test_a_job_that_dies_is_listed_and_its_successor_raises_the_alarm(project, cluster):
    project.config("job: {command: ['true']}\niterations: 1\nresources: {memory: 200M}")
    project.commit()
    inbox, home = project.dir.parent / "inbox", project.dir / "sweeps/nightly/perf"
    add(project, cluster, "--notify", "cat >> ../inbox", "--", "sweep.report=false")

    def start_next():
        ((job, name, *_),) = queue(cluster, project)
        cluster.run("scontrol", "update", f"JobId={job}", "StartTime=now")
        return job, name[-10:]

    def wait_for_the_end(job):
        project.wait_until(lambda: job not in [row[0] for row in queue(cluster, project)], 600)

    try:
        with FileLock(home / ".lock"):  # so that the job books its successor, and gets no further
            job, killed = start_next()
            project.wait_until(lambda: len(queue(cluster, project)) == 2)
            cluster.run("scancel", job)
            wait_for_the_end(job)
        assert (entry(project)["died"], inbox.exists()) == ([killed], False)

        wait_for_the_end(start_next()[0])
        assert f"night {killed}: incomplete" in inbox.read_text()
        assert entry(project)["last"]["state"] == "fine"

        (home / ".lock").unlink(missing_ok=True)
        (home / ".lock").mkdir()  # as on a node that cannot lock
        job, unlocked = start_next()
        wait_for_the_end(job)
        assert f"night {unlocked}: incomplete" in inbox.read_text()
        assert (entry(project)["state"], entry(project)["died"]) == ("booked", [killed, unlocked])
        assert inbox.read_text().count("# perf, night") == 2
        (home / ".lock").rmdir()
    finally:
        project.run("nightly", "remove", "perf", status=None)


def test_a_long_night_holds_no_node_and_remove_leaves_nothing(project, cluster):
    project.config("job: {command: [sleep, 600]}\nresources: {gpus: 1}\nsite: {follow_up: {time: 20s}}")
    project.commit()
    add(project, cluster)
    ((job, _, _, _, gpus),) = queue(cluster, project)
    assert "gpu" not in gpus
    try:
        cluster.run("scontrol", "update", f"JobId={job}", "StartTime=now")
        project.wait_until(
            lambda: "afterany" in cluster.run("squeue", "-h", "-j", job, "-t", "PD", "-o", "%E")
        )
        states = ["PENDING", "PENDING", "RUNNING"]  # the trial may start after the night has stepped aside
        project.wait_until(lambda: sorted(row[2] for row in queue(cluster, project)) == states)

        listed = entry(project)
        assert (listed["state"], listed["last"]["state"]) == ("booked", "unfinished")
        cluster.run("scancel", listed["job"])
        assert entry(project)["state"] == "stopped"
    finally:
        project.run("nightly", "remove", "perf")
    assert queue(cluster, project) == []
    assert entry(project)["last"]["state"] == "incomplete"

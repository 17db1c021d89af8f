"""What a trial used: the worker's meter, and the one around each rank."""

import json
import os
import signal
import subprocess
import sys

import pytest

from launcher.worker import meter
from tests import using
from tests.conftest import wait_until


def test_every_process_counts_and_no_other_trial_or_setup_does(project):
    project.write("use.py", using.PROGRAM)
    project.config("""
        iterations: 2
        job:
          shell: 'python use.py; echo own 7'
          setup: [head -c 50000000 /dev/zero > /dev/null]
          extract: {cpu_time: {regex: 'own (\\d+)', unit: s}}
    """)
    project.sweep()
    for attempt in project.attempts():
        using.check(attempt)
        assert attempt["usage"]["cpu_share"] > 0 and attempt["peak_memory"] < 100 * using.MIB
    result = project.compare(status=0)
    assert {row["metric"] for row in result["rows"]} == {"cpu_time", "wall_time", "peak_memory"}
    assert result["usage"][0]["n"] == 2 and result["usage"][0]["bytes_written"] >= 16 * using.MIB
    row = json.loads(project.run("export", "--format=json", "--conditions").stdout)[0]
    assert (row["metric"], row["value"]) == ("cpu_time", 7)
    assert row["trial.usage.cpu_time"] == project.attempts()[0]["usage"]["cpu_time"]


def test_a_sweep_from_before_these_facts_lacks_no_row(project):
    project.config("iterations: 2\njob: {command: [echo, t=1], extract: {t: {regex: 't=(\\d)', unit: s}}}")
    project.sweep()
    old = project.newest
    for path in old.glob("trials/*/trial.json"):
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "usage"}))
    (old / ".index").unlink(missing_ok=True)
    project.sweep()
    result = project.compare("--against", old, status=0)
    assert len(result["usage"]) == 1 and "missing" not in {row["verdict"] for row in result["rows"]}


def start_rank(folder, *command, rank=0, env=(), **options):
    words = ["bash", "-c", meter.UNDER_METER, "rank", meter.RANK_METER, folder, *command]
    env = {"PATH": os.environ["PATH"], "SLURM_PROCID": str(rank), **dict(env)}
    return subprocess.Popen(
        words, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )


@pytest.mark.parametrize(
    ("script", "status"), [("exit 0", 0), ("exit 139", 139), ("kill -SEGV $$", -11), ("kill -9 $$", -9)]
)
def test_a_rank_ends_as_it_would_alone(tmp_path, script, status):
    with start_rank(tmp_path, "sh", "-c", f"ulimit -c 0; {script}") as rank:
        assert (rank.stdout.read(), rank.wait()) == ("", status)
    assert (meter.of_ranks(tmp_path, 1).cpu_time is not None) == (status == 0)


def test_a_rank_starts_as_it_would_alone(tmp_path):
    script = "env | sort; ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; printf '<%s>' \"$@\""
    with open(os.devnull) as pmi:
        outputs = [
            start_rank(
                tmp_path,
                *("sh", "-c", script, "sh", "", "a b", "$(x)", "-é"),
                env={"LANG": "xx_YY", "PERL5OPT": options},  # with which there is no meter
                pass_fds=[pmi.fileno()],
                preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
            ).communicate()[0]
            for options in ("", "-w")
        ]
    assert outputs[0] == outputs[1].replace("PERL5OPT=-w", "PERL5OPT=")
    assert meter.of_ranks(tmp_path, 1).cpu_time is not None


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["as proctrack/cgroup", "to every process"])
def test_a_rank_gets_each_signal_once(tmp_path, send):
    program = (
        "import signal; awaited = {signal.SIGUSR1, signal.SIGTERM}\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, awaited); print(flush=True)\n"
        "while signal.sigwait(awaited) == signal.SIGUSR1: print('told', flush=True)"
    )
    with start_rank(tmp_path, sys.executable, "-c", program, process_group=0) as rank:
        rank.stdout.readline()
        send(rank.pid, signal.SIGUSR1)
        said = {rank.stdout.readline(), rank.stdout.readline()}
        assert said == {"told\n", f"launcher: Slurm sent signal {signal.SIGUSR1:d} to this rank\n"}
        os.kill(rank.pid, signal.SIGTERM)  # which comes after any second SIGUSR1
        assert (rank.stdout.read(), rank.wait()) == ("", 0)


def test_a_ranks_own_signal_is_not_taken_for_one_of_slurms(tmp_path):
    script = "trap 'exit 0' USR1; kill -USR1 $PPID; while :; do sleep 0.1; done"
    with start_rank(tmp_path, "sh", "-c", script) as rank:
        assert (rank.stdout.read(), rank.wait()) == ("", 0)


def test_what_a_rank_leaves_running_counts(tmp_path):
    (folder := tmp_path / "reports").mkdir()
    script = "mkfifo cue; { head -c 9000000 /dev/zero >/dev/null; echo >cue; exec cat; } <&0 & read _ <cue"
    with start_rank(folder, "bash", "-c", script, cwd=tmp_path, stdin=subprocess.PIPE) as rank:
        wait_until(lambda: rank.poll() == 0)
    assert meter.of_ranks(folder, 1).bytes_written >= 9_000_000


@pytest.mark.parametrize("second", [None, "", '{"cpu_time": 1'])
def test_without_every_report_nothing_is_known(tmp_path, second):
    start_rank(tmp_path, "true").communicate()
    if second is not None:
        (tmp_path / "1").write_text(second)
    assert meter.with_share(meter.of_ranks(tmp_path, 2), 2, 1.0) is None


def test_what_a_report_cannot_vouch_for_is_absent():
    def use(**changes):
        fields = {"cpu_time": 1.0, "switches": 5, "io": {}, "largest": 9, "samples": 9, "memory": 7}
        fields |= {"seen_running": 0.8, "seen_waiting": 0.4, "names": ["sh"]}
        return meter.MeterReport(**fields | changes).use()

    assert (use().cpu_wait, use().summed_memory, use().bytes_read, use().storage_read) == (0.5, 9, None, None)
    assert use(seen_running=0.1).cpu_wait is None and use(samples=1).summed_memory is None
    assert use(names=["sh", "ssh"]).cpu_time is None and use(seen_running=2.0).cpu_time is None


def test_peaks_below_the_workers_own_are_never_the_same(project):
    project.config("{mb: 1, job: {shell: 'dd if=/dev/zero of=/dev/null count=1 bs=${mb}M'}}")
    project.sweep("mb=1,8,80", "compare.metrics=[peak_memory]")
    small, large = (row for row in project.compare()["rows"] if row["gates"])
    assert (small["verdict"], large["verdict"]) == ("unsure", "slower")


@pytest.mark.parametrize(
    ("second", "detail"),
    [("Exited with exit code 4", "rank 1 exited with status 4"), ("Killed", "all ranks were killed")],
)
def test_a_rank_that_an_abort_killed_is_not_blamed(project, second, detail):
    project.write("run.sh", f"printf 'srun: error: n%s: task %s: %s\\n' 1 0 Killed 2 1 '{second}'; exit 137")
    project.config("{iterations: 1, job: {command: [sh, run.sh]}}")
    project.sweep(status=3)
    assert project.status()["points"][0]["detail"].startswith(detail)

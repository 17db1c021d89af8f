"""The command that is offered after a failure helps. Each test mends its fault, and pastes that command."""

import json

import pytest

from tests import checkpointing, hydra_app, noisy
from tests.pasting import follow, move_to_an_odd_folder, offered, paste

CONFIG = """
x: a
size: 9
note: none
iterations: 2
job:
  command: [bash, trial.sh, "${x}", "${size}"]
  read: result.json
compare: {parity: {loss: {abs: 0}}}
sweep: {report: false, retries: 0}
"""
PROGRAM = """
x=$1 size=$2 more= loss=1 device=cpu
[ $x = a ] || {{ {fault}; }}
echo '{{"metrics": {{"t": {{"values": [1], "unit": "s"}}}},' > result.json
echo '"device": "'$device'", "outputs": {{"loss": '$loss'}}'$more'}}' >> result.json
"""
WRONG = """more=', "status": "wrong", "reason": "checksum"'"""


def plant(project, fault=":"):
    project.write("trial.sh", PROGRAM.format(fault=fault))


@pytest.fixture
def bench(project):
    move_to_an_odd_folder(project).config(CONFIG)
    plant(project)
    return project


@pytest.mark.parametrize(
    ("fault", "cause", "status"),
    [
        ("exit 1", "error", 3),
        ("kill -SEGV $$", "signal", 3),
        ("exit 0", "no-result", 3),
        ("device=cuda", "device", 3),
        (WRONG, None, 1),
        (
            'echo \'{"status": "wrong", "reason": "sum"}\' > result.json; exit $((LAUNCHER_ITERATION - 1))',
            "error",
            1,
        ),
    ],
)
def test_mended_code_takes_the_place_of_the_frozen_fault(bench, fault, cause, status):
    plant(bench, fault)
    said = bench.run("-m", "x=a,b", "device=cpu", status=status).stderr
    good, bad = bench.status()["points"]
    assert (bad["cause"], good["advice"]) == (cause, [])
    assert [each["command"] for each in bad["advice"]] == list(offered(said).values())
    plant(bench)
    assert "before --current-code" not in paste(bench, bad["advice"][0]["command"]).stdout


def test_a_new_sweep_has_the_points_and_settings_that_resume_added(bench):
    plant(bench, "[ $size = 9 ] || exit 1")
    bench.run("-m", "x=a,b", "size=9,8", "iterations=1", status=3)
    said = bench.run("resume", "size=7", "note=none,other", "compare.threshold=7%", status=3).stderr
    plant(bench)
    follow(bench, said, "the config")
    plan = json.loads((bench.newest / "sweep.json").read_text())
    assert {(point["params"]["size"], point["params"]["note"]) for point in plan["points"]} == {
        (size, note) for size in (9, 8, 7) for note in ("none", "other")
    }
    assert plan["comparing"]["threshold"] == pytest.approx(0.07) and not plan["request"]["amendments"]


def test_a_new_sweep_keeps_the_axis_and_what_resume_removed(bench):
    plant(bench, "[ $size = 9 ] || exit 1; loss=2")
    bench.run("-m", "size=9", "x=a,b", "iterations=1", status=1)
    bench.run("resume", "~compare.parity")
    said = bench.run("resume", "size=9,8", status=3).stderr
    plant(bench, "loss=2")
    follow(bench, said, "the config")
    assert bench.compare(status=0)["axis"] == "x"


def test_a_new_sweep_keeps_a_check_that_resume_removed_and_brought_back(bench):
    plant(bench, "[ $size = 9 ] || exit 1; loss=2")
    bench.run("-m", "size=9,8", "x=a,b", "compare.axis=x", "iterations=1", status=1)
    bench.run("resume", "compare.parity.loss.abs=0.1", "~compare.parity", status=3)
    said = bench.run("resume", "compare.parity.loss.abs=0.1", status=1).stderr
    assert "'~compare.parity' compare.parity.loss.abs=0.1" in "".join(offered(said).values())


def test_mended_code_repeats_every_point_of_a_sweep_that_has_a_limit(bench):
    bench.write("trial.sh", "[ $2 = 9 ] || exit 1\n" + PROGRAM.format(fault=":"))
    said = bench.run("-m", "x=a,b", "size=9,8", "iterations=1", "compare.fail_over=5%", status=3).stderr
    plant(bench)
    follow(bench, said, "mending the code")


def test_outputs_that_differ_are_replaced(bench):
    plant(bench, "loss=2")
    said = bench.run("-m", "x=a,b", status=1).stderr
    plant(bench)
    follow(bench, said, "mending the code")


def test_a_gpus_memory_is_not_met_with_the_hosts_and_a_new_sweep_keeps_what_was_typed(bench):
    plant(bench, "[ $size = 1 ] || { echo 'torch.OutOfMemoryError: CUDA out of memory.'; exit 1; }")
    typed = ["-m", "x=a,b", "note='it\\'s (a) $b'", "hydra.launcher=basic", "sweep.dir=sweeps/mine"]
    bench.run(*typed, status=3)
    said = bench.run("resume", "resources.time=7m", status=3).stderr
    assert "resources.memory" not in said
    bench.config(CONFIG.replace("size: 9", "size: 1"))
    follow(bench, said, "smaller batch")
    request = json.loads((bench.newest / "sweep.json").read_text())["request"]
    assert request["overrides"] == [*typed[1:-1], "resources.time=7m", "sweep.dir=."]


def test_more_time_is_a_number_and_takes_none_from_other_points(bench):
    bench.config(
        CONFIG.replace("retries: 0", "retries: 0, rules: [{when: {x: a}, set: {resources.time: 1m}}]")
        + "resources: {time: 1s}"
    )
    plant(bench, '[ -e "$GO" ] || sleep 600')
    bench.env["GO"] = str(bench.dir.with_name("go"))
    said = bench.run("-m", "x=a,b", "iterations=1", status=3).stderr
    assert offered(said)["If it only needs more time:"].endswith(" resources.time=1m")
    bench.dir.with_name("go").touch()
    follow(bench, said, "more time")


def test_a_lost_trial_runs_again_as_it_is(bench):
    bench.env["ONCE"] = str(bench.dir.with_name("once"))
    plant(bench, 'if mkdir "$ONCE"; then kill -9 $PPID; exit; fi')
    said = bench.run("x=b", status=3).stderr
    assert "--current-code" not in said and offered(bench.run("status").stderr) == offered(said)
    follow(bench, said, "try again")


def test_a_trial_that_used_up_its_segments_goes_on_from_its_state(project):
    said = checkpointing.install(project).run("+job.checkpoint.segments=1", status=3).stderr
    follow(project, said, "checkpoint")


@pytest.mark.parametrize("at_fault", ["code", "config"])
def test_a_failed_build(bench, at_fault):
    build = "build: {shell: bash build.sh}"
    bench.config(CONFIG + (build.replace("build.sh", "biuld.sh") if at_fault == "config" else build))
    bench.write("build.sh", "echo 'a.c:3: error: no such type'; exit 1" if at_fault == "code" else "")
    said = bench.run("x=a", status=3).stderr
    assert (
        at_fault == "config" or "its build failed: exited with status 1; its log ends: a.c:3: error" in said
    )
    bench.config(CONFIG + build)
    bench.write("build.sh", "")
    follow(bench, said, f"the {at_fault}")


@pytest.mark.parametrize(("fault", "status"), [("exit 1", 3), ("loss=2", 1)])
def test_against_with_a_fault_in_the_working_tree(bench, fault, status):
    bench.commit()
    plant(bench, fault)
    said = bench.run("--against", "main", "x=b", status=status).stderr
    plant(bench, "true")
    follow(bench, said, "mending the code")


def test_against_with_a_fault_in_the_merge_base(bench):
    plant(bench, "exit 1")
    bench.commit()
    plant(bench)
    said = bench.run("--against", "main", "x=b", status=3).stderr
    assert "resume" not in "".join(offered(said).values())
    bench.commit()
    follow(bench, said, "code on main")


@pytest.mark.parametrize("kind", ["branch", "commit"])
def test_a_fault_at_a_git_ref(bench, kind):
    good = bench.commit()
    plant(bench, "exit 1")
    bad = bench.commit()
    said = bench.run(
        "-m", "x=b", f"job.ref='{bad if kind == 'commit' else 'main'}','{good}'", status=3
    ).stderr
    plant(bench)
    if kind == "branch":
        bench.commit()
    follow(bench, said, "committing that to main" if kind == "branch" else f"in the place of {bad[:12]}")


def test_a_confirmation_cannot_take_new_code_so_its_sweep_is_launched_again(project):
    noisy.install(project, noisy.CONFIG.replace("auto", "3"))
    project.run("-m", "side=a,b", "case=double")
    project.env["HOOK"] = "exit 1"
    said = project.run("confirm", status=3).stderr
    del project.env["HOOK"]
    assert "0.50x" in follow(project, said, "mending the code").stdout


def test_a_hydra_programs_own_sweep(project):
    hydra_app.write(move_to_an_odd_folder(project))
    project.write("conf/model/b.yaml", "{loss: 0.5}")
    words = ["model=a,b", "hydra/launcher=basic", "hydra.sweeper.iterations=1", "hydra.sweep.dir=out"]
    said = hydra_app.launch(project, *words, status=3).stderr
    assert "its log ends: omegaconf.errors.ConfigAttributeError" in said
    hydra_app.write(project)
    follow(project, said, "mending the code")
    assert "hydra/launcher=basic" in follow(project, said, "the config").args[-1]


def test_a_hydra_programs_new_sweep_keeps_what_resume_removed(project):
    hydra_app.write(project)
    project.write("conf/model/b.yaml", "{cost: 1, loss: 0.7}")
    project.write("conf/model/c.yaml", "{loss: 0.5}")
    words = ["iterations=1", "returns.loss=output", "compare.parity.loss.abs=0"]
    hydra_app.launch(project, "model=a,b,c", *(f"hydra.sweeper.{word}" for word in words), status=1)
    said = project.run("resume", "~compare.parity", status=3).stderr
    project.write("conf/model/c.yaml", "{cost: 1, loss: 0.5}")
    follow(project, said, "the config")

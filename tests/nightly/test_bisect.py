"""Bisection on this machine, through the command line."""

import json

import pytest

from tests.conftest import launcher_after


def test_it_bisects_only_the_slower_point_and_resumes_without_repeating_work(bench):
    project = bench.project
    config = (project.dir / "conf/config.yaml").read_text()
    project.config(config.replace("env: {", 'env: {FILE: "${file}", ') + "file: cost\n")
    program = (project.dir / "bench.sh").read_text().replace("cat cost", 'cat "$FILE"')
    good = bench.commit("Two costs", other=500, **{"bench.sh": program})
    bench.commit("Before")
    slow = bench.commit("Slow", other=600)
    bench.commit("After")

    words = ["bisect", "--good", good, "--json", "--", "file=cost,other"]
    answer = json.loads(project.run(*words, status=1).stdout)
    assert (answer["commit"], answer["found"], answer["confirmed"]) == (slow, "slower", True)
    assert [item["series"]["point"] for item in answer["slower"]] == ["file=other"]
    assert {point["params"]["file"] for point in project.status(answer["steps"][0]["sweep"])["points"]} == {
        "other"
    }

    trials = set(project.dir.glob("sweeps/bisect-*/*/trials/*"))
    assert f"First bad commit: {slow[:12]} Slow" in project.run("resume", status=1).stdout
    assert set(project.dir.glob("sweeps/bisect-*/*/trials/*")) == trials


def test_with_no_regression_it_blames_nothing(bench):
    bench.commit("Harmless")
    assert "nothing to bisect" in bench.project.run("bisect", "--good", bench.first).stdout
    backwards = bench.project.run("bisect", "--good", "HEAD", "--bad", bench.first, status=2)
    assert "not an ancestor" in backwards.stderr
    typo = bench.project.run("bisect", "--good", bench.first, "--", "compare.metrics=[step,stpe]", status=3)
    assert "compare.metrics names stpe, which no trial has" in typo.stdout
    bench.commit("Negative", cost=-50)
    assert "could not be compared" in bench.project.run("bisect", "--good", bench.first, status=3).stdout


def test_status_and_cancel_find_the_step_that_is_under_way(bench):
    project = bench.project
    bench.commit("Hang", **{"bench.sh": 'touch "$MACHINE.started"; sleep 600'})
    bisection = project.start("bisect", "--good", bench.first)
    project.wait_until((project.dir.parent / "machine.started").exists)
    assert project.status()["state"] == "running"
    project.run("cancel")
    assert "To go on with the bisection" in bisection.communicate()[0] and bisection.returncode == 3
    (folder,) = project.dir.glob("sweeps/bisect-*")
    assert {point["cause"] for point in project.status(folder)["points"]} == {"cancelled"}


@pytest.mark.parametrize(("patience", "status"), [(600, 1), (0, 2)])
def test_no_commit_is_stepped_over_for_an_outage(bench, patience, status):
    bench.project.launcher = launcher_after(f"""
        from launcher.bisect import pairs
        pairs.OUTAGE_SECONDS, pairs.PAUSE_SECONDS = {patience}, 0
        create, silent = pairs.Pairs.create, iter([False, True, True])
        def create_unless_silent(*arguments):
            if next(silent, False):
                raise pairs.ControllerDown("the controller does not answer")
            return create(*arguments)
        pairs.Pairs.create = create_unless_silent
    """)
    slow = bench.commit("Slow", cost=2000)
    bench.commit("After")
    printed = bench.project.run("bisect", "--good", bench.first, status=status).stdout
    assert (f"First bad commit: {slow[:12]}" in printed) if patience else not printed


def test_an_unsure_measurement_gets_more_rounds(bench):
    program = (bench.project.dir / "bench.sh").read_text()
    good = bench.commit("Noise", noise=0, **{"bench.sh": program.replace("$2 % 3", "$2 % 2 * $(cat noise)")})
    slow = bench.commit("Slow and noisy", cost=1070, noise=100)
    done = bench.project.run("bisect", "--good", good, "--json", status=1)
    assert json.loads(done.stdout)["commit"] == slow
    assert "14/14 trials done, 1 of 1 row settled" in done.stderr


def test_a_good_commit_that_is_wrong_too_puts_the_blame_on_nobody(bench):
    verdict = """echo '{"status": "wrong", "reason": "bad sum", "metrics": {"t": 1}}' > "$1/result.json"\n"""
    good = bench.commit("Wrong already", **{"bench.sh": verdict})
    bench.commit("Innocent")
    answer = json.loads(bench.project.run("bisect", "--good", good, "--json", status=1).stdout)
    assert answer["candidates"] == []
    assert "is wrong too: bad sum" in answer["details"][0]


def test_two_steps_are_both_named_with_their_own_sizes(bench):
    small = bench.commit("Small", cost=1080)
    bench.commit("Between")
    large = bench.commit("Large", cost=54000)
    words = ["bisect", "--good", bench.first]
    answer = json.loads(bench.project.run(*words, "--json", status=1).stdout)
    assert answer["commit"] == large
    assert [culprit["candidates"] for culprit in answer["culprits"]] == [[large], [small]]
    lines = bench.project.run(*words, status=1).stdout.splitlines()
    assert [line.partition(" (")[0] for line in lines[1:7]] == [
        f"Bad commit: {large[:12]} Large",
        "  bench step: 50x slower",
        f"Bad commit: {small[:12]} Small",
        "  bench step: 8.0% worse",
        f"In all, from {bench.first[:12]} to {large[:12]}:",
        "bench step: 54x slower",
    ]


def test_a_build_that_broke_is_bisected(bench):
    config = (bench.project.dir / "conf/config.yaml").read_text()
    bench.project.config(config + "build: {shell: sh make.sh}\n")
    good = bench.commit("Build", **{"make.sh": "true"})
    broken = bench.commit("Break the build", **{"make.sh": "exit 2"})
    bench.commit("After", note=1)
    answer = json.loads(bench.project.run("bisect", "--good", good, "--json", status=3).stdout)
    assert (answer["found"], answer["commit"], answer["confirmed"]) == ("broken", broken, True)
    assert "its build failed" in answer["culprits"][0]["details"][0]

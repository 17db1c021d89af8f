"""Input that is too large is refused, in 1.5 GB of memory, with its name, the limit and exit status 2."""

import sys

import pytest

from analysis.errors import InputError
from tests.conftest import LAUNCHER

JOB = "job: {command: [echo]}\n"
RESULT = '{"metrics": {"time_s": 1.5}}'
# The limit on CPU time only ends a test that has failed.
CAPPED = ["bash", "-c", 'ulimit -v 1500000 -t 120; exec "$@"', "capped"]


def levels(line, reference):
    """Eleven keys, each of which refers nine times to the one before."""
    return "".join(line.format(i=i, before=", ".join([reference.format(i - 1)] * 9)) for i in range(1, 12))


LAUGHS = "a0: &a0 [x]\n" + levels("a{i}: &a{i} [{before}]\n", "*a{}")
CONFIGS = {
    "itself": ("a: &a [*a]", r"\*a is inside its own anchor"),
    "merged into itself": ("a: &a {<<: *a}", r"\*a is inside its own anchor"),
    "laughs": (LAUGHS, "limit of 50,000 keys"),
    "merged laughs": ("a0: &a0 {x: 1}\n" + levels("a{i}: &a{i} {{<<: [{before}]}}\n", "*a{}"), "of 50,000"),
    "long text repeated": (f"a: &a {'x' * 10**5}\nb: [{'*a, ' * 50}]", "limit of 4 MiB of text"),
    "deep": ("a: " + "[" * 5000 + "]" * 5000, "limit of 32 levels"),
    "deep by aliases": (
        "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(40)),
        "limit of 32 levels",
    ),
    "huge": ("#" * 5 * 2**20, "larger than 4 MiB"),
    "many interpolations": ("b: 1\na: " + "${b}" * 60_000, "limit of 50,000"),
}


@pytest.mark.parametrize("place", ["config.yaml", "model/big.yaml"])
@pytest.mark.parametrize("case", CONFIGS)
def test_a_config_file(project, plan, case, place):
    text, limit = CONFIGS[case]
    project.config("defaults: [{model: big}]\n" + JOB)
    project.write(f"conf/{place}", text)
    with pytest.raises(InputError, match=f"conf/{place}.*{limit}"):
        plan()


def test_a_packages_config_file(project, plan, monkeypatch):
    project.write("lib/shared_configs/__init__.py", "")
    project.write("lib/shared_configs/model/big.yaml", "a: &a [*a]")
    monkeypatch.syspath_prepend(project.dir / "lib")
    with pytest.raises(InputError, match=r"big\.yaml, line 1: the alias"):
        plan(config="defaults: [{model: big}]\nhydra: {searchpath: ['pkg://shared_configs']}\n" + JOB)


def test_aliases_and_depth_within_the_limits_work(points):
    deep = "{a: " * 30 + "1" + "}" * 30
    (point,) = points(config=f"{JOB}base: &base {{x: 1}}\nmore: {{<<: *base, y: [*base]}}\ndeep: {deep}")
    assert point.config["more"] == {"x": 1, "y": [{"x": 1}]}


@pytest.mark.parametrize("reference", ["${{a{}}}", "${{oc.select:a{}}}"])
def test_interpolations_that_multiply(plan, reference):
    config = f"{JOB}a0: {'x' * 10_000}\n" + levels("a{i}: '{before}'\n", reference)
    with pytest.raises(InputError, match=r"config\.yaml: a3 grows through its interpolations past the limit"):
        plan(config=config)


def test_defaults_lists_that_multiply_or_go_round(project, plan):
    def includes(name, times):
        return f"defaults: [{', '.join(f'/{name}@k{k}' for k in range(times))}]\n"

    project.write("conf/a0.yaml", "x: " + "x" * 10**5)
    for i in range(1, 12):
        project.write(f"conf/a{i}.yaml", includes(f"a{i - 1}", 9))
    project.write("conf/round.yaml", "defaults: [round]")
    for name, times, limit in [("a11", 1, "1,000 files"), ("a0", 50, "4 MiB"), ("round", 1, "circle")]:
        with pytest.raises(InputError, match=rf"config\.yaml.*{limit}"):
            plan(config=includes(name, times) + JOB)


@pytest.mark.parametrize("verb", ["-m", "nightly add n --", "bisect --good HEAD~ --"])
def test_each_verb_that_reads_a_config(project, verb):
    project.commit()
    project.config(JOB + LAUGHS)
    project.commit()
    project.launcher = [*CAPPED, *LAUNCHER]
    assert "config.yaml, line 7" in project.run(*verb.split(), status=2).stderr


RESULTS = {
    "one line": (lambda: '{"metrics": {"t": [' + "1.25, " * 20_000_000 + "1]}}", "64 MiB"),
    "many lines": (lambda: '{"metrics": {"t": [\n' + "1.25,\n" * 5_000_001 + "1]}}", "5,000,000 items"),
    "empty maps": (lambda: '{"outputs": {"t": [' + "{}," * 20_000_000 + "1]}}", "5,000,000 items"),
    "deep": (lambda: '{"outputs": {"t": ' + "[" * 200 + "]" * 200 + "}}", "100 levels"),
    "deeper": (lambda: '{"outputs": {"t": ' + "[" * 10**5 + "]" * 10**5 + "}}", "100 levels"),
    "long number": (lambda: '{"outputs": {"t": ' + "1" * 5000 + "}}", "4,300 digits"),
}


@pytest.mark.parametrize("case", RESULTS)
def test_a_result_file(project, case):
    make, limit = RESULTS[case]
    project.write("old/result.json", RESULT)
    big = project.write("new/result.json", "")
    big.write_text(make())
    project.launcher = [*CAPPED, *LAUNCHER]
    said = [project.run("export", "new/result.json", status=2).stderr]
    project.launcher = [*CAPPED, sys.executable, "-m", "analysis"]
    said.append(project.run("--baseline", "old", "--variants", "new:new", "--json", status=2).stderr)
    big.unlink()
    assert all("new/result.json" in text and f"limit of {limit}; " in text for text in said), said


def test_a_large_result_that_the_first_release_read_is_read_where_there_is_room(project):
    padded = f'{RESULT.strip()[:-1]}, "notes": [{"0," * 6_000_000}"{"x" * 60_000_000}"]}}'
    big = project.write("result.json", "")
    big.write_text(padded)
    project.launcher = [*CAPPED, *LAUNCHER]
    assert "raise `ulimit -v`" in project.run("export", "result.json", status=2).stderr
    project.launcher = LAUNCHER
    assert len(project.run("export", "result.json").stdout.splitlines()) > 1
    big.unlink()


@pytest.mark.parametrize("read", ["null", "'*.json'"])
def test_a_trial_whose_result_is_past_a_limit_is_not_done(project, read):
    project.write("deep.txt", RESULTS["deep"][0]())
    project.write("fine.txt", RESULT)
    script = "cp deep.txt result.json; cp fine.txt other.json"
    project.config(f"iterations: 1\njob: {{shell: {script}, read: {read}}}")
    project.sweep(status=3)
    (point,) = project.status()["points"]
    assert point["cause"] == "no-result" and "limit of 100 levels" in point["detail"]


def test_a_finished_result_that_does_not_fit_in_memory_gives_no_verdict(project, monkeypatch):
    from launcher import api

    def exhaust(*_, **__):
        raise MemoryError

    project.write("fine.txt", RESULT)
    project.config("iterations: 1\njob: {shell: cp fine.txt result.json}")
    project.sweep()
    monkeypatch.setattr("analysis.readers.formats.read", exhaust)
    with pytest.raises(InputError, match=r"result\.json: does not fit"):
        api.compare(project.newest)

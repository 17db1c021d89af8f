"""From YAML and overrides to points: precedence, rules, spellings and the stock plugin's keys."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.errors import InputError
from launcher.plan import devices
from launcher.plan.planner import Planner
from launcher.quantities import mebibytes, seconds, show_size, show_time
from launcher.sweep.plan import Cluster, Partition, Request

TRAIN = """
    pipeline: orig
    batchsize: 1
    job:
      command: [python, train.py, --pipeline, "${pipeline}", --batchsize, "${batchsize}", "${trial.dir}"]
    resources: {cpus: 2, memory: 8G, time: 10m}
    sweep:
      rules:
        - {when: {batchsize: 3}, set: {resources.memory: 24G}}
        - {when: {pipeline: orig, batchsize: 8}, skip: true}
    compare: {axis: pipeline, baseline: orig, parity: {step_losses: {abs: 1e-4}}}
"""
ECHO = 'v: 1\njob: {command: [echo, "${v}"]}\n'


def test_the_default_job_is_the_trainer(plan):
    planned = plan("pipeline=orig,opt", "batchsize=1,3")
    assert [tuple(draft.point.params.values()) for draft in planned.drafts] == [
        ("orig", 1),
        ("orig", 3),
        ("opt", 1),
        ("opt", 3),
    ]
    assert planned.drafts[0].point.program.command[:4] == (sys.executable, "-P", "-m", "jobs.train")
    assert (planned.comparing.axis, planned.comparing.baseline, planned.auto_device) == (
        "pipeline",
        "orig",
        "cpu",
    )


def test_rules_set_resources_and_skip(points):
    found = points("pipeline=orig,opt", "batchsize=1,3,8", config=TRAIN)
    assert [point.resources.memory for point in found] == [8192, 24576, 8192] * 2
    assert [bool(point.skipped) for point in found] == [False, False, True, False, False, False]


def test_later_wins(project, points):
    project.write(
        "conf/job/mine.yaml", "# @package _global_\njob: {command: [x]}\nresources: {cpus: 1, qos: job}"
    )
    project.write(
        "conf/device/cuda.yaml", "# @package _global_\ndevice: cuda\nresources: {cpus: 2, account: dev}"
    )
    project.write("conf/site/here.yaml", "# @package _global_\nresources: {cpus: 3, partition: site}")
    steps = [(), ("device=cuda",), ("device=cuda", "site=here")]
    assert [points("job=mine", *step)[0].resources.cpus for step in steps] == [1, 2, 3]
    assert points(config="job: mine\ndevice: cuda\nsite: here\nresources: {cpus: 4}")[0].resources.cpus == 4
    project.config("""
        defaults: [{job: mine}, {device: cuda}, {site: here}]
        resources: {cpus: 4}
        sweep: {rules: [{when: {device: cuda}, set: {resources.cpus: 5}}]}
    """)
    resources = points()[0].resources
    assert (resources.cpus, resources.qos, resources.account, resources.partition) == (
        5,
        "job",
        "dev",
        "site",
    )
    assert points("resources.cpus=6")[0].resources.cpus == 6
    assert points("device=cpu")[0].resources.cpus == 4


def test_a_named_job_replaces_the_users_mapping(points):
    (point,) = points("job=train", config="steps: 2\njob: {command: [x], env: {A: b}}")
    assert (point.program.name, point.program.env, point.config["steps"]) == ("train", {}, 2)


def test_a_presets_rules_yield_to_the_user(points):
    assert points("device=xpu")[0].config["img_size"] == 128
    assert points("device=xpu", config="img_size: 32")[0].config["img_size"] == 32


def test_devices_take_their_partitions_from_the_site(points):
    site = "site: {devices: {cuda: {partition: a100}, xpu: {partition: pvc}}}"
    found = points("device=cuda,xpu,cpu", config=ECHO + site)
    assert [(p.resources.partition, p.resources.gpus) for p in found] == [("a100", 1), ("pvc", 1), (None, 0)]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("[python, -u, a/train.py, x]", "train"),
        ("[python, -m, pkg.run]", "pkg.run"),
        ("[sh, '${trial.dir}/go.sh', old]", "go"),
        ("[python, -c, 'print(1)']", "python"),
    ],
)
def test_a_job_is_named_after_its_program(points, command, name):
    assert points(config=f"job: {{command: {command}}}")[0].program.name == name


def test_no_device_no_gpu(points):
    (point,) = points(config=ECHO)
    assert (point.device, point.resources.gpus) == (None, 0)


def test_torch_calls_rocm_cuda(points):
    (point,) = points("device=rocm", "v=${trial.torch_device}-${device}", config=ECHO)
    assert point.program.command == ("echo", "cuda-rocm")


@pytest.mark.parametrize(
    ("built_for", "gpus", "site", "expected"),
    [
        ("cuda", True, (), "cuda"),
        ("cuda", False, (), "cpu"),
        (None, True, (), "cpu"),
        (None, True, ("site=dawn",), "xpu"),
    ],
)
def test_auto_is_settled_at_planning(project, monkeypatch, built_for, gpus, site, expected):
    monkeypatch.setattr(devices, "torch_accelerator", lambda: built_for)
    cluster = Cluster("c", {"p": Partition(gpus=gpus)}, "p")
    monkeypatch.setattr("launcher.plan.planner.find_cluster", lambda: cluster)
    point = Planner(Request(site, str(project.dir))).plan().drafts[0].point
    assert (point.device, point.resources.gpus) == (expected, int(expected != "cpu"))
    assert expected in point.program.command


def test_the_installed_torch_is_read_without_importing_it():
    import torch

    expected = "rocm" if torch.version.hip else "cuda" if torch.version.cuda else None
    assert devices.torch_accelerator() == expected


@pytest.mark.parametrize("site", ["dawn", "lumi", "frontier", "perlmutter"])
def test_sites_plan_without_their_cluster(project, site):
    done = project.run("-m", "pipeline=orig,opt", f"site={site}", "resources.account=mine", "--plan")
    assert "#SBATCH --account=mine" in done.stdout
    assert ("--gres=gpu:1" in done.stdout) == (site != "frontier")
    assert "never run there" in done.stderr
    assert not (project.dir / "sweeps").exists()


def test_resources_sweep_and_interpolate(points):
    found = points("v=1,2", "resources.time=90s,1:30:00", "resources.memory=${v}G", config=ECHO)
    assert [(p.resources.memory, p.resources.time) for p in found] == [
        (1024, 90),
        (1024, 5400),
        (2048, 90),
        (2048, 5400),
    ]


@pytest.mark.parametrize(
    ("overrides", "axis", "baseline"),
    [(["iterations=5,10"], None, None), (["iterations=5,10", "v=3,2"], "v", 3), (["v=1"], None, None)],
)
def test_the_default_axis(plan, overrides, axis, baseline):
    comparing = plan(*overrides, config=ECHO).comparing
    assert (comparing.axis, comparing.baseline) == (axis, baseline)


def test_parity_stays_with_its_axis(plan):
    for overrides in (["batchsize=1,3"], ["batchsize=1,3", "pipeline=orig,opt", "compare.axis=batchsize"]):
        comparing = plan(*overrides).comparing
        assert (comparing.axis, comparing.baseline, comparing.parity_axis) == ("batchsize", 1, "pipeline")


@pytest.mark.parametrize("key", ["job.container", "resources.gpus", "compare.parity.loss", "sweep.placement"])
def test_a_reserved_key_with_dots_in_a_file_is_reported(plan, key):
    planned = plan(config=f"job: {{command: [echo]}}\nmodel.depth: 1\n{key}: 1\n")
    assert [note.split()[0] for note in planned.notes if "has no effect" in note] == [key]


def test_an_axis_that_is_not_swept_is_reported(plan):
    planned = plan("batchsize=1,3", config=TRAIN)
    assert planned.comparing.axis is None
    assert any("pipeline, which is not swept" in note for note in planned.notes)
    assert any("batchsize=8 matches no point" in note for note in planned.notes)


@pytest.mark.parametrize(
    "text", ["off", "3.10", "1234e56", "10:00", "007", "0x1f", "2024-01-02", "true", "no", "1e999"]
)
def test_values_keep_their_spelling(plan, text):
    config = f"""
        v: {text}
        job: {{command: [echo, "${{v}}", "-${{v}}"]}}
        compare: {{baseline: {text}}}
        sweep: {{rules: [{{when: {{v: {text}}}, set: {{resources.cpus: 2}}}}]}}
    """
    assert plan(config=config).drafts[0].point.program.command == ("echo", text, f"-{text}")
    planned = plan(f"v=other,{text}")
    point = planned.drafts[1].point
    assert (point.program.command[1], point.resources.cpus) == (text, 2)
    assert planned.comparing.baseline == point.params["v"]


def test_other_spellings_of_a_value_match(plan):
    assert plan("v=on,off", "compare.baseline=false", config=ECHO).comparing.baseline == "off"
    assert plan("v=0.2,0.1", "compare.baseline=0.10").comparing.baseline == 0.1
    assert plan("v='3.1','3.10'", "compare.baseline=3.10").comparing.baseline == "3.10"


def test_git_refs_stay_text(plan):
    config = ECHO + "build: {command: [make], ref: 1234e56}"
    assert plan(config=config).drafts[0].build.ref == "1234e56"
    assert [d.build.ref for d in plan("build.ref=1.10,0012345,1234567").drafts] == [
        "1.10",
        "0012345",
        "1234567",
    ]


def test_stock_keys_in_yaml_and_on_the_command_line(plan):
    config = """
        defaults: [_self_, {override hydra/launcher: submitit_slurm}]
        v: 1
        job: {command: [x]}
        hydra:
          sweep: {dir: "out/${v}"}
          sweeper: {params: {v: "1,2"}}
          launcher:
            {partition: gpu, timeout_min: 5, mem_gb: 1.5, gpus_per_node: 2, cpus_per_task: 3, nodes: 2,
             tasks_per_node: 4, setup: [module load x], gres: "gpu:a100:2", signal_delay_s: 5,
             additional_parameters: {mail_type: END, qos: long}}
    """
    planned = plan(
        "hydra.launcher.cpus_per_task=4", "+hydra.launcher.additional_parameters.time=7", config=config
    )
    assert (len(planned.drafts), planned.folder) == (2, "out/1")
    resources = planned.drafts[0].point.resources
    assert (
        str(resources) == "nodes=2 ranks=8 cpus=4 gpus=2 memory=1536M time=7m partition=gpu "
        "qos=long gres=gpu:a100:2 mail-type=END"
    )
    assert resources.setup == ("module load x",)


@pytest.mark.parametrize(
    ("config", "words", "local"),
    [
        ("", ["hydra.launcher=basic"], True),
        ("", ["hydra/launcher=basic", "hydra.launcher.partition=x"], True),
        ("", ["hydra/launcher=submitit_local"], True),
        ("hydra: {launcher: basic}", [], True),
        ("defaults: [{override hydra/launcher: basic}]", [], True),
        ("defaults: [{override hydra/launcher: submitit_slurm}]", ["hydra.launcher=basic"], True),
        ("hydra: {launcher: {partition: x}}", [], False),
        ("", ["hydra/launcher=own"], False),
        ("", [], False),
    ],
)
def test_where_a_sweep_runs(project, monkeypatch, config, words, local):
    monkeypatch.setattr("launcher.plan.planner.find_cluster", lambda: Cluster("c"))
    project.config(ECHO + config)
    project.write("conf/hydra/launcher/own.yaml", "defaults: [submitit_slurm]\npartition: own")
    planned = Planner(Request(tuple(words), str(project.dir))).plan()
    assert (planned.cluster is None) == local
    assert (planned.drafts[0].point.resources.partition == "own") == ("hydra/launcher=own" in words)


def test_an_extracted_rate_is_better_higher(points):
    (point,) = points(config="job: {command: [x], extract: {throughput: 'a(.)', step_time: 'b(.)'}}")
    assert [custom.better for custom in point.program.extract] == ["higher", "lower"]


def test_an_extracted_number_may_have_no_better_direction(points):
    entries = "{passes: {regex: 'a(.)', better: null}, time: {regex: 'b(.)', better: null}}"
    (point,) = points(config=f"job: {{command: [x], extract: {entries}}}")
    assert [custom.better for custom in point.program.extract] == [None, None]


def test_a_file_copied_from_a_web_page(points):
    (point,) = points(config="v:\xa0a\xa0b\njob:\n\xa0\xa0command:\xa0[x]")
    assert (point.config["v"], point.program.command) == ("a\xa0b", ("x",))


def test_sbatch_variables_are_defaults(points, monkeypatch):
    monkeypatch.setenv("SBATCH_ACCOUNT", "usual")
    assert points(config=ECHO)[0].resources.account == "usual"
    assert points("resources.account=other")[0].resources.account == "other"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(project, points, encoding):
    project.config(ECHO)
    project.write("conf/job/mine.yaml", "").write_bytes(
        "# @package _global_\r\nv: é\r\njob:\r\n  command: [x]\r\n".encode(encoding)
    )
    (project.dir / "conf/config.yaml").write_bytes("job: mine\r\nresources:\r\n".encode(encoding))
    assert points()[0].config["v"] == "é"


@pytest.mark.parametrize(
    ("overrides", "config", "message"),
    [
        (["batchsze=1"], None, "Did you mean batchsize"),
        (["pipeline=otp"], None, "Unknown pipeline otp"),
        (["batchsize=0"], None, "batchsize is '0', but must be a whole number, 1 or more"),
        (["batchsize=1.5"], None, "whole number"),
        (["iterations=0"], None, "iterations is '0'"),
        (["device=tpu"], None, "Unknown device tpu"),
        (["job=trian"], None, "Did you mean train"),
        (["resources.mem=1G"], None, "Did you mean resources.memory"),
        (["resources.time=600"], None, "a time with a unit"),
        (["resources.memory=8"], None, "a size with a unit"),
        (["resources.partition='a\n#SBATCH --x'"], None, "one line of text"),
        (["resources.sbatch.job_name=x"], None, "cannot hold"),
        (["resources.ranks=1", "resources.nodes=2"], None, "fewer than"),
        (["hydra.launcher.mem=1"], None, "hydra.launcher.mem_gb"),
        (["hydra.launcher=joblib"], None, "Unknown hydra.launcher"),
        (["sweep.placement=point,paired"], None, "whole sweep"),
        (["sweep.placement=pair"], None, "one of point, paired, packed"),
        (["batchsize=1,1"], None, "duplicate points"),
        (["+v=3.1,3.10"], None, "duplicate points"),
        (["device=auto,cpu"], None, "Two points"),
        (["batchsize=range(1000000000)"], None, "the limit is 100,000"),
        (["batchsize=range(1,1000)", "steps=range(1,1000)"], None, "the limit is 100,000"),
        (["batchsize=range(3,1)"], None, "no values"),
        (["iterations=1000000000"], None, "the limit is 1,000,000"),
        (["batchsize=(1"], None, "Cannot read the override"),
        (["batchsize=interval(1,2)"], None, "Cannot read the override"),
        (["pipeline=orig,opt", "compare.baseline=old"], None, "not a value of pipeline"),
        (["pipeline=orig,opt", "compare.axis=pipline"], None, "Did you mean pipeline"),
        (["compare.fail_over=5"], None, "such as 5%"),
        ([], "a: [1", "line 1"),
        ([], "a: 1\na: 2", "a is given twice"),
        ([], "a:\n\t- 1", "line 2"),
        ([], "just text", "key: value"),
        ([], "- 1", "Cannot compose"),
        ([], "job: {comand: [x]}", "Did you mean job.command"),
        ([], "job: {command: [x], extract: {t: {pattern: a}}}", "The keys of job.extract.t are regex, "),
        ([], "job: {command: python x.py}", "job.shell"),
        ([], "job: {env: {A: b}}", "nothing to run"),
        ([], "job: {command: [x], shell: y}", "Both"),
        ([], "job: {command: [x], read: ../x.json}", "inside the trial's folder"),
        ([], "job: {command: [x], extract: {t: {regex: '('}}}", "regular expression"),
        ([], "job: {command: [x], extract: {score: '(.)'}}", "which way is better"),
        ([], "job: {command: [x], requires: {files: [{a: 1}]}}", "job.requires.files is"),
        ([], "job: {command: [x], requires: {modules: [absent_module], hint: Install it.}}", "absent_module"),
        ([], "job: {shell: 'echo ${HOME}'}", r"write \\\$\{HOME\}"),
        ([], "a: ${b}\nb: ${a}", "refers to itself"),
        ([], "a: ???", "a has no default"),
        ([], "resources: 4", "must be a mapping"),
        ([], "trial: {dir: x}", "reserved"),
        ([], "sweep: {rules: [{when: {batchsze: 1}, skip: true}]}", "Did you mean batchsize"),
        ([], "sweep: {rules: [{when: {batchsize: 1}, set: {resources.mem: 1G}}]}", "resources.memory"),
        ([], "sweep: {rules: [{when: {batchsize: 1}, skip: true}]}", "skip every point"),
        ([], "sweep: {rules: [{if: {batchsize: 1}}]}", "Unknown key if"),
        ([], "compare: {parity: {loss: {atol: 1}}}", "Unknown key compare.parity.loss.atol"),
    ],
)
def test_mistakes_are_named(plan, overrides, config, message):
    with pytest.raises(InputError, match=message):
        plan(*overrides, config=config)


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        *((mebibytes, text, 8192) for text in ("8G", "8GB", "8 GiB", "8g", "8192M")),
        (mebibytes, "1.5G", 1536),
        *((seconds, text, 5400) for text in ("90m", "1:30:00", "1h30m", "1.5 hours", "90:00", "0-1:30")),
        (seconds, "1-00:00:00", 86400),
        (seconds, "90s", 90),
    ],
)
def test_quantities(parse, text, value):
    assert parse(text) == value


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 10**7))
def test_quantities_read_back(amount):
    assert (mebibytes(show_size(amount)), seconds(show_time(amount))) == (amount, amount)

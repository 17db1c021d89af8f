"""The sweep of the README, checked the same way on either back end."""


def check(project, *words, trials=5):
    done = project.run("-m", "pipeline=orig,opt", "batchsize=1,3", *words)
    comparison = project.compare("--fail-over", "off", status=0)
    rows = [row for row in comparison["rows"] if row["metric"] == "step_time"]
    assert [(row["params"], row["variant"], row["n_baseline"], row["n"]) for row in rows] == [
        ({"batchsize": 1}, "opt", trials, trials),
        ({"batchsize": 3}, "opt", trials, trials),
    ]
    for row in rows:
        assert row["low"] < row["speedup"] < row["high"]
        assert f"{row['speedup']:.2f}x" in done.stdout
    assert [(parity["output"], parity["agrees"]) for parity in comparison["parity"]] == [
        ("step_losses", True)
    ] * 2
    assert (project.newest / "report" / "report.html").is_file()
    assert len(list(project.newest.glob("trials/*/compare_opt.json"))) == 2 * trials
    return done

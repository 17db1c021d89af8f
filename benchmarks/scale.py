"""Planning, running and inspecting 10,000 points that do nothing.

    python -m benchmarks.scale

Planning is set beside Hydra's `compose` of the same file, and start-up beside `import hydra`.
"""

import argparse
import statistics
import sys
import time

from hydra import compose, initialize_config_dir

from benchmarks.scratch import LAUNCHER, Site, sandbox_site, verdict

CONFIG = """\
x: 0
side: a
iterations: 1
job: {command: ["true", "${x}", "--side=${side}", "${trial.dir}"]}
resources: {memory: 100M}
sweep: {placement: packed, report: false}
compare: {axis: side}
"""


def sweep(points: int) -> tuple[str, ...]:
    return (*LAUNCHER, "-m", "side=a,b", f"x=range({points // 2})")


def median_seconds(site: Site, *command: str) -> float:
    return statistics.median(site.cost(*command).seconds for _ in range(9))


def hydra_seconds_a_point(site: Site) -> float:
    with initialize_config_dir(str(site.project / "conf"), version_base=None):
        compose("config")
        began = time.perf_counter()
        for x in range(50):
            compose("config", [f"x={x}", "side=b"])
        return (time.perf_counter() - began) / 50


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter).parse_args()
    with sandbox_site() as site:
        site.write("conf/config.yaml", CONFIG)
        planning, theirs = site.cost(*sweep(10_000), "--plan"), hydra_seconds_a_point(site)
        faster = theirs / (planning.seconds / 10_000)
        print(
            f"planning 10,000 points: {planning.seconds:.1f} s and {planning.megabytes:.0f} MB; Hydra takes "
            f"{theirs * 1e3:.0f} ms a point, {faster:.0f}x as long "
            f"(target 20x, under 500 MB: {verdict(faster >= 20 and planning.megabytes < 500)})"
        )
        status, runs = {}, {}
        for points in (4, 1000, 10_000):
            runs[points] = site.cost(*sweep(points))
            assert sum(point["done"] for point in site.ask("status")["points"]) == points
            status[points] = median_seconds(site, *LAUNCHER, "status")
            report = site.cost(*LAUNCHER, "report").seconds
            print(
                f"{points:,} points: run {runs[points].seconds:.1f} s and {runs[points].megabytes:.0f} MB, "
                f"status {status[points]:.2f} s, report {report:.1f} s",
                flush=True,
            )
        longer, larger = (
            getattr(runs[10_000], cost) / getattr(runs[1000], cost) for cost in ("seconds", "megabytes")
        )
        print(
            f"10x the points: {longer:.1f}x the time, {larger:.1f}x the memory "
            f"({verdict(max(longer, larger) <= 10)})"
        )
        ratio = status[10_000] / status[4]
        print(f"status, 10,000 points / 4 points: {ratio:.1f} (target under 10: {verdict(ratio < 10)})")
        imported = median_seconds(site, sys.executable, "-c", "import hydra")
        for name, seconds in (("--help", median_seconds(site, *LAUNCHER, "--help")), ("status", status[4])):
            print(
                f"{name} / import hydra: {seconds / imported:.2f} "
                f"(target under 2: {verdict(seconds < 2 * imported)})"
            )


if __name__ == "__main__":
    main()

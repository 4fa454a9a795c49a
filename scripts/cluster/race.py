"""Eddyline beside Flink's own operators, in turn on one cluster. Their rows must agree with those of `eddyline run`."""

import argparse
import csv
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import local_flink
from local_flink import Cluster, Job

EVENTS = 200_000
KEYS, KEY_ROWS = 1_000_000, 4
WARM_UP_SECONDS, LAP_SECONDS, LAPS = 20, 2, 5

# Loose enough for a running float sum, and far below the effect of one wrong reading.
TOLERANCE = 1e-7

# For each experiment, its numbers, and Flink's jobs for it by their names in `Jobs.java`.
RACES = {
    "rolling": (["mean", "variance"], {"Flink DataStream": "rolling"}),
    "sequence": (["high", "low", "again"], {"Flink CEP": "sequence", "Flink CEP, filtered first": "sequence-filtered"}),
}

# The fastest choices for Flink's jobs. A type that fell back to Kryo would be slow, so that is an error.
SETTINGS = {"pipeline.object-reuse": "true", "pipeline.generic-types": "false", "state.backend.type": "hashmap"}
SETTINGS["heartbeat.interval"] = "10s"

# A row's millisecond, sensor and numbers.
Row = tuple[int, str, list[float]]


@dataclass(frozen=True)
class Speed:
    """Events for each second of the processor time of all the cluster's processes, and for each second on the wall."""

    processor: float
    wall: float


def eddyline(*arguments: str | Path) -> list[dict[str, str]]:
    ran = subprocess.run([os.environ["EDDYLINE"], *arguments], capture_output=True, text=True, check=True)
    return list(csv.DictReader(ran.stdout.splitlines()))


def experiment_rules(experiment: str) -> str:
    return str(tomllib.loads(Path(f"examples/bench/{experiment}.toml").read_text())["rules"])


def prepare(folder: Path, experiment: str, numbers: list[str]) -> list[Row]:
    """Writes the experiment's events and rules, and gives the rows of one machine."""
    drawn = folder / "drawn.csv"
    (folder / "rules.ccl").write_text(experiment_rules(experiment))
    eddyline("simulate", "examples/bench/filter.toml", "--set", f"events={EVENTS}", "--events", drawn)
    events = [f"{event['sensor']},{event['value']}\n" for event in csv.DictReader(drawn.read_text().splitlines())]
    (folder / "events.csv").write_text("".join(events))
    drawn.write_text("time,sensor,value\n" + "".join(f"{ms},{event}" for ms, event in enumerate(events)))
    rows = eddyline("run", folder / "rules.ccl", drawn, "--time-unit", "ms", "--format", "csv")
    times = (round(datetime.fromisoformat(row["_time"]).timestamp() * 1000) for row in rows)
    return sorted((ms, row["sensor"], [float(row[name]) for name in numbers]) for ms, row in zip(times, rows))


def processor_seconds(cluster: Cluster) -> float:
    stats = (Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split() for process in cluster.processes)
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def measure(cluster: Cluster, job: Job, counter: Path, least_events: int) -> Speed:
    def lap(seconds: float) -> Speed:
        before, used, began = fed(), processor_seconds(cluster), time.monotonic()
        cluster.wait_for("a lap", lambda: processor_seconds(cluster) >= used + seconds)
        return Speed(
            (fed() - before) / (processor_seconds(cluster) - used), (fed() - before) / (time.monotonic() - began)
        )

    def fed() -> int:
        return int.from_bytes(counter.read_bytes())

    job.wait_for("the first events", lambda: fed() > least_events)
    lap(WARM_UP_SECONDS)
    laps = [lap(LAP_SECONDS) for _ in range(LAPS)]
    return Speed(statistics.median(it.processor for it in laps), statistics.median(it.wall for it in laps))


def run(cluster: Cluster, jar: str, folder: Path, arguments: list[str], want: list[Row], tolerance: float) -> Speed:
    (folder / "fed").write_bytes(bytes(8))
    job = cluster.submit(jar, "Race", folder, *arguments)
    speed = measure(cluster, job, folder / "fed", 2 * EVENTS)
    job.cancel()
    lines = (line.split(",") for file in folder.glob("rows-*") for line in file.read_text().splitlines())
    got = sorted((int(ms), sensor, [float(number) for number in numbers]) for ms, sensor, *numbers in lines)
    if len(got) != len(want):
        sys.exit(f"error: {arguments[0]} gave {len(got)} rows, not {len(want)}")
    for ours, theirs in zip(want, got):
        pairs = zip(ours[2], theirs[2], strict=True)
        if ours[:2] != theirs[:2] or not all(
            math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance) for a, b in pairs
        ):
            sys.exit(f"error: {arguments[0]} gave {theirs} in place of {ours}")
    return speed


def resident_bytes(cluster: Cluster, field: str) -> int:
    """Of the task managers. Their heaps are resident from the start, so what this gains is native."""
    lines = (line for it in cluster.processes[1:] for line in Path(f"/proc/{it.pid}/status").read_text().splitlines())
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(field))


def many_keys(cluster: Cluster, jar: str, folder: Path) -> None:
    """What an event and a key cost where no key is in a cache."""
    draw, keys = random.Random(1), list(range(KEYS))
    draw.shuffle(keys)
    (folder / "events.csv").write_text("".join(f"sensor-{key},{draw.randrange(10_000) / 100}\n" for key in keys))
    (folder / "rules.ccl").write_text(experiment_rules("rolling").replace("1000 ROWS", f"{KEY_ROWS} ROWS"))
    (folder / "fed").write_bytes(bytes(8))
    before, job = resident_bytes(cluster, "VmRSS"), cluster.submit(jar, "Race", folder, "eddyline", "mean", "variance")
    speed = measure(cluster, job, folder / "fed", (KEY_ROWS + 1) * KEYS)
    held = resident_bytes(cluster, "VmRSS") - before
    job.stop_with_savepoint(folder / "savepoints")
    saved = sum(file.stat().st_size for file in folder.glob("savepoints/*/*"))
    peak = resident_bytes(cluster, "VmHWM") - before
    print(
        f"\n`rolling` over {KEY_ROWS} rows of {KEYS:,} keys: {speed.processor / 1e6:.2f} million events a processor second."
    )
    print(f"A key takes {held // KEYS} bytes of memory, {peak // KEYS} during a savepoint, and {saved // KEYS} in it.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/flink bench", description=__doc__)
    parser.add_argument("--only", choices=[*RACES, "keys"], help="run one experiment")
    only = parser.parse_args().only
    with local_flink.running(java_options="-XX:+UseParallelGC -XX:+AlwaysPreTouch", settings=SETTINGS) as cluster:
        jar = cluster.upload(Path(os.environ["EDDYLINE_JOBS"]) / "bench.jar")
        print("| Experiment | Engine | Events a processor second | Eddyline's speed over it | On the wall clock |")
        print("|---|---|--:|--:|--:|", flush=True)
        for experiment, (numbers, peers) in RACES.items():
            if only not in (None, experiment):
                continue
            folder = cluster.folder / experiment
            folder.mkdir()
            want = prepare(folder, experiment, numbers)
            ours = run(cluster, jar, folder, ["eddyline", *numbers], want, 0)
            print(f"| `{experiment}` | Eddyline | {ours.processor / 1e6:.2f} million | | |", flush=True)
            for name, job in peers.items():
                peer = run(cluster, jar, folder, [job], want, TOLERANCE)
                ratios = f"{ours.processor / peer.processor:.1f}× | {ours.wall / peer.wall:.1f}×"
                print(f"| `{experiment}` | {name} | {peer.processor / 1e6:.2f} million | {ratios} |", flush=True)
        if only in (None, "keys"):
            many_keys(cluster, jar, Path(tempfile.mkdtemp(dir=cluster.folder)))


if __name__ == "__main__":
    main()

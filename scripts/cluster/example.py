"""Runs the cold chain on a cluster that it starts, and compares the rows with those of `eddyline run`."""

import os
import subprocess
import sys

import local_flink

FILES = ["examples/cold-chain/rules.ccl", "examples/cold-chain/readings.csv", "units=examples/cold-chain/units.csv"]
ROWS_SHOWN = 5


def eddyline(*arguments: str) -> list[str]:
    print("\n$ eddyline", *arguments, flush=True)
    ran = subprocess.run([os.environ["EDDYLINE"], *arguments], stdout=subprocess.PIPE, text=True, check=False)
    if ran.returncode != 0:
        sys.exit(ran.returncode)
    return ran.stdout.splitlines()


def main() -> None:
    print(*eddyline("flink", *FILES, "--stages"), sep="\n")
    print("\nStarting a job manager and two task managers", flush=True)
    with local_flink.running() as cluster:
        rows = eddyline("flink", *FILES, "--cluster", cluster.address)
    print(*rows[:ROWS_SHOWN], "…", sep="\n")
    if sorted(rows) != sorted(eddyline("run", *FILES)):
        sys.exit("error: the cluster's rows are not those of one machine")
    print(f"\nThe cluster and one machine gave the same {len(rows)} rows.")


if __name__ == "__main__":
    main()

"""The experiments in Flink. Each job has a JVM of its own, so that it is compiled for that job alone."""

import os
import subprocess
import sysconfig
from pathlib import Path

import polars as pl

from trial import Trial

DATASTREAM, SQL, CEP = "Flink DataStream", "Flink SQL", "Flink CEP"
UNSHUFFLED, FILTERED = f"{DATASTREAM}, no shuffle", f"{CEP}, filtered first"

# The name of each in Jobs.java.
JOBS = {
    (DATASTREAM, "filter"): "filter",
    (DATASTREAM, "rolling"): "rolling",
    (UNSHUFFLED, "rolling"): "rolling-unshuffled",
    (DATASTREAM, "rolling-alert"): "rolling-alert",
    (SQL, "timed"): "sql-timed",
    (CEP, "sequence"): "sequence",
    (FILTERED, "sequence"): "sequence-filtered",
    (SQL, "v-shape"): "sql-v-shape",
}

JVM = ["-Xms2g", "-Xmx2g", "-XX:+UseSerialGC", "--add-opens=java.base/java.util=ALL-UNNAMED"]


class Flink:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        jars = Path(sysconfig.get_path("purelib")) / "pyflink/lib/*"
        self.classes = os.pathsep.join([str(folder), str(jars)])
        sources = sorted(Path(__file__).parent.glob("*.java"))
        subprocess.run(["javac", "-proc:none", "-nowarn", "-cp", self.classes, "-d", folder, *sources], check=True)

    def java(self, mode: str, events: pl.DataFrame, *jobs: str) -> str:
        events.write_csv(self.folder / "flink-events.csv", include_header=False)
        command = ["java", *JVM, f"-Djava.io.tmpdir={self.folder}", "-cp", self.classes, "Replay", mode, *jobs]
        return subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.PIPE, text=True).stdout

    def rows(self, job: str) -> pl.DataFrame:
        return pl.read_csv(self.folder / f"flink-{job}.csv", has_header=False)

    def run(self, engine: str, experiment: str, events: pl.DataFrame) -> Trial:
        job = JOBS[engine, experiment]
        return Trial(engine, experiment, float(self.java("timed", events, job).split()[-1]), self.rows(job))

    def rolling(self, events: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """The rows of `rolling`, untimed, by each API. DataStream has no statistics of its own."""
        jobs = {f"{DATASTREAM}, by Welford's method": "rolling", SQL: "sql-rolling"}
        self.java("once", events, *jobs.values())
        return {engine: self.rows(job) for engine, job in jobs.items()}

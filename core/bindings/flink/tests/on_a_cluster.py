"""The tests that need a real Flink cluster. `scripts/flink test` builds what they run, and starts this."""

import os
import subprocess
import tempfile
import unittest
from collections import defaultdict
from pathlib import Path
from typing import ClassVar

import local_flink
from corpus_cases import COLD_CHAIN_FILES, Case, all_cases, eddyline, packaged
from local_flink import Cluster, Job

JAR = Path(os.environ["EDDYLINE_JOBS"]) / "tests.jar"

SETTINGS = {
    # A job of all the cases has hundreds of shuffles, each of which takes some buffers.
    "taskmanager.memory.segment-size": "8kb",
    "restart-strategy.type": "fixed-delay",
    "restart-strategy.fixed-delay.attempts": "20",
}

# 127.0.0.1 as /proc/net shows it, for IPv4 and for IPv6.
LOOPBACK_IN_PROC = {"0100007F", "0000000000000000FFFF00000100007F"}


class OnACluster(unittest.TestCase):
    cluster: ClassVar[Cluster]
    jar: ClassVar[str]
    cases: ClassVar[list[Case]]

    @classmethod
    def setUpClass(cls) -> None:
        cls.cluster = cls.enterClassContext(local_flink.running(settings=SETTINGS))
        cls.jar = cls.cluster.upload(JAR)
        cls.cases = all_cases(Path(tempfile.mkdtemp(dir=cls.cluster.folder)))

    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=self.cluster.folder))
        self.cluster.wait_for_slots()

    def submit(self, cases: list[Case], **options: object) -> Job:
        packages = [case.package for case in cases]
        return self.cluster.submit(self.jar, "eddyline.flink.CasesJob", self.folder, *packages, **options)

    def reach(self, job: Job, third: int) -> None:
        marker = self.folder / f"reached-{third}"
        job.wait_for(f"the end of third {third}", marker.exists)
        marker.unlink()

    def let_pass(self, *thirds: int) -> None:
        for third in thirds:
            (self.folder / f"open-{third}").touch()

    def assert_rows(self, job: Job) -> None:
        self.assertEqual(job.wait_for_end(), "FINISHED", job.failures()[:1])
        lines = (
            line.split("\t", 2) for file in self.folder.glob("rows/part-*") for line in file.read_text().splitlines()
        )
        rows = defaultdict(list)
        for _, case, row in sorted(lines, key=lambda line: int(line[0])):
            rows[int(case)].append(row)
        differences = [
            difference for number, case in enumerate(self.cases) if (difference := case.difference(rows[number]))
        ]
        self.assertFalse(differences, "\n\n".join(differences))
        self.assertGreater(sum(bool(case.rows) for case in self.cases), 100)

    def test_the_corpus(self) -> None:
        self.let_pass(1, 2)
        self.assert_rows(self.submit(self.cases, parallelism=2))

    def test_the_corpus_through_a_kill_and_a_rescaling(self) -> None:
        job = self.submit(self.cases, parallelism=2)
        self.reach(job, 1)
        job.checkpoint()
        self.let_pass(1)
        self.reach(job, 2)

        self.cluster.replace_task_manager()
        # The source goes on from the checkpoint, and so comes to the same place again.
        self.reach(job, 2)
        self.assertGreaterEqual(self.cluster.get(f"{job.path}/checkpoints")["counts"]["restored"], 1)

        savepoint = job.stop_with_savepoint(self.folder / "savepoints")
        self.let_pass(2)
        self.cluster.wait_for_slots()
        job = self.submit(self.cases, parallelism=3, savepointPath=savepoint)
        self.assert_rows(job)
        self.assertEqual({vertex["parallelism"] for vertex in self.cluster.get(job.path)["vertices"]}, {1, 3})

    def test_a_savepoint_of_other_rules_is_refused(self) -> None:
        job = self.submit(self.cases[:1], parallelism=2)
        self.reach(job, 1)
        savepoint = job.stop_with_savepoint(self.folder / "savepoints")
        other = packaged("other", self.folder, [*COLD_CHAIN_FILES, "--set", "door_minutes=5"], 500)
        job = self.submit([other], parallelism=2, savepointPath=savepoint)
        self.assertEqual(job.wait_for_end(), "FAILED")
        # There is one failure, since the job is not restarted.
        [failure] = job.failures()
        self.assertIn("EddylineException: cannot restore the saved state: it is of other rules", failure)

    def flink(self, *arguments: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        shared = ["--cluster", self.cluster.address, "--shared", str(self.folder)]
        return eddyline(self.folder, "flink", *arguments, *shared, status=status)

    def test_the_command_writes_what_run_does(self) -> None:
        self.flink(*COLD_CHAIN_FILES, "-p", "3", "-o", "rows.csv")
        want = eddyline(self.folder, "run", *COLD_CHAIN_FILES, "--format", "csv").stdout
        self.assertEqual((self.folder / "rows.csv").read_text(), want)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["rows.csv"])

    def test_the_command_tells_of_a_limit_and_leaves_no_file(self) -> None:
        said = self.flink(*COLD_CHAIN_FILES, "--limit", "keys=2", "-o", "rows.csv", status=1).stderr
        self.assertRegex(said, r"error: query `\w+(#\d)?` has passed the limit of 2 keys")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_the_java_api(self) -> None:
        classes = f"{JAR}:{self.cluster.home}/lib/*"
        java = ["java", *self.cluster.java_opens, *local_flink.QUICK_START.split(), f"-Djava.io.tmpdir={self.folder}"]
        arguments = ["eddyline.flink.ApiChecks", local_flink.LOOPBACK, str(self.cluster.port), str(JAR)]
        subprocess.run([*java, "-cp", classes, *arguments], check=True, timeout=local_flink.PATIENCE_SECONDS)

    def test_the_cluster_listens_only_on_loopback(self) -> None:
        for process in self.cluster.processes:
            own = {os.path.realpath(link).rsplit("/", 1)[1] for link in Path(f"/proc/{process.pid}/fd").iterdir()}
            tables = Path(f"/proc/{process.pid}/net").glob("tcp*")
            sockets = (line.split() for table in tables for line in table.read_text().splitlines()[1:])
            hosts = {it[1].split(":")[0] for it in sockets if it[3] == "0A" and f"socket:[{it[9]}]" in own}
            self.assertTrue(hosts and hosts <= LOOPBACK_IN_PROC, hosts)


if __name__ == "__main__":
    unittest.main()

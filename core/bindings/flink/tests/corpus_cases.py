"""The corpus's cases as packaged jobs, and whether a cluster's rows are those of `eddyline run` for each key."""

import json
import os
import re
import subprocess
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

CORPUS = ["windows", "alerts", "joins", "patterns"]
COLD_CHAIN = Path("examples/cold-chain").resolve()
COLD_CHAIN_FILES = [f"{COLD_CHAIN}/rules.ccl", f"{COLD_CHAIN}/readings.csv", f"units={COLD_CHAIN}/units.csv"]


def eddyline(folder: Path, *arguments: str, status: int = 0) -> subprocess.CompletedProcess[str]:
    ran = subprocess.run([os.environ["EDDYLINE"], *arguments], cwd=folder, capture_output=True, text=True, check=False)
    assert ran.returncode == status, f"{arguments} ended with {ran.returncode}: {ran.stderr}"
    return ran


@dataclass(frozen=True)
class Case:
    name: str
    package: Path
    rows: list[str]
    # For each stream that one stage alone writes, the fields of that stage's key.
    keys: dict[str, list[str]]

    def by_key(self, rows: list[str]) -> dict[str, list[str]]:
        """A stream whose rows do not show their key has no order to check, so those are sorted."""
        groups = defaultdict(list)
        for line in rows:
            row = json.loads(line)
            key = self.keys.get(row["_stream"])
            is_shown = key is not None and all(field in row for field in key)
            groups[json.dumps([row["_stream"], [row[field] for field in key or []]]) if is_shown else ""].append(line)
        groups[""].sort()
        return groups

    def difference(self, rows: list[str]) -> str | None:
        if self.by_key(rows) == self.by_key(self.rows):
            return None
        return "\n".join([f"{self.name}: one machine gave", *self.rows[:20], "and the cluster gave", *rows[:20]])


def packaged(name: str, folder: Path, arguments: list[str], batch: int) -> Case:
    stages = defaultdict(list)
    for line in eddyline(folder, "flink", *arguments, "--stages").stdout.splitlines():
        how, queries = line.rsplit(": ", 1)
        key = re.search(r"\bby (.*)", how)
        for stream in {query.split("#")[0] for query in queries.split(", ")}:
            stages[stream].append(key[1].split(", ") if key else [])
    eddyline(folder, "flink", *arguments, "--package", "package", "--batch", str(batch))
    (folder / "package/job.jar").unlink()
    rows = eddyline(folder, "run", *arguments).stdout.splitlines()
    return Case(name, folder / "package", rows, {stream: keys[0] for stream, keys in stages.items() if len(keys) == 1})


def all_cases(parent: Path) -> list[Case]:
    """The cold chain is first. It has many keys, where the corpus has many kinds of rule."""
    (parent / "cold-chain").mkdir()
    cases = [packaged("the cold chain", parent / "cold-chain", COLD_CHAIN_FILES, 500)]
    for topic in CORPUS:
        for case in tomllib.loads(Path(f"core/tests/corpus/{topic}.toml").read_text())["case"]:
            arguments = case.get("args", [])
            # Those rules do not compile, or ask for the numbers of events, which a cluster does not have.
            if case.get("exit") or "--members" in arguments:
                continue
            folder = parent / f"case-{len(cases)}"
            folder.mkdir()
            for name, text in {"rules.ccl": case["rules"], "input.csv": case["input"], **case.get("files", {})}.items():
                (folder / name).write_text(text)
            cases.append(packaged(case["name"], folder, ["rules.ccl", "input.csv", *arguments], 1))
    return cases

"""Rules of the kinds that people write, from a CSV file to printed JSON Lines, beside the same work in Polars.

The log has ISO times, five columns and 250 long names of sensors. Each rule gives a time, a sensor and numbers.
"""

import os
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, product
from pathlib import Path

import polars as pl

from trial import fastest, processor_seconds

SENSORS = 250
ISO = "%Y-%m-%dT%H:%M:%S%.3fZ"
TIME = pl.Datetime("ms")

Frame = pl.LazyFrame
time, sensor, temp, load, state = map(pl.col, ["time", "sensor", "temp", "load", "state"])


@dataclass(frozen=True)
class Rule:
    name: str
    text: str
    # From the readings, and the file of limits.
    query: Callable[[Frame, Frame], Frame]
    # Whether it only copies times, so that Polars need not parse them.
    copies_times: bool = False


def hourly(events: Frame, _: Frame) -> Frame:
    end = time.dt.truncate("1h").dt.offset_by("1h")
    return events.group_by(end, sensor).agg(mean=temp.mean(), most=temp.max(), total=load.sum())


def threshold(events: Frame, _: Frame) -> Frame:
    warm = temp > 33
    return events.filter(warm != warm.shift(fill_value=False).over(sensor)).select(time, sensor, temp)


def as_of(events: Frame, _: Frame) -> Frame:
    """Each warning, with its sensor's last idle reading."""
    idle = pl.when(state == "idle").then(temp).forward_fill().over(sensor)
    return events.select(time, sensor, state, rise=temp - idle).filter(state == "warn", pl.col("rise") > 12).drop("state")


def sessions(events: Frame, _: Frame) -> Frame:
    visit = (time.diff() > pl.duration(minutes=1)).fill_null(True).cum_sum().over(sensor)
    visits = events.group_by(sensor, visit=visit).agg(time.last() + pl.duration(minutes=1), n=pl.len())
    return visits.select(time, sensor, "n")


def three_rises(events: Frame, _: Frame) -> Frame:
    step = temp.diff()
    rises = (step > 2) & (step.shift(1) > 2) & (step.shift(2) > 2)
    return events.filter(rises.over(sensor)).select(time, sensor, temp)


def machine(events: Frame, _: Frame) -> Frame:
    """On from a warning until the next idle reading."""
    is_on = pl.when(state == "warn").then(1).when(state == "idle").then(0).forward_fill().fill_null(0).over(sensor)
    return events.filter(is_on == 1, temp > 33).select(time, sensor, temp)


def above(name: str, value: pl.Expr, bound: float) -> Callable[[Frame, Frame], Frame]:
    return lambda events, _: events.select(time, sensor, value.over(sensor).alias(name)).filter(pl.col(name) > bound)


RULES = [
    Rule(
        "a filter on a number",
        "SELECT sensor, temp FROM r WHERE temp > 33;",
        lambda events, _: events.filter(temp > 33).select(time, sensor, temp),
        copies_times=True,
    ),
    Rule(
        "a filter on text and the hour",
        "SELECT sensor, temp FROM r WHERE state = 'warn' AND lower(sensor) LIKE '%north%' AND hour(_time) < 12;",
        lambda events, _: events.filter(
            state == "warn", sensor.cast(pl.String).str.to_lowercase().str.contains("north", literal=True), time.dt.hour() < 12
        ).select(time, sensor, temp),
    ),
    Rule(
        "a conversion of every row",
        "SELECT sensor, temp * 1.8 + 32 AS fahrenheit FROM r;",
        lambda events, _: events.select(time, sensor, fahrenheit=temp * 1.8 + 32),
        copies_times=True,
    ),
    Rule(
        "hourly totals",
        "SELECT sensor, avg(temp) AS mean, max(temp) AS most, sum(load) AS total FROM r KEEP EVERY 1 HOUR GROUP BY sensor;",
        hourly,
    ),
    Rule(
        "a mean over ten minutes",
        "SELECT sensor, avg(temp) AS mean FROM r KEEP 10 MINUTES GROUP BY sensor HAVING mean > 22.5001;",
        above("mean", temp.rolling_mean_by(time, "10m"), 22.5001),
    ),
    Rule(
        "a maximum of 100 rows",
        "SELECT sensor, max(temp) AS most FROM r KEEP 100 ROWS GROUP BY sensor HAVING most > 38;",
        above("most", temp.rolling_max(100, min_samples=1), 38),
        copies_times=True,
    ),
    Rule(
        "a median of 100 rows",
        "SELECT sensor, median(temp) AS middle FROM r KEEP 100 ROWS GROUP BY sensor HAVING middle > 21.5001;",
        above("middle", temp.rolling_median(100, min_samples=1), 21.5001),
        copies_times=True,
    ),
    Rule(
        "a jump, by `prev`",
        "SELECT sensor, temp - prev(temp) AS jump FROM r GROUP BY sensor HAVING jump > 18.001;",
        above("jump", temp.diff(), 18.001),
        copies_times=True,
    ),
    Rule("an alert", "SELECT sensor, temp FROM r GROUP BY sensor ALERT WHEN temp > 33;", threshold, copies_times=True),
    Rule("sessions", "SELECT sensor, count(*) AS n FROM r KEEP SESSION 60000500 MICROSECONDS GROUP BY sensor;", sessions),
    Rule(
        "limits from a table",
        "CREATE TABLE limits; SELECT r.sensor, r.temp FROM r JOIN limits l ON l.sensor = r.sensor WHERE r.temp > l.most;",
        lambda events, limits: events.join(limits, on="sensor").filter(temp > pl.col("most")).select(time, sensor, temp),
        copies_times=True,
    ),
    Rule(
        "an as-of join",
        """INSERT INTO warning SELECT sensor, temp FROM r WHERE state = 'warn';
        INSERT INTO idle SELECT sensor, temp FROM r WHERE state = 'idle';
        SELECT w.sensor, w.temp - i.temp AS rise FROM warning w JOIN idle i KEEP LAST PER sensor ON i.sensor = w.sensor
        WHERE w.temp - i.temp > 12;""",
        as_of,
        copies_times=True,
    ),
    Rule(
        "three rises in a row",
        """SELECT sensor, temp FROM r MATCH_RECOGNIZE (PARTITION BY sensor MEASURES LAST(temp) AS temp
        AFTER MATCH SKIP TO NEXT ROW PATTERN (UP{3}) DEFINE UP AS temp - PREV(temp) > 2);""",
        three_rises,
        copies_times=True,
    ),
    Rule(
        "a state machine",
        """CREATE WINDOW machine SCHEMA (sensor STRING, is_on INTEGER, temp FLOAT) KEEP LAST PER sensor;
        INSERT INTO machine SELECT r.sensor, CASE r.state WHEN 'warn' THEN 1 WHEN 'idle' THEN 0 ELSE coalesce(m.is_on, 0) END,
        r.temp FROM r LEFT JOIN machine m ON m.sensor = r.sensor;
        SELECT sensor, temp FROM machine WHERE is_on = 1 AND temp > 33;""",
        machine,
        copies_times=True,
    ),
]


def write_files(log: Path, limits: Path, rows: int, seed: int) -> None:
    draw = random.Random(seed)
    names = [f"plant-{draw.choice(['north', 'south', 'east'])}/line-{n % 17}/sensor-{n}" for n in range(SENSORS)]
    milliseconds = accumulate((draw.randrange(1, 200) for _ in range(rows - 1)), initial=1_772_409_600_000)
    columns = {
        "time": pl.Series(list(milliseconds)).cast(TIME),
        "sensor": draw.choices(names, k=rows),
        "temp": [round(draw.gauss(20, 5), 2) for _ in range(rows)],
        "load": draw.choices(range(1000), k=rows),
        "state": draw.choices(["ok", "warn", "idle"], [3, 1, 1], k=rows),
    }
    pl.DataFrame(columns).write_csv(log, datetime_format=ISO)
    pl.DataFrame({"sensor": names, "most": [draw.randrange(30, 36) for _ in names]}).write_csv(limits)


def idioms(rule: Rule, log: Path, limits: Path, parses_times: bool) -> Iterator[Callable[[Path], None]]:
    """Times parsed by the reader, afterwards or not at all; names as text or categories; in either engine."""

    def print_to(rows: Frame, is_streaming: bool, path: Path) -> None:
        rows = rows.select(pl.lit("result").alias("_stream"), time.alias("_time"), pl.exclude("time"))
        with path.open("wb") as file:
            rows.collect(engine="streaming" if is_streaming else "in-memory").write_ndjson(file)

    parsings = ["by the reader", "afterwards"] if parses_times else ["not at all"]
    for parsing, name, is_streaming in product(parsings, [pl.String(), pl.Categorical()], [False, True]):
        written = TIME if parsing == "by the reader" else pl.String()
        schema = {"time": written, "sensor": name, "temp": pl.Float64(), "load": pl.Float64(), "state": pl.String()}
        events = pl.scan_csv(log, schema=schema)
        if parsing == "afterwards":
            events = events.with_columns(time.str.to_datetime(ISO, time_unit="ms"))
        table = pl.scan_csv(limits, schema={"sensor": name, "most": pl.Float64()})
        yield partial(print_to, rule.query(events, table), is_streaming)


def in_polars(ways: Iterable[Callable[[Path], None]], printed: Path) -> float:
    """The processor seconds of the fastest idiom, whose rows are left in `printed`."""
    best = min(ways, key=lambda idiom: processor_seconds(partial(idiom, Path(os.devnull))))
    best(printed)
    return fastest(partial(best, Path(os.devnull)))[1]


def table(printed: bytes) -> pl.DataFrame:
    """Printed rows as a trial has them. Polars writes a time that it has parsed with a space and no zone."""
    rows = pl.read_ndjson(printed, infer_schema_length=1000)
    written = pl.col("_time").str.replace(" ", "T").str.strip_suffix("Z")
    milliseconds = written.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="ms").dt.epoch("ms")
    return rows.select(milliseconds.alias("time"), "sensor", pl.exclude("^_.*$", "sensor").cast(pl.Float64))

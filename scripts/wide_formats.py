"""The files of `bench-wide`: the same readings in each format that `eddyline run` reads."""

import gzip
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple


class Reading(NamedTuple):
    ms: int
    sensor: str
    value: str

    @property
    def iso(self) -> str:
        return datetime.fromtimestamp(self.ms // 1000, UTC).strftime(f"%Y-%m-%dT%H:%M:%S.{self.ms % 1000:03}Z")

    @property
    def json(self) -> str:
        return f'{{"time":"{self.iso}","sensor":"{self.sensor}","value":{self.value}}}'


class Format(NamedTuple):
    write: Callable[[list[Reading]], bytes]
    # It keeps the readings above 99.
    rule: str = "SELECT sensor, value FROM r WHERE value > 99;"
    flags: tuple[str, ...] = ()


def lines(header: str, line: Callable[[Reading], str], encoding: str = "utf-8") -> Callable[[list[Reading]], bytes]:
    return lambda readings: (header + "".join(line(it) + "\n" for it in readings)).encode(encoding)


def array(item: Callable[[Reading], str]) -> Callable[[list[Reading]], bytes]:
    return lambda readings: f"[{','.join(map(item, readings))}]".encode()


def plain(it: Reading) -> str:
    return f"{it.iso},{it.sensor},{it.value}"


def european(it: Reading) -> str:
    return f"{it.iso[8:10]}.{it.iso[5:7]}.{it.iso[:4]} {it.iso[11:-1]};{it.sensor};{it.value.replace('.', ',')}"


HEADER = "time,sensor,value\n"
CSV = lines(HEADER, plain)

FORMATS = {
    "CSV": Format(CSV),
    "CSV, integer times": Format(lines(HEADER, lambda it: f"{it.ms},{it.sensor},{it.value}")),
    "CSV, quoted": Format(lines(HEADER, lambda it: f'"{it.iso}","{it.sensor}",{it.value}')),
    "CSV, CRLF": Format(lines(HEADER, lambda it: plain(it) + "\r")),
    "CSV, dotted dates and decimal commas": Format(lines("time;sensor;value\n", european)),
    "CSV, with units": Format(lines(HEADER, lambda it: plain(it) + " °C")),
    "CSV, UTF-16": Format(lines(HEADER, plain, "utf-16")),
    "CSV, gzip": Format(lambda readings: gzip.compress(CSV(readings), 6)),
    "JSON Lines": Format(lines("", lambda it: it.json)),
    "JSON Lines, nested": Format(
        lines("", lambda it: f'{{"time":"{it.iso}","sensor":"{it.sensor}","data":{{"value":{it.value},"rssi":-70}}}}'),
        "SELECT sensor, data.value FROM r WHERE data.value > 99;",
    ),
    "JSON array": Format(array(lambda it: it.json)),
    "SenML": Format(
        array(lambda it: f'{{"n":"{it.sensor}","t":{it.ms / 1000},"v":{it.value}}}'), "SELECT n, v FROM r WHERE v > 99;"
    ),
    "line protocol": Format(lines("", lambda it: f"m,sensor={it.sensor} value={it.value} {it.ms}000000")),
    "`mosquitto_sub`": Format(lines("", lambda it: f"sensors/{it.sensor} {it.json}")),
    "plain log": Format(
        lines("", lambda it: f"{it.iso} {it.sensor} is {'hot' if float(it.value) > 99 else 'at'} {it.value}"),
        "SELECT line FROM r WHERE line LIKE '% hot %';",
        ("--lines",),
    ),
}

"""What the benchmarks of a live run share: a service on a Mosquitto of its own, and sensors that publish to it."""

import http.client
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

RELEASE_BUILD = Path(__file__).parent.parent / "target/release/eddyline"

# Every so many sensors, one raises `alarm` with every second reading. The delays are those of its rows.
PROBE_EVERY = 50


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def running(command: list[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, **options) as child:
        try:
            yield child
        finally:
            child.kill()


class Publisher:
    """An MQTT 3.1.1 client that only publishes, at QoS 1. Stock clients cannot keep the pace on a small machine."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # CONNECT, with a clean session, no keep-alive and no client id.
        self.socket.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
        if self.socket.recv(4, socket.MSG_WAITALL) != b"\x20\x02\x00\x00":
            sys.exit("the broker has refused the publisher")
        self.packets = 0

    def packet(self, topic: bytes, payload: bytes) -> bytes:
        self.packets += 1
        header, length = bytearray(b"\x32"), 4 + len(topic) + len(payload)
        while length > 127:
            header.append(length & 127 | 128)
            length >>= 7
        return b"".join((header, struct.pack(">BH", length, len(topic)), topic, self.packet_id(), payload))

    def packet_id(self) -> bytes:
        return (self.packets % 65535 + 1).to_bytes(2, "big")

    def send(self, packets: list[bytes]) -> None:
        self.socket.sendall(b"".join(packets))
        with suppress(BlockingIOError):
            self.socket.recv(1 << 20, socket.MSG_DONTWAIT)

    def close(self) -> None:
        self.socket.close()


class Service:
    """A run on a broker. What it prints is kept with the time that it came, and is parsed only afterwards."""

    def __init__(self, child: "subprocess.Popen[bytes]", folder: Path, broker_port: int, metrics_port: int) -> None:
        self.child, self.folder, self.broker_port, self.metrics_port = child, folder, broker_port, metrics_port
        self.chunks: list[tuple[float, bytes]] = []
        assert child.stdout
        threading.Thread(target=self.listen, args=[os.dup(child.stdout.fileno())], daemon=True).start()

    def listen(self, stdout: int) -> None:
        while chunk := os.read(stdout, 1 << 20):
            self.chunks.append((time.time(), chunk))
        os.close(stdout)

    def rows(self, stream: str) -> Iterator[tuple[float, dict[str, Any]]]:
        rest, mark = b"", f'"_stream":"{stream}"'.encode()
        for came, chunk in list(self.chunks):
            *lines, rest = (rest + chunk).split(b"\n")
            yield from ((came, json.loads(line)) for line in lines if mark in line)

    def metric(self, name: str) -> float:
        """The sum over all labels, or 0 while the service is starting."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.metrics_port)) as connection:
            try:
                connection.request("GET", "/metrics")
                lines = connection.getresponse().read().decode().splitlines()
            except ConnectionError:
                return 0
        return sum(float(line.split()[-1]) for line in lines if re.match(rf"eddyline_{name}[{{ ]", line))

    def wait_for(self, name: str, least: float) -> None:
        deadline = time.monotonic() + 120
        while (value := self.metric(name)) < least:
            if self.child.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{name} stays at {value:.0f}, below {least}:\n{(self.folder / 'log').read_text()}")
            time.sleep(0.1)

    def processor_seconds(self) -> float:
        """With that of the processes which have saved its snapshots."""
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, field: str) -> float:
        lines = Path(f"/proc/{self.child.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


@contextmanager
def serving(binary: Path, rules: str, flags: list[str]) -> Iterator[tuple[Service, Publisher]]:
    with tempfile.TemporaryDirectory() as name, open(Path(name) / "log", "w") as log:
        folder, broker_port, port = Path(name), free_port(), free_port()
        (folder / "rules.ccl").write_text(rules)
        # Without the last setting, the broker itself holds a message back for up to 40 ms.
        settings = "allow_anonymous true\nmax_queued_messages 0\nset_tcp_nodelay true\n"
        (folder / "broker.conf").write_text(f"listener {broker_port} 127.0.0.1\n{settings}")
        broker = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", str(folder / "broker.conf")]
        run = [str(binary.resolve()), "run", "rules.ccl", f"mqtt://127.0.0.1:{broker_port}/sensors/+"]
        run += ["--state", "state", "--metrics", str(port), *flags]
        with (
            running(broker, stderr=subprocess.DEVNULL),
            running(run, cwd=folder, stdout=subprocess.PIPE, stderr=log) as child,
        ):
            service = Service(child, folder, broker_port, port)
            service.wait_for("source_up", 1)
            with closing(Publisher(broker_port)) as publisher:
                yield service, publisher


class Fleet:
    """The sensors publish in turn. A message counts as sent when it is due, so a publisher that lags hides no delay."""

    def __init__(self, publisher: Publisher, sensors: int, rate: int, is_skewed: bool) -> None:
        self.publisher, self.rate, self.sent, self.lag = publisher, rate, 0, 0.0
        self.topics = [b"sensors/s%d" % sensor for sensor in range(sensors)]
        self.slow_ms = [sensor * 7919 % 1000 if is_skewed else 0 for sensor in range(sensors)]
        self.start = time.time()

    def reading(self, publisher: Publisher, sensor: int, at: float, temp: int) -> bytes:
        fields = int(at * 1e3) - self.slow_ms[sensor], sensor, temp, int((at - self.start) * 1e6)
        return publisher.packet(self.topics[sensor], b'{"time":%d,"sensor":"s%d","temp":%d,"sent":%d}' % fields)

    def run(self, seconds: float) -> None:
        last = self.sent + int(seconds * self.rate)
        while self.sent < last:
            elapsed = time.time() - self.start
            self.lag = max(self.lag, elapsed - self.sent / self.rate)
            due, packets = max(self.sent, min(last, int(elapsed * self.rate))), []
            for number in range(self.sent, due):
                turn, sensor = divmod(number, len(self.topics))
                temp = 99 if sensor % PROBE_EVERY == 0 and (turn + sensor // PROBE_EVERY) % 2 else 4
                packets.append(self.reading(self.publisher, sensor, self.start + number / self.rate, temp))
            self.publisher.send(packets)
            self.sent = due
            time.sleep(0.001)

    def delays_ms(self, service: Service, since: float, until: float) -> list[float]:
        """Of the alarms whose readings were sent between two times, in order of size."""
        alarms = (it for it in service.rows("alarm") if it[1]["_alert"] == "firing")
        times = ((came, self.start + row["sent"] / 1e6) for came, row in alarms)
        return sorted((came - sent) * 1e3 for came, sent in times if since <= sent < until)

"""What the runs on Flink and on Spark have in common."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
HOST = "127.0.0.1"
PATIENCE_SECONDS = 600
# Several JVMs start at once, on a machine that may have two cores.
LIGHT_JVM = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"

Json = dict[str, Any]


@dataclass
class Run:
    """One run of a case. Times are milliseconds from the submission of its first job."""

    state: str
    ends: list[int]
    killed: int | None
    # What the system wrote, less all that is about this machine, by the name of a file.
    files: dict[str, str]
    # Where the simulator's clock stands at that submission.
    offset: int = 0
    config: dict[str, str] = field(default_factory=dict)


class Processes:
    """Each process leads a group, so that what it has started ends with it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: list[str], env: dict[str, str]) -> None:
        with self._output(name).open("wb") as output:
            self._running[name] = subprocess.Popen(
                command,
                cwd=self._folder,
                env=os.environ | env,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def await_line(self, name: str, text: str) -> None:
        def has_printed() -> bool:
            has_ended = self._running[name].poll() is not None
            if text in self._output(name).read_text():
                return True
            if has_ended:
                raise RuntimeError(f"{name} has ended: see {self._output(name)}")
            return False

        wait_until(has_printed, f"{name} to print {text!r}")

    def join(self, name: str) -> None:
        self._running[name].wait(PATIENCE_SECONDS)

    def kill(self, name: str) -> None:
        process = self._running.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def kill_all(self) -> None:
        for name in list(self._running):
            self.kill(name)

    def _output(self, name: str) -> Path:
        return self._folder / f"{name}.out"


@contextmanager
def processes(folder: Path) -> Iterator[Processes]:
    started = Processes(folder)
    try:
        yield started
    finally:
        started.kill_all()


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.2)


def now() -> int:
    """Milliseconds since 1970, as both systems record them."""
    return time.time_ns() // 1_000_000


def sleep_until(instant: int) -> None:
    time.sleep(max(0, instant - now()) / 1000)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


def build_jar(main: str, libraries: Path, jar: Path) -> None:
    classes = jar.parent / "classes"
    sources = [HERE / f"{main}.java", HERE / "Stages.java"]
    flags = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-cp", f"{libraries}/*"]
    subprocess.run(["javac", *flags, "-d", str(classes), *map(str, sources)], check=True)
    subprocess.run(["jar", "-c", "-f", jar, "-e", main, "-C", classes, "."], check=True)

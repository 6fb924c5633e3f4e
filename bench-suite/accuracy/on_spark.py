"""Runs a case on a standalone cluster of the Spark in PyPI's pyspark."""

import json
import os
import subprocess
import sys
from pathlib import Path
from socket import gethostname
from typing import Any

from harness import (
    HOST,
    LIGHT_JVM,
    Json,
    Processes,
    Run,
    build_jar,
    free_port,
    now,
    processes,
    sleep_until,
)

VERSION = "4.3.0"
# What is bulky, or tells of this machine.
DROPPED_FIELDS = {
    *("Accumulables", "Accumulator Updates", "Task Executor Metrics", "Details", "Log Urls"),
    *("JVM Information", "Hadoop Properties", "System Properties", "Metrics Properties"),
    *("Classpath Entries", "User", "Stack Trace", "Full Stack Trace", "Failure Reason"),
    *("Shuffle Read Metrics", "Storage Level", "Scope", "Message"),
}
KEPT_PROPERTIES = ("spark.scheduler.", "spark.task.", "spark.executor.cores")


def installation() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    folder = cache / f"slotwheel/spark-{VERSION}"
    if not folder.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*install, "--target", str(folder), f"pyspark=={VERSION}"], check=True)
    return folder / "pyspark"


def start(started: Processes, case: Json, size: list[int], folder: Path) -> None:
    home, port, (workers, cores) = installation(), free_port(), size
    build_jar("SparkJobs", home / "jars", folder / "job.jar")
    # Spark takes executors with one host name to share a disk, and to be lost together.
    names = [f"worker-{number}" for number in range(1, workers + 1)]
    hosts = folder / "hosts"
    hosts.write_text("".join(f"{HOST} {it}\n" for it in ["localhost", gethostname(), *names]))
    jvm = f"{LIGHT_JVM} -Djdk.net.hosts.file={hosts}"
    env = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": HOST,
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_DAEMON_JAVA_OPTS": f"{jvm} -Dspark.master.rest.enabled=false",
    }

    def launch(name: str, main: str, *flags: str) -> None:
        command = [str(home / "bin/spark-class"), f"org.apache.spark.deploy.{main}"]
        host = name if name in names else HOST
        started.start(name, [*command, "--host", host, "--webui-port", "0", *flags], env)

    master = f"spark://{HOST}:{port}"
    launch("master", "master.Master", "--port", str(port))
    started.await_line("master", "ALIVE")
    for name in names:
        room = ["--cores", str(cores), "--memory", "1g", "--work-dir", str(folder / name)]
        launch(name, "worker.Worker", *room, master)
    for name in names:
        started.await_line(name, "Successfully registered")

    (folder / "events").mkdir()
    settings = {
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": (folder / "events").as_uri(),
        "spark.eventLog.compress": "false",
        "spark.ui.enabled": "false",
        "spark.driver.host": HOST,
        "spark.driver.extraJavaOptions": jvm,
        "spark.executor.extraJavaOptions": jvm,
        "spark.executor.cores": cores,
        "spark.cores.max": workers * cores,
        # The simulator takes a loss to be noticed at once.
        "spark.shuffle.io.maxRetries": 0,
        # The first job waits for all executors.
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "5min",
    }
    command = [str(home / "bin/spark-submit"), "--master", master]
    command += [f"--conf={key}={value}" for key, value in settings.items()]
    started.start("driver", [*command, "job.jar", *case["threads"]], env)
    started.await_line("driver", "\nready\n")


def reduced(value: Any) -> Any:
    if isinstance(value, list):
        return [reduced(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {key: reduced(item) for key, item in value.items() if key not in DROPPED_FIELDS}
    for key in kept.keys() & {"Spark Properties", "Properties"}:
        kept[key] = {name: it for name, it in kept[key].items() if name.startswith(KEPT_PROPERTIES)}
    return kept


def run(case: Json, size: list[int], kill: int | None, folder: Path) -> Run:
    with processes(folder) as started:
        start(started, case, size, folder)
        killed = None
        if kill is not None:
            sleep_until(now() + kill * 1000)
            started.kill("worker-1")
            killed = now()
        started.join("driver")

    (log,) = folder.glob("events/*/events_1_*")
    events = [reduced(json.loads(line)) for line in log.read_text().splitlines()]

    def of_kind(kind: str) -> list[Json]:
        return [event for event in events if event["Event"] == f"SparkListener{kind}"]

    origin = of_kind("JobStart")[0]["Submission Time"]
    ends = sorted(of_kind("JobEnd"), key=lambda end: end["Job ID"])
    has_succeeded = all(end["Job Result"]["Result"] == "JobSucceeded" for end in ends)
    kept = (event for event in events if event["Event"] != "SparkListenerTaskStart")
    return Run(
        "finished" if has_succeeded else "failed",
        [end["Completion Time"] - origin for end in ends],
        None if killed is None else killed - origin,
        {"events.jsonl": "".join(json.dumps(event) + "\n" for event in kept)},
        offset=origin - of_kind("ApplicationStart")[0]["Timestamp"],
    )

"""Runs a case on a standalone session cluster of stock Flink."""

import json
import re
import subprocess
import urllib.request
from pathlib import Path

from harness import (
    HERE,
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
    wait_until,
)

RESTARTS = {"restart-strategy.type": "fixed-delay"}
# How long a streaming job runs if no worker is lost.
STREAMING_MILLIS = 10_000
KEPT_PATHS = re.compile(r"/jobs/[0-9a-f]+(/vertices/[0-9a-f]+)?")


class Cluster:
    def __init__(self, folder: Path, started: Processes) -> None:
        self._folder = folder
        self._started = started
        self._port = free_port()
        fetch = HERE.parents[1] / "core/adapters/flink/fetch-flink"
        self._home = Path(subprocess.check_output([fetch], text=True).strip())

    def start(self, workers: int, slots: int, config: dict[str, str]) -> None:
        uploads = self._folder / "flink-web-upload"
        uploads.mkdir()
        build_jar("FlinkJob", self._home / "lib", uploads / "job.jar")
        settings = self._settings() | config | {"taskmanager.numberOfTaskSlots": str(slots)}
        lines = (f"{key}: {json.dumps(value)}\n" for key, value in settings.items())
        (self._folder / "config.yaml").write_text("".join(lines))
        logging = "log4j-console.properties"
        (self._folder / logging).write_text((self._home / "conf" / logging).read_text())

        self._launch("jobmanager", "jobmanager.sh")
        self._started.await_line("jobmanager", "Starting the slot manager")
        for number in range(1, workers + 1):
            name = f"worker-{number}"
            self._launch(name, "taskmanager.sh", f"-Dtaskmanager.resource-id={name}")
        wait_until(lambda: self.call("/overview")["taskmanagers"] == workers, "the workers")

    def call(self, path: str, method: str = "GET", body: Json | None = None) -> Json:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://{HOST}:{self._port}{path}", data, method=method)
        request.add_header("Content-Type", "application/json")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return dict(json.load(reply))

    def submit(self, words: str) -> str:
        reply = self.call("/jars/job.jar/run", "POST", {"programArgsList": words.split()})
        return str(reply["jobid"])

    def kill_fullest_worker(self) -> None:
        workers = self.call("/taskmanagers")["taskmanagers"]
        self._started.kill(min(workers, key=lambda worker: worker["freeSlots"])["id"])

    def archive(self, job: str) -> list[Json]:
        """Waits for the job's end."""
        folder = self._folder / "archives"

        def found() -> list[Path]:
            files = (path for path in folder.rglob(job) if path.is_file())
            return [path for path in files if path.read_bytes().endswith(b"]}")]

        wait_until(lambda: bool(found()), f"the archive of job {job}")
        return list(json.loads(found()[0].read_text())["archive"])

    def _launch(self, name: str, script: str, *flags: str) -> None:
        env = {"FLINK_CONF_DIR": str(self._folder), "FLINK_LOG_DIR": str(self._folder)}
        command = [str(self._home / "bin" / script), "start-foreground", *flags]
        self._started.start(name, command, env | {"FLINK_PID_DIR": str(self._folder)})

    def _settings(self) -> dict[str, str]:
        shipped = (self._home / "conf/config.yaml").read_text()
        modules = " ".join(re.findall(r"--add-(?:opens|exports)=\S+", shipped))
        hosts = ["jobmanager.rpc.address", "jobmanager.bind-host", "rest.address"]
        hosts += ["rest.bind-address", "taskmanager.host", "taskmanager.bind-host"]
        folders = ["io.tmp.dirs", "web.tmpdir", "web.upload.dir"]
        return {
            **dict.fromkeys(hosts, HOST),
            **dict.fromkeys(folders, str(self._folder)),
            "rest.port": str(self._port),
            "jobmanager.rpc.port": str(free_port()),
            "jobmanager.archive.fs.dir": (self._folder / "archives").as_uri(),
            "env.java.opts.all": f"{modules} {LIGHT_JVM}",
            "jobmanager.memory.process.size": "900m",
            "taskmanager.memory.process.size": "1400m",
            # The simulator takes a loss to be noticed at once.
            "heartbeat.interval": "300 ms",
        }


def run(case: Json, size: list[int], kill: int | None, folder: Path) -> Run:
    config = (RESTARTS if "kill" in case else {}) | case.get("config", {})
    with processes(folder) as started:
        cluster = Cluster(folder, started)
        cluster.start(size[0], size[1], config)
        # A session cluster has usually run a job before, and has loaded its classes.
        slots = size[0] * size[1]
        cluster.archive(cluster.submit(f"batch {slots}x2 {slots}x2"))

        jobs = [cluster.submit(case["jobs"][0]["words"])]
        origin = cluster.call(f"/jobs/{jobs[0]}")["start-time"]
        for job in case["jobs"][1:]:
            sleep_until(origin + job["at"] * 1000)
            jobs.append(cluster.submit(job["words"]))
        killed = None
        if kill is not None:
            sleep_until(origin + kill * 1000)
            cluster.kill_fullest_worker()
            killed = now() - origin
        elif case["jobs"][0]["words"].startswith("streaming"):
            sleep_until(origin + STREAMING_MILLIS)
            cluster.call(f"/jobs/{jobs[0]}?mode=cancel", "PATCH")
        archives = [cluster.archive(job) for job in jobs]

    details, files = [], {}
    for number, (job, entries) in enumerate(zip(jobs, archives, strict=True), 1):
        details += [json.loads(it["json"]) for it in entries if it["path"] == f"/jobs/{job}"]
        kept = [entry for entry in entries if KEPT_PATHS.fullmatch(entry["path"])]
        files[f"job-{number}.json"] = json.dumps({"archive": kept}) + "\n"
    state = "finished" if all(job["state"] == "FINISHED" for job in details) else "failed"
    return Run(state, [job["end-time"] - origin for job in details], killed, files, config=config)

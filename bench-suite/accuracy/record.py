#!/usr/bin/env python3
"""Runs the cases of cases.toml on real Flink and Spark, with every port on 127.0.0.1.

Each runs twice. What the system wrote of the first run goes into recordings/, beside the result
of the second and the flags with which `slotwheel simulate` should predict it.
"""

import argparse
import json
import shutil
import signal
import sys
import tempfile
import tomllib
from pathlib import Path

import on_flink
import on_spark
from harness import HERE, Json


def record(name: str, case: Json, scratch: Path) -> None:
    is_flink = name.startswith("flink")
    run = on_flink.run if is_flink else on_spark.run
    folders = [scratch / name / size for size in ("recorded", "predicted")]
    for folder in folders:
        folder.mkdir(parents=True)
    first = run(case, case["recorded"], None, folders[0])
    second = run(case, case["predicted"], case.get("kill"), folders[1])

    workers, slots = case["predicted"]
    flags = ["--like=flink"] if is_flink else []
    flags += [f"--workers={workers}", f"--slots-per-worker={slots}"]
    flags += [f"-D{key}={value}" for key, value in second.config.items()]
    if second.killed is not None:
        flags.append(f"--fail=1@{first.offset + second.killed}ms")
    real = {
        "recorded": case["recorded"],
        "predicted": case["predicted"],
        "arguments": [*first.files, *flags],
        "state": second.state,
        "ends_ms": second.ends,
    }
    folder = HERE / "recordings" / name
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in (first.files | {"real.json": json.dumps(real) + "\n"}).items():
        (folder / file).write_text(text)
    print(f"{name}: {second.state} after {max(second.ends) / 1000} s", flush=True)


def main() -> None:
    cases = tomllib.loads((HERE / "cases.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help="by default, all of them")
    parser.add_argument("--keep", action="store_true", help="keep the systems' logs")
    arguments = parser.parse_args()
    for name in set(arguments.names) - cases.keys():
        parser.error(f"there is no case {name}; choose from {', '.join(cases)}")
    # As an exception, so that the clusters are stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))

    scratch = Path(tempfile.mkdtemp(prefix="slotwheel-accuracy-"))
    print(f"The systems' logs are in {scratch} until all runs have succeeded.", flush=True)
    for name in arguments.names or cases:
        record(name, cases[name], scratch)
    if not arguments.keep:
        shutil.rmtree(scratch)


if __name__ == "__main__":
    main()

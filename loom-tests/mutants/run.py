#!/usr/bin/env python3
"""Weakens each ordering of the kernel and removes each re-check, one at a time.

Says which model catches each mutant. Fails unless the weakest survivor at each site is the one that
survivors.toml argues for. All mutants are in one build, of a copy under target/mutants, and are
chosen at run time.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sites import HERE, WORKSPACE, Site, StaleError, all_sites, write_copy

COPY = WORKSPACE / "target" / "mutants"
# These hold no race of the kernel, or are meant to fail.
SKIPPED = ("checker::", "freeze::", "_is_caught")
# The first pass is shallow, which catches most mutants at a small part of the cost.
FIRST_PASS = -2


@dataclass(frozen=True)
class Test:
    """A test of the models' binary, as it runs without a mutant."""

    name: str
    seconds: float
    sites: frozenset[str]


def build() -> Path:
    """Builds the copy's models with loom, and gives their binary."""
    settings = ["opt-level=3", "debug=false", "build-override.opt-level=0"]
    settings += ["package.loom.debug-assertions=false"]
    command = ["cargo", "test", "--no-run", "--package=slotwheel-loom", "--test=models"]
    command += ["--message-format=json-render-diagnostics", f"--target-dir={COPY / 'target'}"]
    command += [f"--config=profile.test.{setting}" for setting in settings]
    environment = os.environ | {"RUSTFLAGS": "--cfg slotwheel_loom"}
    output = subprocess.check_output(command, cwd=COPY, env=environment, text=True)
    artifacts = [json.loads(line) for line in output.splitlines()]
    return next(Path(found["executable"]) for found in artifacts if found.get("executable"))


def run(binary: Path, test: str, deeper: int, mutant: str | None) -> tuple[bool, str]:
    """Whether the test passes, and what it prints."""
    environment = os.environ | {"SLOTWHEEL_LOOM_CHILD": "1", "SLOTWHEEL_LOOM_DEEPER": str(deeper)}
    environment["SLOTWHEEL_THOROUGH"] = "1"
    if mutant:
        environment["SLOTWHEEL_MUTANT"] = mutant
    command = [str(binary), test, "--exact", "--nocapture"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    return done.returncode == 0, done.stderr


def survey(binary: Path, name: str) -> Test:
    """Runs a test unmutated, to learn its cost and the sites that its races pass."""
    start = time.monotonic()
    passes, printed = run(binary, name, FIRST_PASS, None)
    if not passes:
        sys.exit(f"{name} fails without a mutant:\n{printed}")
    sites = frozenset(re.findall(r"^passes (.*)$", printed, re.MULTILINE))
    return Test(name, time.monotonic() - start, sites)


def catcher(binary: Path, tests: list[Test], depths: list[int], mutant: str) -> Test | None:
    """The first test that fails with `mutant`."""
    for deeper in depths:
        for test in tests:
            passes, printed = run(binary, test.name, deeper, mutant)
            # A mutant may rule an outcome out, which is no fault.
            if not passes and " executions reached " not in printed:
                return test
    return None


def hunt(binary: Path, tests: list[Test], depths: list[int], site: Site) -> tuple[str | None, str]:
    """The weakest change at `site` that survives, and a line for the report."""
    passing = [test for test in tests if site.name in test.sites]
    verdicts: list[str] = []
    for change in site.changes:
        test = catcher(binary, passing, depths, f"{site.name}={change}")
        if test is None:
            return change, "; ".join([*verdicts, f"{change}: SURVIVES {len(passing)} tests"])
        verdicts.append(f"{change}: caught by {test.name}")
    return None, "; ".join(verdicts)


def argued_survivors(sites: list[Site]) -> dict[str, str]:
    """The weakest survivor of each site for which that is explained."""
    entries = tomllib.loads((HERE / "survivors.toml").read_text(encoding="utf-8"))["survivor"]
    changes = {site.name: site.changes for site in sites}
    argued: dict[str, str] = {}
    for entry in entries:
        for name, weakest in entry["weakest"].items():
            if weakest not in changes.get(name, ()):
                raise StaleError(f"survivors.toml: the kernel has no mutant {name} = {weakest}")
            if name in argued or not entry["argument"].strip():
                raise StaleError(f"survivors.toml: {name} must have one argument")
            argued[name] = weakest
    return argued


def part(text: str) -> slice:
    """Every Nth site from the Kth on, for K/N."""
    number, parts = map(int, text.split("/"))
    if not 1 <= number <= parts:
        raise ValueError(text)
    return slice(number - 1, None, parts)


def parse_arguments() -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="try only the sites whose names have one of these")
    parser.add_argument("--list", action="store_true", help="check the lists and name the sites")
    parser.add_argument("--quick", action="store_true", help="try each model at a lower bound only")
    parser.add_argument("--part", type=part, default="1/1", help="K/N: try the Kth of N parts")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="mutants to try at once")
    return parser.parse_args()


def main() -> str | None:
    """Gives the complaint, if there is one."""
    arguments = parse_arguments()
    try:
        sites = all_sites()
        argued = argued_survivors(sites)
    except StaleError as error:
        return str(error)
    chosen = [site for site in sites if any(word in site.name for word in arguments.only or [""])]
    chosen = chosen[arguments.part]
    if not chosen:
        return "no site has such a name; --list names them"
    if arguments.list:
        print("\n".join(site.name for site in chosen))
        return None

    write_copy(sites, COPY)
    binary = build()
    listing = subprocess.check_output([binary, "--list"], text=True)
    names = re.findall(r"^(.*): test$", listing, re.MULTILINE)
    names = [name for name in names if not any(word in name for word in SKIPPED)]
    depths = [FIRST_PASS] if arguments.quick else [FIRST_PASS, 0]
    caught, wrong = 0, []
    with ThreadPoolExecutor(max(arguments.jobs, 1)) as pool:
        tests = sorted(pool.map(partial(survey, binary), names), key=lambda test: test.seconds)
        verdicts = pool.map(partial(hunt, binary, tests, depths), chosen)
        for site, (weakest, line) in zip(chosen, verdicts, strict=True):
            caught += weakest is None
            listed, note = argued.get(site.name), ""
            if weakest != listed:
                wrong.append(site.name)
                note = f" (THE LIST HAS {listed or 'no survivor'})"
            print(f"{site.name:<56} {line}{note}", flush=True)
    print(f"every mutant is caught at {caught} of {len(chosen)} sites")
    # More survive at a lower bound, so a quick run can only inform.
    if wrong and not arguments.quick:
        return f"survivors.toml is wrong about: {', '.join(wrong)}"
    return None


if __name__ == "__main__":
    sys.exit(main())

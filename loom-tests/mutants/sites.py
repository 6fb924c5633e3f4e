"""Where the kernel can be mutated, and a copy of it with every mutant behind a switch."""

import re
import shutil
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKSPACE = HERE.parent.parent
KERNEL = Path("core/src")

ORDERING = re.compile(r"(?<=[( ])(?:Ordering::)?(SeqCst|AcqRel|Acquire|Release)(?=[,)])")
# What a call is made on and its method, once the brackets in it are gone.
CALL = re.compile(r"(\w+)(?:\.0)?\s*\.(\w+)$")
# The second ordering of a CAS is that of its failure.
AFTER_AN_ORDERING = re.compile(r"(SeqCst|AcqRel|Acquire|Release|Relaxed),\s*$")
BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
FUNCTION = re.compile(r"\bfn (\w+)")
SWITCH = "crate::sync::control::mutant"


@dataclass(frozen=True)
class Site:
    """One ordering or one re-check, and the text to put around it."""

    name: str
    file: Path
    start: int
    end: int
    before: str
    after: str
    #: The weaker orderings, the weakest first, or just "removed".
    changes: tuple[str, ...]


class StaleError(Exception):
    """The kernel has changed under an entry of one of the lists."""


def all_sites() -> list[Site]:
    """Every ordering above Relaxed outside `sync`, and every listed re-check."""
    files = sorted((WORKSPACE / KERNEL).rglob("*.rs"))
    files = [file for file in files if file.relative_to(WORKSPACE / KERNEL).parts[0] != "sync"]
    return _told_apart([site for file in files for site in _orderings(file)]) + list(_rechecks())


def _orderings(path: Path) -> Iterator[Site]:
    source = path.read_text(encoding="utf-8").split("#[cfg(all(test")[0]
    if not re.search(r"sync::.*Ordering", source):
        return
    file = path.relative_to(WORKSPACE / KERNEL)
    for match in ORDERING.finditer(source):
        line = source[source.rfind("\n", 0, match.start()) : match.start()].strip()
        if line.startswith(("//", "use ")):
            continue
        function = list(FUNCTION.finditer(source, 0, match.start()))[-1]
        word, method = _call(source[function.end() : match.start()])
        name = f"{file.with_suffix('').as_posix()}::{function[1]}/{word}.{method}"
        if AFTER_AN_ORDERING.search(source, function.end(), match.start()):
            name, method = f"{name}.failure", "load"
        milder = {"load": "Acquire", "store": "Release"}.get(method, "AcqRel")
        changes = ("Relaxed", milder) if match[1] == "SeqCst" else ("Relaxed",)
        before = f'{SWITCH}::ordering("NAME", '
        yield Site(name, file, match.start(), match.end(), before, ")", changes)


def _call(code: str) -> tuple[str, str]:
    """The word and the method of the call in whose arguments `code` ends."""
    while (flatter := BRACKETS.sub("", code)) != code:
        code = flatter
    if call := CALL.search(code[: code.rfind("(")]):
        return call[1], call[2]
    raise StaleError(f"an ordering is not the argument of a method: {code[-60:]}")


def _told_apart(sites: list[Site]) -> list[Site]:
    """Numbers namesakes as `1of2`. One more or fewer renames them all, so no argument slides."""
    totals, seen = Counter(site.name for site in sites), Counter[str]()
    named = []
    for site in sites:
        seen[site.name] += 1
        total = totals[site.name]
        name = f"{site.name}#{seen[site.name]}of{total}" if total > 1 else site.name
        named.append(replace(site, name=name, before=site.before.replace("NAME", name)))
    return named


def _rechecks() -> Iterator[Site]:
    listed = tomllib.loads((HERE / "rechecks.toml").read_text(encoding="utf-8"))
    for name, entry in listed.items():
        source = (WORKSPACE / KERNEL / entry["file"]).read_text(encoding="utf-8")
        context = entry["code"]
        plain = context.replace("«", "").replace("»", "")
        if source.count(plain) != 1:
            raise StaleError(f"rechecks.toml: {name}: {entry['file']} must have `{plain}` once")
        start = source.index(plain) + max(context.find("«"), 0)
        end = source.index(plain) + (context.index("»") - 1 if "»" in context else len(plain))
        mutant = entry["mutant"].replace("REMOVED", f'{SWITCH}::is_on("{name}")')
        before, after = mutant.split("…")
        yield Site(name, Path(entry["file"]), start, end, before, after, ("removed",))


def write_copy(sites: list[Site], copy: Path) -> None:
    """Copies the workspace, patched. Unchanged files keep their dates, so cargo can skip them."""
    insertions: defaultdict[Path, list[tuple[int, int, str]]] = defaultdict(list)
    for site in sites:
        # At one position, what ends there comes first, and the longer site is the outer one.
        length = site.end - site.start
        insertions[KERNEL / site.file] += [
            (site.start, (1 << 30) - length, site.before),
            (site.end, length, site.after),
        ]
    patched = {}
    for file, texts in insertions.items():
        source = (WORKSPACE / file).read_text(encoding="utf-8")
        for position, _, text in sorted(texts, reverse=True):
            source = source[:position] + text + source[position:]
        patched[file] = source
    control = KERNEL / "sync/modelled/control.rs"
    parts = [(WORKSPACE / control), HERE / "switch.rs"]
    kernel_part, switch = (part.read_text(encoding="utf-8") for part in parts)
    patched[control] = f"{kernel_part}\npub(crate) mod mutant {{\n{switch}}}\n"

    def copy_file(source: str, target: str) -> None:
        text = patched.get(Path(source).relative_to(WORKSPACE))
        content = Path(source).read_bytes() if text is None else text.encode()
        if not Path(target).exists() or Path(target).read_bytes() != content:
            Path(target).write_bytes(content)

    ignore = shutil.ignore_patterns("target", ".*", "__pycache__")
    shutil.copytree(WORKSPACE, copy, ignore=ignore, copy_function=copy_file, dirs_exist_ok=True)

"""Runs a command, and watches its time and memory."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "benchmarks" / "peers"
MANNERLY = [sys.executable, "-m", "crawler", "--no-config", "--quiet"]


@dataclass
class Usage:
    seconds: float
    megabytes: float  # peak PSS of the process and its children


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def launch(command: list[object], folder: Path, **options: object) -> subprocess.Popen[bytes]:
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment["PYTHONPATH"] = str(ROOT)
    environment["XDG_CACHE_HOME"] = str(Path(folder, "cache"))  # so that no run waits for another
    return subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, **options)


def measure(
    command: list[object],
    folder: Path,
    *,
    memory: bool = False,
    ok: tuple[int, ...] = (0,),
    **options,
) -> Usage:
    began, peak = time.monotonic(), 0.0
    with launch(command, folder, **options) as process:
        while memory and process.poll() is None:
            peak = max(peak, _megabytes(process.pid))
            time.sleep(0.1)
    if process.returncode not in ok:
        raise SystemExit(f"{command[:3]} ended with status {process.returncode}")
    return Usage(time.monotonic() - began, peak)


def _megabytes(pid: int) -> float:
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        listings = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:  # it has just ended
        return 0.0
    own = sum(int(line.split()[1]) for line in rollup.splitlines() if line.startswith("Pss:"))
    return own * 1024 / 1e6 + sum(_megabytes(int(child)) for child in " ".join(listings).split())


def table(header: list[str], rows: list[list[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)

"""Measures one contestant on one row, in a process of its own.

It prints findings as it gets them, in case it is cut off.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from . import case as cases
from . import checks, machine, memory
from .case import Answer, Case
from .contestants import CONTESTANTS, Contestant
from .workloads import ROWS, Row

MARK = "bench:"  # starts a line of findings, since peers print too
_MOST_RUNS = 30
_LONG_RUN = 20.0  # seconds: too long to spend on a second warm-up


class Task(NamedTuple):
    row: str
    scale: float
    contestant: str
    folder: str
    mode: str  # "checked", "unchecked", or "first" for the extra time that a first call takes
    seconds: float  # to spend on repeats
    constants: dict[str, int]  # of gpuclust, to set first: {"module.NAME": value}


def _stopwatch(contestant: Contestant) -> Callable[[Callable[[], Any]], tuple[Any, float]]:
    def wait() -> None:
        if contestant.memory == "torch":
            import_module("torch").cuda.synchronize()
        elif contestant.on_gpu:
            import_module("cupy").cuda.Device().synchronize()

    def timed(work: Callable[[], Any]) -> tuple[Any, float]:
        wait()
        start = perf_counter()
        found = work()
        wait()
        return found, perf_counter() - start

    return timed


def wants_more(times: list[float], budget: float) -> bool:
    """Short jobs fill the budget. Longer ones get a second and third run, for a spread, unless they are very long."""
    spent = sum(times)
    return not times or (len(times) < _MOST_RUNS and spent < budget * {1: 7, 2: 4}.get(len(times), 1))


def measure(task: Task) -> Iterator[dict[str, Any]]:
    row, contestant = ROWS[task.row].scaled(task.scale), CONTESTANTS[task.contestant]
    case, entry, timed = cases.load(row, Path(task.folder)), contestant.jobs[row.job], _stopwatch(contestant)
    if task.mode == "first":
        run = entry(case)
        yield {"first": timed(run.work)[1], "second": timed(run.work)[1]}
        return
    timed(entry(case.head(max(len(case.X) // 50, 4 * case.k, 64))).work)
    run, times = entry(case), []
    peak = memory.watch(contestant.memory)
    found, seconds = timed(run.work)
    # A compiler may still have had work to do at full size.
    if contestant.compiles and seconds < _LONG_RUN:
        found = None
        peak = memory.watch(contestant.memory)
    else:
        times.append(seconds)
        yield {"times": times, "memory": peak()}
    while wants_more(times, task.seconds):
        found = None
        found, seconds = timed(run.work)
        times.append(seconds)
        yield {"times": times, "memory": peak()}
    yield {"pools": machine.thread_pools()}
    if task.mode == "checked":
        yield {"check": _check(row, case, run.answer(found), Path(task.folder))}


def _check(row: Row, case: Case, answer: Answer, folder: Path) -> dict[str, Any]:
    if row.job in ("kmeans", "seeding"):
        return checks.kmeans(case.X, answer, import_module("cupy") if row.on_gpu else np)
    return (checks.dbscan if row.job == "dbscan" else checks.silhouette)(np.load(folder / "truth.npz"), answer)


def _set_constants(constants: dict[str, int]) -> None:
    for path, value in constants.items():
        module, _, name = path.rpartition(".")
        getattr(import_module(module), name)  # a misspelt name must not pass for a setting with no effect
        setattr(import_module(module), name, value)


def main(request: str) -> None:
    if request == "gpu":
        findings = iter([machine.gpu()])
    else:
        task = Task(**json.loads(request))
        _set_constants(task.constants)
        findings = measure(task)
    for finding in findings:
        print(f"\n{MARK}{json.dumps(finding)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])

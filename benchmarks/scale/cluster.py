"""Time, bytes and rounds of a fit on worker processes that talk over loopback."""

import json
import resource
from pathlib import Path
from typing import Any

from distributed import Client, LocalCluster, SchedulerPlugin

from benchmarks.common.docs import Row
from benchmarks.scale.command import measure
from benchmarks.scale.data import made_file
from obverse.training.sizes import spelled_size

_FILES = 8
_WARMING_BYTES = 1  # one block of rows


class _Traffic(SchedulerPlugin):
    """Counts the passes of a fit, each of which starts by sending the workers a function."""

    name = "traffic"

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}

    def transition(self, key: Any, start: str, finish: str, *_: Any, **facts: Any) -> None:
        if (start, finish) == ("processing", "memory") and str(key).startswith("obverse-function"):
            self.sizes[key] = facts["nbytes"]


def on_workers(folder: Path, kind: str, size: int, method: str, workers: int) -> Row:
    files = [made_file(folder, kind, size // _FILES, seed) for seed in range(1, _FILES + 1)]
    warming = [made_file(folder, kind, _WARMING_BYTES, seed) for seed in (1, 2)]
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=workers, **local) as cluster, Client(cluster) as client:
        options = "--target", "label", "--method", method, "-o", folder / "cluster.obv", "--json"
        command = "train", *options, "--cluster", cluster.scheduler_address
        measure(*command, *warming, limit=3600)  # the workers load their libraries and kernels
        cluster.scheduler.add_plugin(traffic := _Traffic())
        before = client.run(_spent)
        run = measure(*command, *files, limit=3600)
        after = client.run(_spent)
    seconds, sent = ([after[one][at] - before[one][at] for one in after] for at in (0, 1))
    summary = json.loads(run.output)
    return {
        "file": f"{kind}, {spelled_size(sum(file.stat().st_size for file in files))}",
        "run": method,
        "workers": str(workers),
        "terms": f"{summary['terms']:,}",
        "wall s": f"{run.seconds:.1f}",
        "each worker's CPU s": " + ".join(f"{one:.1f}" for one in sorted(seconds, reverse=True)),
        "rounds": str(len(traffic.sizes)),
        "sent through the scheduler": spelled_size(sum(traffic.sizes.values())),
        "sent by workers": spelled_size(sum(sent)),
    }


def _spent(dask_worker: Any) -> tuple[float, int]:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime, dask_worker.transfer_outgoing_bytes_total

"""Training on several devices. This process is rank 0, and starts the others for one `fit`.

Every rank gets the whole batch, computes its shard of the rows, and gathers the others'.
A loss therefore sees what it would see on one device, and need not know about ranks.
"""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory

import cloudpickle
import torch
import torch.distributed as dist
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from torch import Tensor

from hbfl.io import UserError
from hbfl.runs.console import console
from hbfl.training.quiet import quiet_libraries


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


class RankShard:
    """This rank's `rows` of so many. A rank that is left without repeats a row, to no effect."""

    def __init__(self, count: int) -> None:
        self.ranks = dist.get_world_size() if dist.is_initialized() else 1
        start, end = (count * (rank() + step) // self.ranks for step in (0, 1))
        self.rows, self.idle = slice(start, max(end, start + 1)), end == start

    def gather(self, own: Tensor) -> Tensor:
        """All ranks' values, in order. DDP averages gradients, so ours count once for each rank."""
        if self.ranks == 1:
            return own
        own = own[:0] if self.idle else own
        parts = [part.to(own.device) for part in self._all_gather(own.detach().cpu())]
        if own.requires_grad:
            parts[rank()] = own.detach() + self.ranks * (own - own.detach())
        return torch.cat(parts)

    def gather_texts(self, own: Sequence[str]) -> list[str]:
        return [text for part in self._all_gather([] if self.idle else own) for text in part]

    def _all_gather[T](self, own: T) -> list[T]:
        parts = [own] * self.ranks
        if self.ranks > 1:
            dist.all_gather_object(parts, own)
        return parts


class ExternalProcesses(LightningEnvironment):
    """Left to itself, Lightning would run the whole command again, sweep and all, for each rank."""

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return rank()


@contextmanager
def other_ranks(devices: Sequence[torch.device], work: Callable[[], object]) -> Iterator[None]:
    """Run a copy of `work` for each device but the first, in a process group with this process."""
    if len(devices) < 2:
        yield
        return
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    threads = torch.get_num_threads()
    torch.set_num_threads(each := max(1, threads // len(devices)))
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": str(each)}
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, threads)
        folder = stack.enter_context(TemporaryDirectory())
        torch.save(work, Path(folder, "work"), pickle_module=cloudpickle)
        for number in range(1, len(devices)):
            code = f"from {__name__} import serve; serve()"
            command = [sys.executable, "-c", code, folder, str(number), *map(str, devices)]
            # In a session of its own, Ctrl-C reaches it only through us.
            stack.enter_context(Popen(command, stdin=PIPE, env=env, start_new_session=True))
        _join_group(folder, 0, devices)
        stack.callback(dist.destroy_process_group)
        with lost_rank_is_an_error():
            yield


@contextmanager
def lost_rank_is_an_error() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "gloo" not in str(error).lower() and not isinstance(error, dist.DistError):
            raise
        raise UserError("The process of another device stopped. Run again to resume.") from error


def serve() -> None:
    """The life of a rank other than 0."""

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    folder, number, devices = sys.argv[1], int(sys.argv[2]), list(map(torch.device, sys.argv[3:]))
    _join_group(folder, number, devices)
    work_as_rank(Path(folder, "work"), str(devices[0]), str(devices[number]), number)
    os._exit(0)


def work_as_rank(file: Path, first: str, own: str, number: int) -> None:
    """Run what rank 0 has saved from the device `first`, in silence, on the device `own`."""
    console.quiet = True
    warnings.simplefilter("ignore")
    work = torch.load(file, map_location={first: own}, weights_only=False)
    quiet_libraries()
    try:
        with lost_rank_is_an_error():
            work()
    except UserError as error:
        sys.exit(f"Rank {number}: {error}")


def _join_group(folder: str, number: int, devices: Sequence[torch.device]) -> None:
    """The ranks meet in a private file, so no port is open to other machines."""
    dist.init_process_group(
        dist.get_default_backend_for_device(devices[0]),
        Path(folder, "group").as_uri(),
        timedelta(minutes=30),
        world_size=len(devices),
        rank=number,
    )

"""Ranks that torchrun or Slurm started. Rank 0 runs the command, and hands each fit to the rest.

So only one process holds the run folder and fills the cache, on a file system that all can read.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from itertools import count
from pathlib import Path

import cloudpickle
import torch
import torch.distributed as dist
from lightning_fabric.plugins.environments.cluster_environment import ClusterEnvironment
from lightning_fabric.plugins.environments.slurm import SLURMEnvironment
from lightning_fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from torch.distributed import PrefixStore  # type: ignore[attr-defined]
from torch.distributed.rendezvous import rendezvous

from hbfl.io import UserError
from hbfl.training.ranks import lost_rank_is_an_error, work_as_rank

_PATIENCE = timedelta(days=30)  # rank 0 may spend any time between two fits
_fits = count()


def environment() -> ClusterEnvironment | None:
    """Lightning's view of the launcher, if one has started several processes."""
    if TorchElasticEnvironment.detect():
        return TorchElasticEnvironment() if int(os.environ["WORLD_SIZE"]) > 1 else None
    several = int(os.getenv("SLURM_STEP_NUM_TASKS", "1")) > 1
    return SLURMEnvironment(auto_requeue=False) if several else None


@contextmanager
def launched() -> Iterator[None]:
    """Around a command. Every rank but 0 works here until that is done, and never enters."""
    if not (cluster := environment()):
        yield
        return
    if not cluster.global_rank():
        store = _store()
        try:
            yield
        finally:
            with suppress(dist.DistError):
                store.set(f"fit {next(_fits)}", "")
        return
    for number in _fits:
        try:
            order = _store().get(f"fit {number}").decode()
        except dist.DistError:  # under Slurm, the store ends with rank 0
            order = ""
        if not order:
            raise SystemExit(0)
        file, *devices = order.split("\0")
        own = devices[cluster.local_rank()]
        with _group(number, torch.device(own)):
            work_as_rank(Path(file), devices[0], own, cluster.global_rank())


@contextmanager
def other_nodes(
    devices: Sequence[torch.device], work: Callable[[], object], folder: Path
) -> Iterator[None]:
    """Have all other ranks run a copy of `work`, which they read from `folder`."""
    number, file = next(_fits), folder.resolve() / "work.pt"
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(work, file, pickle_module=cloudpickle)
    _store().set(f"fit {number}", "\0".join(map(str, [file, *devices])))
    try:
        with lost_rank_is_an_error(), _group(number, devices[0]):
            yield
    finally:
        file.unlink()


def check_size(devices: int, nodes: int) -> ClusterEnvironment:
    if not (cluster := environment()) or cluster.world_size() != devices * nodes:
        raise UserError(
            f"trainer.num_nodes={nodes} with trainer.devices={devices} needs {devices * nodes} "
            "processes: start the command with torchrun or srun, one for each device."
        )
    return cluster


@cache
def _store() -> PrefixStore:
    cluster = environment()
    assert cluster
    os.environ.update(MASTER_ADDR=cluster.main_address, MASTER_PORT=str(cluster.main_port))
    store, *_ = next(rendezvous("env://", cluster.global_rank(), cluster.world_size()))
    store.set_timeout(_PATIENCE)
    return PrefixStore(f"hbfl {os.getenv('TORCHELASTIC_RESTART_COUNT')}", store)


@contextmanager
def _group(number: int, device: torch.device) -> Iterator[None]:
    cluster = environment()
    assert cluster
    dist.init_process_group(
        dist.get_default_backend_for_device(device),
        store=PrefixStore(f"group {number}", _store()),
        rank=cluster.global_rank(),
        world_size=cluster.world_size(),
        timeout=timedelta(minutes=30),
    )
    _store().set_timeout(_PATIENCE)
    try:
        yield
    finally:
        dist.destroy_process_group()

"""Where PyTorch runs, and in what precision. It is imported only when a function needs it."""

import os
import re
import shutil
import sys
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from fieldguide.base.errors import InputError, require_extra

if TYPE_CHECKING:
    import torch

# NVIDIA's, AMD's, the one that Windows lends to Linux, and that of NVIDIA's embedded boards.
GPU_DRIVERS = ("/dev/nvidiactl", "/proc/driver/nvidia", "/dev/kfd", "/dev/dxg", "/dev/nvmap")

_loading_locks: dict[tuple[int, Hashable], "threading.RLock"] = {}


def loading_lock(subject: Hashable = "libraries") -> "threading.RLock":
    """Importing the networks' libraries and building a model both change state that all threads share.

    That takes seconds, so what a loaded model does at every call must lock a ``subject`` of its own instead.
    Each process has its own locks, since a forked one lacks the thread that might have held its parent's.
    """
    return _loading_locks.setdefault((os.getpid(), subject), threading.RLock())


def check_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", str(name)):
        raise InputError(f"Unknown device {name!r}. Use 'auto', 'cpu', 'cuda', 'cuda:N' or 'mps'.")


def is_cpu(name: str) -> bool:
    """Whether :func:`resolve_device` would give the CPU. Where no GPU has a driver, PyTorch is not imported."""
    if name != "auto":
        return name == "cpu"
    if find_spec("torch") is None:
        return True
    if sys.platform == "linux" and not any(map(os.path.exists, GPU_DRIVERS)):
        return True
    if sys.platform == "win32" and shutil.which("nvidia-smi") is None:
        return True
    return resolve_device(name).type == "cpu"


def resolve_device(name: str) -> "torch.device":
    """``"auto"`` is CUDA or MPS where present, else the CPU."""
    check_device_name(name)
    require_extra("torch", "torch")
    import torch

    _use_one_thread_after_forks()
    counts = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": 1 if torch.backends.mps.is_available() else 0,
        "cpu": 1,
    }
    device = torch.device(next(kind for kind, count in counts.items() if count) if name == "auto" else name)
    if (device.index or 0) >= counts[device.type]:
        raise InputError(f"The device {name!r} is not available on this machine. Use 'auto' or 'cpu'.")
    return device


@cache
def _use_one_thread_after_forks() -> None:
    """A forked process has none of the threads that PyTorch started in its parent, and would wait for them for ever."""
    import torch

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def has_fast_bfloat16(device: "torch.device") -> bool:
    """Whether the hardware computes in bf16. Emulated, it is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    # The first check also honours ATEN_CPU_CAPABILITY, the usual way to switch wide instructions off.
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def seeded(seed: int, device: "torch.device") -> Iterator[None]:
    """Seed PyTorch's global generators, which modules draw from, and restore them afterwards."""
    import torch

    gpus = [torch.cuda.current_device() if device.index is None else device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield

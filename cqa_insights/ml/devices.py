"""Select the torch device and limit the thread count."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from cqa_insights.ml.arrays import Array

_device = "cpu"


def set_device(name: str) -> None:
    """Encode and train networks on the torch device `name`. Predictions always use the CPU."""
    global _device
    if name != "cpu" and not torch.cuda.is_available():
        raise ValueError(f"DEVICE is {name!r}, but torch finds no CUDA device.")
    _device = name


def get_device() -> str:
    return _device


def to_device_tensors(*arrays: Array) -> list[torch.Tensor]:
    return [torch.as_tensor(array, dtype=torch.float32, device=_device) for array in arrays]


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Limit torch and BLAS to one thread: on a busy host, synchronizing small steps is slow."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(thread_count)

"""The tensors of PyTorch, JAX and anything else with DLPack, as NumPy arrays on the same memory."""

import sys
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

# DLPack's numbers for the CPU's memory: plain, and pinned by CUDA or ROCm.
_ON_THE_CPU = (1, 3, 11)


@lru_cache(256)
def is_tensor_type(kind: type) -> bool:
    """Arrow's arrays have DLPack too, but it cannot show their nulls."""
    return hasattr(kind, "__dlpack__") and not (issubclass(kind, np.ndarray) or hasattr(kind, "null_count"))


def is_tensor(data: Any) -> bool:
    return is_tensor_type(data.__class__)


def _is_torch(tensor: Any) -> bool:
    return isinstance(tensor, getattr(sys.modules.get("torch"), "Tensor", ()))


def needs_widening(tensor: Any) -> bool:
    """Whether NumPy cannot view it, since it holds PyTorch's bfloat16 or a float8."""
    return bool(
        _is_torch(tensor)
        and (dtype := tensor.dtype).itemsize < 4
        and dtype.is_floating_point
        and dtype is not sys.modules["torch"].float16
    )


def _is_on_the_cpu(tensor: Any) -> bool:
    try:
        return tensor.__dlpack_device__()[0] in _ON_THE_CPU
    except BufferError:
        # A JAX array that is spread over several devices.
        return all(device.platform == "cpu" for device in tensor.devices())


def _elsewhere(tensor: Any, name: str) -> TypeError:
    return TypeError(
        f"{name} is on the device {getattr(tensor, 'device', None) or tensor.__dlpack_device__()}, but "
        "hedgerow runs on the CPU; move it there first, as with .cpu() or jax.device_get()"
    )


def from_tensor(tensor: Any, name: str) -> NDArray[Any]:
    """A view, unless it `needs_widening`. Gradients do not flow through it."""
    if _is_torch(tensor):
        if not tensor.is_cpu:
            raise _elsewhere(tensor, name)
        array: NDArray[Any] = (tensor.float() if needs_widening(tensor) else tensor).numpy(force=True)
        return array
    if not hasattr(tensor, "__dlpack_device__"):
        raise TypeError(f"{name} is a {type(tensor).__name__}, which has no values; call this outside jit")
    if not _is_on_the_cpu(tensor):
        raise _elsewhere(tensor, name)
    # NumPy's DLPack lacks bfloat16, for which a library's own conversion has a type.
    if hasattr(tensor, "__array__"):
        return np.asarray(tensor)
    try:
        return np.from_dlpack(tensor)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"NumPy cannot read {name}; convert it to float32 first ({error})") from error


def viewed(data: Any, name: str) -> Any:
    """A tensor as an array, where that needs no copy. Anything else as it is."""
    return from_tensor(data, name) if is_tensor(data) and not needs_widening(data) else data


def shape_of(data: Any) -> tuple[int, ...] | None:
    """None for what is no array. One that has only DLPack or the buffer protocol need not tell its shape."""
    if (shape := getattr(data, "shape", None)) is not None:
        return tuple(shape)
    if is_tensor(data):
        return from_tensor(data, "the tensor").shape
    try:
        return memoryview(data).shape
    except TypeError:
        return None


def length_of(data: Any) -> int | None:
    """None for a single number."""
    # SciPy's sparse arrays refuse `len`.
    if is_tensor(data) or hasattr(data, "nnz"):
        return next(iter(shape_of(data) or ()), None)
    return len(data) if hasattr(data, "__len__") else None


def to_be_written(tensor: Any, name: str) -> Any:
    """A view to write through. Autograd is told, or a graph would take the new values for the old."""
    if _is_torch(tensor):
        if tensor.requires_grad:
            raise ValueError(f"{name} is written in place, so it must not require gradients")
        sys.modules["torch"].autograd.graph.increment_version(tensor)
    return viewed(tensor, name)

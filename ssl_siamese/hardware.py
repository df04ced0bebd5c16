"""Which device and number format a run uses."""

import ctypes
import platform

import torch

from ssl_siamese.errors import InputError


def pick_device(name: str = "auto", key: str = "device") -> torch.device:
    """Return the named device or, for ``auto``, the first of CUDA, MPS and the CPU."""
    if name == "auto":
        has_mps = torch.backends.mps.is_available()
        name = "cuda" if torch.cuda.is_available() else "mps" if has_mps else "cpu"
    available = ["cpu"]
    if torch.backends.mps.is_available():
        available.append("mps")
    if torch.cuda.is_available():
        available += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in available:
        raise InputError(f"{key} must be one of auto, {', '.join(available)} here, not {name!r}")
    return torch.device("cuda:0" if name == "cuda" else name)


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    """``auto`` takes bfloat16 only on a CPU that has it natively: emulated, it is far slower."""
    if precision != "auto":
        return precision == "bfloat16"
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's activations to the system, to fault them in again.

    This changes the whole process, so only the command line calls it.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # From malloc.h.
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 256 << 20)
        libc.mallopt(mmap_threshold, 32 << 20)

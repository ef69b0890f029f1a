"""These functions choose the device, number type, batch size and threads by what the machine has."""

import ctypes
import gc
import platform
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psutil
import torch

from harness.errors import HarnessError, first_line, unknown

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}

_INTERVAL_SECONDS = 1.0


@dataclass(frozen=True)
class Budget:
    """A budget is the most that one pass takes on: new tokens, sequences, and bytes of keys and values."""

    tokens: int
    sequences: int
    memory: int

    def halve(self) -> "Budget":
        return Budget(max(self.tokens // 2, 1), max(self.sequences // 2, 1), self.memory // 2)


def choose_device(name: str | None) -> str:
    """Choose one device, and try it. Under "auto" it is the first of those that the model is spread over."""
    # Unlike `is_available`, this counts a GPU whose driver is too old, which must not pass for no GPU.
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    default = "cuda" if gpus else "mps" if torch.backends.mps.is_available() else "cpu"
    chosen = default if name is None or name == "auto" else name
    for device in [chosen, *gpus[1:]] if name == "auto" else [chosen]:
        _try_device(device)
    return chosen


def _try_device(device: str) -> None:
    try:
        torch.ones(1, device=device).cpu()  # zeros would need no kernel
    except Exception as error:  # torch raises a different type for each kind of missing device
        fix = "Choose cpu, cuda, cuda:N, mps or auto with --device."
        if "no kernel image" in str(error):
            fix = "Install a build of torch for this GPU (CUDA 12.6 for a V100 or P100), or use --device cpu."
        elif "driver" in str(error):
            fix = f"Install a driver for CUDA {torch.version.cuda} or a torch for yours, or use --device cpu."
        raise HarnessError(
            f'the device "{device}" cannot be used: {first_line(error)[:120]}\n{fix}'
        ) from error


def choose_dtype(name: str | None, device: str) -> str:
    """Choose bfloat16 where the hardware multiplies it natively. Elsewhere it is no faster than float32."""
    if name is not None:
        if name not in DTYPES:
            raise unknown("number type", name, DTYPES)
        return name
    match torch.device(device).type:
        case "cuda":
            return "bfloat16" if torch.cuda.get_device_capability(device)[0] >= 8 else "float16"
        case "mps":
            return "bfloat16" if torch.backends.mps.is_macos_or_newer(14, 0) else "float16"
        case _:
            return "bfloat16" if is_native_on_cpu(torch.bfloat16) else "float32"


def is_native_on_cpu(dtype: torch.dtype) -> bool:
    features = torch.cpu.get_capabilities()
    has_bfloat16 = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return dtype == torch.float32 or (dtype == torch.bfloat16 and has_bfloat16)


def describe_device(device: str) -> str:
    """Name the device's kind and a GPU's compute capability, which decide the formats that it multiplies."""
    kind = torch.device(device).type
    return f"{kind} {torch.cuda.get_device_capability(device)}" if kind == "cuda" else kind


def choose_budget(devices: Collection[torch.device]) -> Budget:
    """Choose a budget for a model on these devices, which hold about equal shares of the keys and values."""
    if gpus := [device for device in devices if device.type == "cuda"]:
        torch.cuda.empty_cache()
        return Budget(8192, 512, int(0.6 * len(gpus) * min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus)))
    return Budget(1024, 128, int(0.3 * psutil.virtual_memory().available))


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has an exception for it. MPS and the CPU say so in a `RuntimeError`."""
    signs = ("MPS backend out of memory", "DefaultCPUAllocator")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def make_room() -> None:
    """Free any earlier model, which reference cycles may still hold, before another is loaded."""
    gc.collect()
    torch.cuda.empty_cache()
    # glibc would hand each large tensor back to the kernel, only to fault it in again.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**25)
        libc.mallopt(trim_threshold, 2**28)


class Threads:
    """A pass uses no more threads than there are cores to spare.

    Every operation waits for its slowest thread, and a pass has thousands. So one thread that shares its core
    with other work, or whose core the host withholds, holds up all the rest.
    """

    def __init__(self) -> None:
        self._cores = float(psutil.cpu_count() or 1)
        self._since = _read_clock()

    @contextmanager
    def limit(self) -> Iterator[None]:
        """Limit torch, for this block, to the cores that were lately either ours or idle."""
        now, available = _read_clock()
        if now - self._since[0] >= _INTERVAL_SECONDS:
            self._cores, self._since = (available - self._since[1]) / (now - self._since[0]), (now, available)
        most = torch.get_num_threads()
        if (fewer := max(1, int(self._cores + 0.4))) >= most:  # setting it, even unchanged, drops kernels
            yield
            return
        torch.set_num_threads(fewer)
        try:
            yield
        finally:
            torch.set_num_threads(most)


def _read_clock() -> tuple[float, float]:
    """Return the time, and the seconds that cores have spent on this process or on nothing."""
    return time.monotonic(), time.process_time() + psutil.cpu_times().idle

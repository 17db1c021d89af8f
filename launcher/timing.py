"""Time a program and write its result.json. Any program may import this: it needs only the standard library.

with Trial(device="cuda") as trial:
    with trial.setup():
        model = build().to(trial.torch_device)
    loss = trial.repeat("step_time", lambda: step(model), count=10)
    trial.output("loss", loss)
"""

import atexit
import json
import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from numbers import Real
from pathlib import Path
from typing import Any, Literal, NoReturn, Self, TypeVar
from urllib.parse import quote

__all__ = ["DEVICES", "Trial"]

DEVICES = ("cpu", "cuda", "rocm", "xpu")
_OLDEST_XPU_TORCH = (2, 6)  # older ones lack operations on XPU, or quietly run them on the CPU

_T = TypeVar("_T")


class Trial:
    """One process's measurements. Its `with` block writes result.json if it ends well or exits with 0.

    An accelerator that is absent ends the process: there is no fall-back. With no `device`, none is reported,
    and the clock waits for no GPU. `folder` defaults to LAUNCHER_TRIAL_DIR, else the working directory.
    """

    def __init__(self, device: str | None = None, folder: str | os.PathLike[str] | None = None) -> None:
        if device is not None and device not in DEVICES:
            raise SystemExit(f"Unknown device {device!r}: choose one of {', '.join(DEVICES)}.")
        self.device = device
        self.torch_device = "cuda" if device == "rocm" else device or "cpu"
        self.folder = Path(folder or os.environ.get("LAUNCHER_TRIAL_DIR") or ".").absolute()
        self.versions: dict[str, str] = {}
        self._facts: dict[str, str] = {"device": device} if device else {}
        self._metrics: dict[str, dict[str, dict[str, Any]]] = {}  # by name, then benchmark
        self._outputs: dict[str, Any] = {}
        self._devices: _UsedDevices | None = None
        self._trace = _Trace(self.folder) if os.environ.get("LAUNCHER_PROFILER") == "torch" else None
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SystemExit(f"Cannot make {self.folder}: {error.strerror}. Name another folder.") from None
        if self.torch_device != "cpu":
            self._claim_accelerator()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, trace: object) -> None:
        if self._trace:
            self._trace.save()
        if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
            self.write()

    def clock(self) -> float:
        """Return seconds on a monotonic clock, once every device in use has finished its queued work."""
        if self._devices:
            self._devices.synchronize()
        return time.perf_counter()

    @contextmanager
    def timed(self, name: str, *, gate: bool = True, period: int = 1, benchmark: str = "") -> Iterator[None]:
        """Add the block's duration to the metric `name`."""
        with self.profiled(f"{benchmark} {name}".strip()) if gate else nullcontext():
            start = self.clock()
            yield
            seconds = self.clock() - start
        self.metric(name, seconds, "s", gate=gate, period=period, benchmark=benchmark)

    def profiled(self, name: str) -> AbstractContextManager[object]:
        """Mark a block that you time with `clock`, so that `launcher explain --with torch` profiles it."""
        return self._trace.block(name) if self._trace else nullcontext()

    def setup(self, name: str = "setup_time") -> AbstractContextManager[None]:
        """Time work that happens once, such as a warm-up. It is shown, and never fails a comparison."""
        return self.timed(name, gate=False)

    def repeat(
        self, name: str, call: Callable[[], _T], count: int, *, warmup: int = 1, benchmark: str = ""
    ) -> _T:
        """Call `warmup` times untimed, then time each of `count` calls. Return the last one's result."""
        if count < 1:
            raise ValueError(f"count must be at least 1, not {count}")
        for _ in range(warmup):
            call()
        for _ in range(count):
            with self.timed(name, benchmark=benchmark):
                result = call()
        return result

    def metric(
        self,
        name: str,
        values: float | Iterable[float],
        unit: str = "",
        *,
        better: Literal["lower", "higher"] | None = "lower",
        gate: bool = True,
        period: int = 1,
        benchmark: str = "",
        sizes: Iterable[int] | None = None,
    ) -> None:
        """Add values to a metric. `better=None` makes it a fact; `sizes` gives each value's size in bytes."""
        if better not in ("lower", "higher", None):
            raise ValueError(f"better must be 'lower', 'higher' or None, not {better!r}")
        numbers = self._plain(list(values) if _is_series(values) else [values], name)  # type: ignore[arg-type]
        lists = {"values": numbers} if sizes is None else {"values": numbers, "sizes": list(map(int, sizes))}
        if sizes is not None and len(lists["sizes"]) != len(numbers):
            raise ValueError(f"{name} has {len(numbers)} values and {len(lists['sizes'])} sizes")
        kind: dict[str, Any] = {"unit": unit, "better": better, "gate": gate, "period": period}
        if benchmark:
            kind["benchmark"] = benchmark
        entry = self._metrics.setdefault(name, {}).setdefault(
            benchmark, {field: [] for field in lists} | kind
        )
        if entry.keys() != lists.keys() | kind.keys() or any(entry[field] != kind[field] for field in kind):
            raise ValueError(f"{name} was first recorded with another unit or other options")
        for field, added in lists.items():
            entry[field] += added

    def output(self, name: str, value: object) -> None:
        """Record an answer for parity: a number, nested lists and maps, or an array or tensor (as .npy)."""
        if not getattr(value, "ndim", 0):
            self._outputs[name] = self._plain(value, name)
            return
        import numpy

        array = numpy.asarray(_on_host(value))
        if not (finite := numpy.isfinite(array)).all():
            self.wrong(f"{name} has {finite.size - finite.sum()} values that are not finite")
        self._outputs[name] = f"{quote(name, safe='')}.npy"
        numpy.save(self.folder / self._outputs[name], array, allow_pickle=False)

    def wrong(self, reason: str) -> NoReturn:
        """Report a wrong answer and end the process."""
        # The launcher reads the status from result.json; a shell has only the exit status to go by.
        self._stop("wrong", reason, 0 if "LAUNCHER_TRIAL_DIR" in os.environ else 1)

    def skipped(self, reason: str) -> NoReturn:
        """Report that this point cannot be measured here, and end the process."""
        self._stop("skipped", reason, 0)

    def write(self) -> Path:
        """Write result.json whole or not at all, and return its path."""
        loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in ("numpy", "torch")}
        versions = {name: str(version) for name, version in (loaded | self.versions).items() if version}
        listed = {name: list(entries.values()) for name, entries in self._metrics.items()}
        if self._devices and (peak := self._devices.peak_memory()):
            fact = {"values": [peak], "unit": "B", "better": "lower", "gate": False}
            listed.setdefault("peak_gpu_memory", [fact])
        metrics = {name: entries if len(entries) > 1 else entries[0] for name, entries in listed.items()}
        result = self._facts | {"versions": versions, "metrics": metrics, "outputs": self._outputs}
        path = self.folder / "result.json"
        temporary = self.folder / f".result.{os.getpid()}.tmp"
        with temporary.open("w", encoding="utf-8") as file:
            json.dump(result, file, allow_nan=False)
            file.flush()
            os.fsync(file.fileno())
        return temporary.replace(path)

    def _stop(self, status: str, reason: str, exit_status: int) -> NoReturn:
        self._facts |= {"status": status, "reason": reason}
        self.write()
        print(f"{status}: {reason}", file=sys.stderr)
        raise SystemExit(exit_status)

    def _claim_accelerator(self) -> None:
        try:
            import torch
        except ImportError as error:
            self._refuse("cpu", f"torch cannot be imported ({error})")
        release = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))
        if self.device == "xpu" and release < _OLDEST_XPU_TORCH:
            oldest = ".".join(map(str, _OLDEST_XPU_TORCH))
            reason = f"device xpu needs torch {oldest} or newer, and this is torch {torch.__version__}"
            self._facts = {"device": "cpu"}
            self._stop("failed", reason, 1)
        # ROCm builds answer as torch.cuda, so only the build tells the two apart.
        built_for = {"rocm" if torch.version.hip else "cuda": torch.cuda, "xpu": getattr(torch, "xpu", None)}
        present = {name: api for name, api in built_for.items() if api and api.is_available()}
        if self.device not in present:
            found = next(iter(present), "cpu")
            self._refuse(found, f"torch {torch.__version__} finds {'only ' + found if present else 'no GPU'}")
        api = present[self.device]
        has_context = getattr(torch._C, "_cuda_hasPrimaryContext", None) if self.device == "cuda" else None
        self._devices = _UsedDevices(api, has_context)
        self._facts["device_name"] = api.get_device_name()
        if runtime := getattr(torch.version, "hip" if self.device == "rocm" else self.torch_device, None):
            self.versions[self.device] = str(runtime)

    def _refuse(self, found: str, evidence: str) -> NoReturn:
        reason = f"device {self.device} is absent: {evidence}"
        self._facts = {"device": found, "reason": reason}
        self.write()
        raise SystemExit(f"{reason}. Use a node that has one, and a torch built for {self.device}.")

    def _plain(self, value: Any, where: str) -> Any:
        """A copy in JSON's types. A value that is not finite makes the trial wrong."""
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, Mapping):
            return {str(key): self._plain(item, f"{where}.{key}") for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(item, f"{where}[{index}]") for index, item in enumerate(value)]
        if not isinstance(value, Real):
            raise TypeError(f"{where} is a {type(value).__name__}, not a number, list, map or array")
        if not math.isfinite(value):
            self.wrong(f"{where} is {value}")
        return int(value) if isinstance(value, int) else float(value)


class _UsedDevices:
    """The GPUs that this process has used. Waiting for any other would create a context on it.

    CUDA's `has_context` knows of every library's work. Elsewhere only torch's memory shows a use.
    Each reading of the clock asks about the unused ones, so to time kernels of a few microseconds, let the
    process see only its own GPUs.
    """

    def __init__(self, api: Any, has_context: Callable[[int], bool] | None) -> None:
        self._api = api
        self._has_context = has_context
        self._unused = list(range(api.device_count()))
        self._used = [self._unused.pop()] if len(self._unused) == 1 else []

    def synchronize(self) -> None:
        # Looking comes first, so that it overlaps with the work that is still queued.
        for index in list(filter(self._has_context or self._api.memory_reserved, self._unused)):
            self._unused.remove(index)
            self._used.append(index)
        for index in self._used:
            self._api.synchronize(index)
        if not self._used and not self._has_context:
            self._api.synchronize()  # another library may be using the current one

    def peak_memory(self) -> int:
        """The most bytes that torch's tensors have held on each GPU, summed. 0 where torch cannot tell."""
        peak = getattr(self._api, "max_memory_allocated", None)
        return sum(map(peak, range(self._api.device_count()))) if peak else 0


class _Trace:
    """A run of torch.profiler from the first timed block to the last, or to the most that are profiled."""

    MOST_BLOCKS = 1000

    def __init__(self, folder: Path) -> None:
        self._folder = Path(os.environ.get("LAUNCHER_TRIAL_DIR") or folder, "trial.profile")
        self._profiler: Any = None
        self._blocks = 0

    def block(self, name: str) -> AbstractContextManager[object]:
        self._blocks += 1
        if self._blocks > self.MOST_BLOCKS:
            self.save()
            return nullcontext()
        from torch import profiler

        if not self._profiler:
            self._profiler = profiler.profile()  # of the CPU and any GPU
            self._profiler.start()
            atexit.register(self.save)  # ranks that write no result have a profile too
        return profiler.record_function(f"timed: {name}")

    def save(self) -> None:
        profiler, self._profiler = self._profiler, None
        if profiler:
            profiler.stop()
            self._folder.mkdir(exist_ok=True)
            cut = ".cut" if self._blocks > self.MOST_BLOCKS else ""
            name = f"rank{os.environ.get('RANK', 0)}.{os.getpid()}{cut}.trace.json.gz"
            profiler.export_chrome_trace(str(self._folder / name))


def _is_series(values: object) -> bool:
    return isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0


def _on_host(array: Any) -> Any:
    if not hasattr(array, "detach"):
        return array
    tensor = array.detach().cpu()
    # numpy has no bfloat16 or float8; float32 holds both exactly.
    return tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor

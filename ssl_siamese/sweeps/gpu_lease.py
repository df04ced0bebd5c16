"""Share a machine's GPUs among parallel jobs. A lease is a file lock, which dies with its job."""

import getpass
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

POLL_SECONDS = 0.2


def visible_gpus() -> list[str]:
    """Return the GPUs that this process may use, by the names that the whole machine uses."""
    import torch  # Here, so that the command line starts without it.

    count = torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count))))
    return [name.strip() for name in listed.split(",")][:count]


@contextmanager
def lease_gpu(gpus: Sequence[str], jobs_per_gpu: int, locks: Path | None = None) -> Iterator[int]:
    """Wait for a free place, and yield its GPU's index in ``gpus``. Idle GPUs fill first."""
    locks = locks or Path(tempfile.gettempdir(), f"ssl-siamese-gpus-{getpass.getuser()}")
    locks.mkdir(parents=True, exist_ok=True)
    while True:
        for place in range(jobs_per_gpu):
            for index, name in enumerate(gpus):
                lock = FileLock(locks / f"{name.replace('/', '-')}.{place}.lock")
                try:
                    lock.acquire(blocking=False)
                except Timeout:
                    continue
                try:
                    yield index
                finally:
                    lock.release()
                return
        time.sleep(POLL_SECONDS)

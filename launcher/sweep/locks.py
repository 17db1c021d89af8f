"""Locks that work between machines, and that a killed process does not leave behind.

flock alone will not do: some sites' nodes refuse it, and Lustre's `localflock` holds it on one machine only.
Perlmutter and OLCF answer it with errno 524 in home and project folders. The tests only simulate that.
"""

import contextlib
import errno
import fcntl
import os
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import SoftFileLease

# A holder on another machine is taken for dead once it has not renewed its lease for this long.
LEASE_SECONDS = 60
POLL_SECONDS = 0.1


class Busy(Exception):
    """The error for a lock that another process holds."""


@contextlib.contextmanager
def exclusive(path: Path, wait: bool = True) -> Iterator[Callable[[], bool]]:
    """Hold the lock at `path`, and yield a test of whether it is still held.

    The lock is a lease file, which needs nothing but exclusive creation. flock is taken too where it works:
    it outlasts a suspended holder's lease, and it is all that launchers of the first release know.
    Without `wait`, a holder that is alive raises Busy.
    """
    with open(path, "ab") as file, contextlib.ExitStack() as held:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise Busy from None
        except OSError:
            pass
        lease = _lease(path)
        try:
            _acquire(lease, wait)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            yield lambda: True  # then nobody else has it, and `cancel` must work on a full disk
        else:
            held.callback(lease.release)
            yield lambda: lease.is_lock_held_by_us


def is_held(path: Path) -> bool:
    """Return whether `exclusive` has a holder. One on another machine counts as alive."""
    import psutil

    owner = _lease(path).owner
    here = owner and owner.hostname.partition("?")[0] == socket.gethostname()
    return in_use(path) or (owner is not None and (not here or psutil.pid_exists(owner.pid)))


def _lease(path: Path) -> "SoftFileLease":
    from filelock import SoftFileLease  # slow to import, and `status` takes no lock

    return SoftFileLease(f"{path}.lease", lease_duration=LEASE_SECONDS, heartbeat_interval=LEASE_SECONDS / 12)


def _acquire(lease: "SoftFileLease", wait: bool) -> None:
    """Without `wait`, it stays only until the holder renews its lease, and so shows that it lives."""
    from filelock import Timeout

    stamps: dict[int, float] = {}  # the lease's modification times, and when each was first seen
    while True:
        with contextlib.suppress(Timeout):
            lease.acquire(timeout=1, poll_interval=POLL_SECONDS)
            return
        with contextlib.suppress(FileNotFoundError):
            found = os.stat(lease.lock_file)
            since = stamps.setdefault(found.st_mtime_ns, time.monotonic())
            if not found.st_size and time.monotonic() - since > LEASE_SECONDS:
                _mark_abandoned(lease.lock_file, found)
                stamps.clear()  # that was no renewal
        if not wait and len(stamps) > 1:
            raise Busy


def _mark_abandoned(path: str, seen: os.stat_result) -> None:
    """Fill the empty lease of a holder that was killed before it could write its name.

    filelock never takes over an empty lease. It does take over a malformed one, safely among several waiters.
    """
    with open(path, "r+b") as file:
        now = os.fstat(file.fileno())
        if (now.st_ino, now.st_mtime_ns, now.st_size) == (seen.st_ino, seen.st_mtime_ns, 0):
            file.write(b"abandoned\n")


def show_presence(file: IO[bytes]) -> bool:
    """Mark `file` as in use while any process has this handle open. Returns whether other machines see it."""
    import psutil

    try:
        fcntl.flock(file, fcntl.LOCK_SH)
    except OSError:
        return False
    mounts = (mount for mount in psutil.disk_partitions(all=True) if "localflock" in mount.opts)
    return not any(Path(file.name).is_relative_to(mount.mountpoint) for mount in mounts)


def in_use(path: Path) -> bool:
    """Return whether some process shows its presence in this file. False where there is no flock."""
    try:
        descriptor = os.open(path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY)
    except OSError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False

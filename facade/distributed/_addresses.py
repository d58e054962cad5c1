"""Where the processes meet: reads `init_method` and the environment, and finds the coordinator."""

from __future__ import annotations

import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from facade.distributed._waiting import DistNetworkError

LOOPBACK = "127.0.0.1"


class Address(NamedTuple):
    """A numeric host and a port."""

    host: str
    port: int

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Meeting(NamedTuple):
    """This process's place in the job, and where rank 0 runs the coordinator."""

    rank: int
    size: int
    address: Address
    file: Path | None = None
    """If there is one, rank 0 chooses the port, and the others read the address here."""


def resolve(host: str, port: int) -> Address:
    """One address for a name. IPv4 comes first, so that every process takes `localhost` to mean the same."""
    if not 0 <= port < 1 << 16:
        raise ValueError(f"a port must lie between 0 and 65535, but got {port}")
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise DistNetworkError(f"the master address {host!r} cannot be resolved: {error}") from None
    return Address(str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0]), port)


def vacant(address: Address) -> Address:
    """Check that rank 0 can listen there. Port 0 is replaced by a free one.

    The coordinator would not notice: it shares a port with another job's, and crashes on any other that is taken.
    """
    try:
        with socket.create_server(address, family=address.family) as trial:
            return Address(address.host, trial.getsockname()[1])
    except OSError as error:
        advice = "the address must be one of this machine's, and the port must be free"
        raise DistNetworkError(
            f"rank 0 cannot listen on {address}: {os.strerror(error.errno or 0)}; {advice}"
        ) from None


def plan_meeting(init_method: str, rank: int, size: int) -> Meeting:
    """A `rank` or `size` of -1 is taken from the URL's query, or else from the environment."""
    url = urlsplit(init_method)
    if url.scheme not in ("env", "tcp", "file"):
        raise ValueError(f"init_method must be 'env://', 'tcp://HOST:PORT' or 'file://PATH', but got {init_method!r}")
    settings = {**os.environ, **{name.upper(): value for name, value in parse_qsl(url.query)}}

    def number(name: str) -> int:
        if name not in settings:
            raise ValueError(
                f"init_process_group: environment variable {name} expected, but not set; "
                "set it, or start the script with `python -m facade.distributed.run`"
            )
        if not settings[name].strip().isdecimal():
            raise ValueError(f"init_process_group: {name} must be a whole number, but is {settings[name]!r}")
        return int(settings[name])

    rank, size = number("RANK") if rank == -1 else rank, number("WORLD_SIZE") if size == -1 else size
    if not 0 <= rank < size:
        raise ValueError(f"init_process_group: there is no rank {rank} in a world of size {size}")
    host = settings.get("MASTER_ADDR") or LOOPBACK
    if url.scheme == "file":
        return Meeting(rank, size, resolve(host, 0), Path(unquote(url.netloc + url.path)))
    if url.scheme == "env":
        address = resolve(host, number("MASTER_PORT"))
    elif url.hostname is None or url.port is None:
        raise ValueError(f"init_method needs a host and a port, as in 'tcp://{LOOPBACK}:29500', not {init_method!r}")
    else:
        address = resolve(url.hostname, url.port)
    if address.port == 0 and size > 1:
        raise ValueError("init_process_group: the port cannot be 0, since every process must know it")
    return Meeting(rank, size, address)


def find_coordinator(meeting: Meeting, seconds: float) -> Address:
    """On rank 0, the address to listen on. Other ranks wait here until something does."""
    if meeting.rank == 0:
        address = vacant(meeting.address)
        if meeting.file is not None:
            meeting.file.write_text(f"{address.host} {address.port}\n", encoding="ascii")
        return address
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        with suppress(OSError):
            if (announced := _announced(meeting)) is not None:
                socket.create_connection(announced, left).close()
                return announced
        time.sleep(0.05)
    place = meeting.file or meeting.address
    raise DistNetworkError(f"rank {meeting.rank} did not find rank 0 at {place} within {seconds:g} seconds")


def _announced(meeting: Meeting) -> Address | None:
    if meeting.file is None:
        return meeting.address
    match meeting.file.read_text(encoding="ascii", errors="replace").split(" "):
        case [host, port] if port.endswith("\n") and port[:-1].isdecimal():
            return Address(host, int(port))
    return None

"""Start a script once for each rank, as `torchrun` does.

Each process gets RANK, LOCAL_RANK, WORLD_SIZE, LOCAL_WORLD_SIZE, MASTER_ADDR and MASTER_PORT in its environment, and
runs as under `python -m facade`, so `import torch` gives facade. If one fails, the others are stopped.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from facade.distributed._addresses import LOOPBACK, resolve, vacant
from facade.distributed._supervisor import supervise
from facade.distributed._waiting import DistError
from facade.runtime import devices

__all__ = ["main"]

_USUAL_PORT = 29500


def _process_count(text: str) -> int:
    if text not in ("auto", "cpu", "gpu"):
        count = int(text) if text.isdecimal() else 0
    else:
        gpus = 0 if text == "cpu" else len(devices.jax_devices("cuda"))
        count = gpus if gpus or text == "gpu" else os.cpu_count() or 1
    if count < 1:
        problem = "there is no GPU here" if text == "gpu" else f"expected a positive number, auto, cpu or gpu: {text!r}"
        raise argparse.ArgumentTypeError(problem)
    return count


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m facade.distributed.run", description=__doc__, allow_abbrev=False)

    def option(name: str, help: str, **settings: Any) -> None:
        parser.add_argument(*dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}"]), help=help, **settings)

    option("nproc-per-node", "processes on this machine: a number, auto, cpu or gpu", type=_process_count, default=1)
    option("nnodes", "the number of machines", type=int, default=1)
    option("node-rank", "this machine's number; rank 0 runs on machine 0", type=int, default=0)
    option("master-addr", f"the only address on which rank 0 listens (default: {LOOPBACK})", default=LOOPBACK)
    option("master-port", f"its port (default: a free one, or {_USUAL_PORT} for several machines)", type=int)
    option("standalone", "the job is on this machine only, which is the default", action="store_true")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("-m", "--module", action="store_true", help="the script is the name of a module")
    how.add_argument("--no-python", "--no_python", action="store_true", help="the script is a program; run it as it is")
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the script")
    return parser


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run the launcher with these command-line arguments, and exit with the job's status."""
    parser = _parser()
    options = parser.parse_args(args)
    machines, machine, count = options.nnodes, options.node_rank, options.nproc_per_node
    if not 0 <= machine < machines:
        parser.error(f"there is no --node-rank {machine} with --nnodes {machines}")
    if options.standalone and machines > 1:
        parser.error("--standalone is for one machine, so it cannot go with --nnodes")
    if not (options.module or options.no_python or os.path.exists(options.script)):
        parser.error(f"can't open file {options.script!r}: no such file or directory")
    python = [] if options.no_python else [sys.executable, "-u", "-m", "facade", *(["-m"] if options.module else [])]
    command = [*python, options.script, *options.arguments]
    try:
        address = resolve(options.master_addr, options.master_port or (_USUAL_PORT if machines > 1 else 0))
        shared = {
            **os.environ,
            "MASTER_ADDR": options.master_addr,
            "MASTER_PORT": str((vacant(address) if machine == 0 else address).port),
            "WORLD_SIZE": str(machines * count),
            "LOCAL_WORLD_SIZE": str(count),
            "GROUP_RANK": str(machine),
            "TORCHELASTIC_RUN_ID": "none",
        }
        ranks = enumerate(range(machine * count, (machine + 1) * count))
        sys.exit(supervise({rank: (command, shared | {"RANK": str(rank), "LOCAL_RANK": str(i)}) for i, rank in ranks}))
    except (DistError, OSError, ValueError) as error:
        sys.exit(f"facade.distributed.run: {error}")


if __name__ == "__main__":
    main()

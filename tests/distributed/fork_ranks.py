"""Runs script.py once for each rank, and leaves each one's output and exit status in files.

Importing JAX is most of a short rank's cost, so it happens once, before the ranks are forked. They exit as usual.
"""

import os
import runpy
import sys
from pathlib import Path

import facade.nn  # noqa: F401

if __name__ == "__main__":
    ranks = {}
    for rank in range(int(os.environ["WORLD_SIZE"])):
        if (pid := os.fork()) == 0:
            os.environ["RANK"] = str(rank)
            for stream, suffix in ((1, "out"), (2, "err")):
                os.dup2(os.open(f"{rank}.{suffix}", os.O_WRONLY | os.O_CREAT), stream)
            runpy.run_path("script.py", run_name="__main__")
            sys.exit()
        ranks[pid] = rank
    for _ in ranks:
        pid, status = os.wait()
        Path("status").write_text(str(os.waitstatus_to_exitcode(status)))
        os.rename("status", f"{ranks[pid]}.status")

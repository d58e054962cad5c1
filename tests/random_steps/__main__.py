"""Compile random steps, and compare them with PyTorch. With JAX_NUM_CPU_DEVICES=4 they are split over a mesh."""

import argparse
import sys

from tests.random_steps.steps import KINDS, fault_in

parser = argparse.ArgumentParser(prog="python -m tests.random_steps", description=__doc__)
parser.add_argument("kind", choices=KINDS)
parser.add_argument("--first", type=int, default=0, metavar="SEED")
parser.add_argument("--count", type=int, default=200)
parser.add_argument("--verbose", action="store_true", help="print each step before it runs, to find one that crashes")
options = parser.parse_args()

faults = 0
for seed in range(options.first, options.first + options.count):
    if fault := fault_in(options.kind, seed, lambda step: options.verbose and print(step, flush=True)):
        faults += 1
        print(fault, flush=True)
print(f"{faults} of {options.count} steps differ")
sys.exit(faults > 0)

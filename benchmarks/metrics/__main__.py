"""Prints the simulated table of docs/internals/metric-benchmark.md."""

import argparse
import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from . import baselines, product
from .worlds import Setting, World

ROWS = {
    **{f"A step of {size}": Setting((size,)) for size in (1, 2, 5)},
    **{f"A step of {size}, with offsets": Setting((size,), offsets=0.3) for size in (1, 2, 5)},
    "No step": Setting(),
    "No step, with offsets": Setting(offsets=0.3),
    "A gradual rise of 5": Setting(rise=5),
    "Two steps of 5": Setting((5, 5)),
}
METHODS = {
    "asv find": baselines.asv,
    "Pinpoint": baselines.pinpoint,
    "bisect-kit": baselines.bisect_kit,
    "bisect-xla": product.named,
}


def outcome(method, setting, seed):
    """An answer is right if it names exactly the planted steps, and wrong if it names any other commit."""
    named = METHODS[method](world := World(setting, seed))
    return Counter(right=named == set(world.steps), wrong=bool(named - set(world.steps)), cost=world.cost)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.metrics", description=__doc__)
    parser.add_argument("--worlds", type=int, default=1000, help="In each row.")
    parser.add_argument("--rows", default="", help="Only the rows that match this regex.")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    print(f"| World | {' | '.join(options.methods)} |\n{'|---' * (len(options.methods) + 1)}|")
    with ProcessPoolExecutor() as pool:
        for name, setting in ((name, setting) for name, setting in ROWS.items() if re.search(options.rows, name)):
            cells = []
            for method in options.methods:
                seen = sum(pool.map(partial(outcome, method, setting), range(options.worlds), chunksize=5), Counter())
                right, wrong, cost = (seen[each] / options.worlds for each in ("right", "wrong", "cost"))
                cells.append(f"{100 * right:.1f} / {100 * wrong:.1f} / {cost:,.0f}")
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

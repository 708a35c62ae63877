"""`make bench`: search beside its peers, indexing, every interface, and a cluster."""

import argparse
import subprocess
import sys

from tests.benchmarks.stock import BUILD


def run(module, *arguments):
    print(f"\n## {module}\n", flush=True)
    command = [sys.executable, "-m", f"tests.benchmarks.{module}", *map(str, arguments)]
    subprocess.run(command, check=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--images", type=int, default=10_000, help="real crops in the large collection")
images, rows = parser.parse_args().images, BUILD / "kernels.json"
BUILD.mkdir(parents=True, exist_ok=True)
run("kernels", "--real", images, "--images", 10 * images, "--json", rows)
run("plot", rows, BUILD / "search-time.png")
for name in ("million", "indexing", "interfaces", "cluster", "workers", "materials"):
    run(name, "--images", images)
run("places")
run("starting")

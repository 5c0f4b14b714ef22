"""python -m benchmarks [--small] [--peers PYTHON] [--chart FILE] [PART...]"""

import argparse
import os
import platform
from pathlib import Path

from benchmarks import database, efficiency, limiter, manuals, nights, rendering, scale

PARTS = {
    part.__name__.split(".")[1]: part
    for part in (manuals, efficiency, scale, nights, rendering, limiter, database)
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--small", action="store_true", help="only check that each part runs")
    parser.add_argument("--peers", type=os.path.abspath, help="a Python that has the peers")
    parser.add_argument("--chart", type=Path, help="draw the manuals' times into this SVG file")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in options.parts or PARTS:
        print(f"\n## {PARTS[name].__doc__.splitlines()[0]}\n", flush=True)
        PARTS[name].run(options)


main()

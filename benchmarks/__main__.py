import sys
from importlib import import_module

NAMES = [
    "scan",
    "calls",
    "worker",
    "latency",
    "serving",
    "memory",
    "tables",
    "simulator",
    "restore",
    "console",
    "pull",
]

for name in sys.argv[1:] or NAMES:
    module = import_module(f"benchmarks.{name}")
    print(f"\n{name}: {module.__doc__}", flush=True)
    module.main()

"""What the benchmarks share. Each module here has a `main()` that prints Markdown tables."""

import platform
import time
from pathlib import Path

SHARED = Path(__file__).parents[3] / "shared"
INSTRUCTIONS = {"own": {}}
if platform.machine() in ("x86_64", "AMD64"):
    INSTRUCTIONS["AVX2"] = {
        "NUMBA_CPU_NAME": "znver3",
        "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2",
    }
"""The environments in which Numba uses all of the processor's instructions, or only AVX2."""


def best_time(job, repeats=3):
    """Return the shortest wall time of `job()`, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def print_table(title, rows):
    """Print dictionaries with the same keys as a Markdown table, each as it comes."""
    print(f"\n### {title}\n", flush=True)
    for number, row in enumerate(rows):
        for line in ([row, ["---"] * len(row)] if number == 0 else []) + [row.values()]:
            cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in line)
            print("| " + " | ".join(cells) + " |", flush=True)

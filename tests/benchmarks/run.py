"""Time every feature beside its peer, and print Markdown.

python tests/benchmarks/run.py [TOPIC ...]

Each topic runs in a process of its own, so that none warms up another.
"""

import subprocess
import sys
import time
from pathlib import Path

TOPICS = {
    "rendering": [],
    "dynamics": ["speed"],
    "segmentation": [],
    "reading": [],
    "evaluation": ["large frames"],
    "fusion": [],
    "interfaces": [],
    "app": [],
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(TOPICS):
        sys.exit(f"There is no topic {unknown.pop()}; choose from {', '.join(TOPICS)}")
    for topic in sys.argv[1:] or TOPICS:
        print(f"\n## {topic.capitalize()}", flush=True)
        script = Path(__file__).with_name(f"{topic}.py")
        start = time.perf_counter()
        subprocess.run([sys.executable, script, *TOPICS[topic]], check=True)
        print(f"\n({time.perf_counter() - start:.0f} s)", flush=True)

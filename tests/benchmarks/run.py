"""Time every feature beside its peer, and print Markdown.

python tests/benchmarks/run.py [TOPIC ...]

Each topic runs in a process of its own, so that none warms up another.
"""

import subprocess
import sys
from pathlib import Path

TOPICS = {
    "rendering": [],
    "dynamics": ["memory", "speed", "full"],
    "segmentation": [],
    "reading": [],
    "evaluation": [],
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
        subprocess.run([sys.executable, script, *TOPICS[topic]], check=True)

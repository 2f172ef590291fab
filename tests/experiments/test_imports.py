import subprocess
import sys


def test_help_imports_nothing_heavy():
    code = "import sys, embryosim.experiments.commands.cli;"
    code += "print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_importing_a_benchmark_leaves_multiprocessing_as_it_was():
    code = "import multiprocessing; from embryosim.experiments import Benchmark;"
    code += "print(multiprocessing.get_start_method(allow_none=True))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "None"

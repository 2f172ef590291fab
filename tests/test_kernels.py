import subprocess
import sys

from numba.core.caching import CacheImpl

from embryosim.agents.support.kernels import kernel

HELPER = """
from embryosim.agents.support.kernels import inlined

@inlined
def value():
    return {}
"""
CALLER = """
from embryosim.agents.support.kernels import kernel
from embryosim.extra.helper import value

@kernel
def answer():
    return value()
"""


def test_a_cached_kernel_is_reused_until_a_helper_in_another_file_changes(tmp_path):
    package = tmp_path / "embryosim" / "extra"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)
    code = (
        "from embryosim.extra.caller import answer; print(answer(), len(answer.stats.cache_hits))"
    )

    def answer_and_hits(value):
        (package / "helper.py").write_text(HELPER.format(value))
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert [answer_and_hits(value) for value in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_a_kernel_runs_where_no_folder_can_hold_its_cache(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert kernel(lambda x: x + 1)(1) == 2

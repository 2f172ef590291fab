import doctest
import inspect
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
KEYWORDS = runpy.run_path(str(ROOT / "docs" / "make_keywords.py"))
EXPORTS = {
    f"{package}.{name}": export
    for package in KEYWORDS["PACKAGES"]
    for name, export in KEYWORDS["exports"](package).items()
}


@pytest.mark.parametrize("name", EXPORTS)
def test_help_shows_every_parameter_with_its_type(name):
    export = EXPORTS[name]
    for parameter in inspect.signature(export).parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert parameter.annotation is not parameter.empty
        assert parameter.name in export.__doc__
    if inspect.isfunction(export) and inspect.signature(export).return_annotation is not None:
        assert "Returns\n" in export.__doc__ or "Yields\n" in export.__doc__


@pytest.mark.parametrize("name", EXPORTS)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export = EXPORTS[name]
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(export), {}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert tried and not failed


@pytest.mark.parametrize("package", KEYWORDS["PACKAGES"])
def test_the_stub_of_the_keywords_is_current(package):
    pytest.importorskip("ruff")
    path = ROOT / package / "keywords.pyi"
    assert (path.read_text("utf-8") if path.exists() else None) == KEYWORDS["stub"](package)

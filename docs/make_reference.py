"""Write reference.md from the docstrings of the exports."""

import inspect
import re
import runpy
import textwrap
from importlib import import_module
from pathlib import Path

KEYWORDS = runpy.run_path(str(Path(__file__).with_name("make_keywords.py")))
INTRODUCTION = """\
# Reference

Everything that the five packages export. `python docs/make_reference.py` writes this page from the
docstrings, which `help()` shows too. The tests run every example.
"""
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
ENTRY = re.compile(r"^(\S.*)\n?((?:[ \n].*\n?)*)", re.MULTILINE)


def call(name, export):
    """Return how an export is called, with `**settings` for those that settings.md lists."""
    function = export.__init__ if inspect.isclass(export) else export
    settings = [keyword.name for keyword in getattr(function, "__keywords__", ("", []))[1]]
    parameters = [
        parameter.replace(annotation=parameter.empty, default=shown(parameter))
        for parameter in inspect.signature(export).parameters.values()
        if parameter.name not in [*settings, "self"]
    ]
    if settings:
        parameters.append(inspect.Parameter("settings", inspect.Parameter.VAR_KEYWORD))
    line = f"{name}{inspect.Signature(parameters)}"
    return textwrap.fill(line, 100, subsequent_indent="    ")


def shown(parameter):
    """Return a default whose text is the same in every run."""
    default = parameter.default
    if default is parameter.empty or type(default) in (str, bool, int, float, tuple, type(None)):
        return default
    name = getattr(default, "__name__", "...").replace("<lambda>", "...")
    return type("Default", (), {"__repr__": lambda self: name})()


def section(heading, text):
    if heading == "Examples":
        return f"```pycon\n{text.strip()}\n```"
    entries = [
        (head.partition(" : "), " ".join(body.split())) for head, body in ENTRY.findall(text)
    ]
    if heading == "Other Parameters":
        names = ", ".join(f"`{name}`" for (name, _, _), _ in entries)
        return textwrap.fill(f"**[Settings](settings.md):** {names}.", 100)
    if heading in ("Notes", "References"):
        return text.strip()
    items = [f"- `{name}`{f' ({kind})' * bool(kind)}: {body}" for (name, _, kind), body in entries]
    return "\n".join([f"**{heading}**\n", *items])


def members(export):
    """Return a line for each public method and property that a class defines."""
    lines = []
    for name, member in vars(export).items() if inspect.isclass(export) else ():
        is_method = inspect.isroutine(member) and not hasattr(member, "attrname")
        if name[0] != "_" and (is_method or hasattr(member, "fget") or hasattr(member, "attrname")):
            summary = " ".join((inspect.getdoc(member) or "").partition("\n\n")[0].split())
            used = " ".join(call(name, getattr(export, name)).split()) if is_method else name
            lines += [f"- `{used}`: {summary}"] * bool(summary)
    return ["\n".join(["**Members**\n", *lines])] * bool(lines)


def entry(name, export):
    summary, *rest = SECTION.split(inspect.getdoc(export))
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    example = section("Examples", sections.pop("Examples", ""))
    parts = [f"### `{name}`", f"```text\n{call(name, export)}\n```", summary.strip()]
    return [*parts, *(section(*item) for item in sections.items()), *members(export), example]


def page():
    parts = [INTRODUCTION.strip()]
    for package in reversed(KEYWORDS["PACKAGES"]):
        exports = KEYWORDS["exports"](package)
        parts += [f"## `embryosim.{package}`", import_module(f"embryosim.{package}").__doc__]
        parts.append(" · ".join(f"[`{name}`](#{name.lower()})" for name in exports))
        for name, export in exports.items():
            parts += entry(name, export)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page(), "utf-8")

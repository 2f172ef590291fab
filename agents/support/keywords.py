"""Show settings, which are declared once in a pydantic model, as a function's own keywords."""

import inspect
import operator
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

_Function = TypeVar("_Function", bound=Callable[..., Any])
_LATER_SECTIONS = ("Attributes", "Raises", "See Also", "Notes", "References", "Examples")


def takes_settings(*models: type[BaseModel]) -> Callable[[_Function], _Function]:
    """Replace `**settings` by the fields of `models`, in the signature and in the docstring.

    Decorate a function, or a class whose `__init__` takes the settings. Editors read no
    decorators, so annotate the settings as `"Unpack[SomeKeywords]"`: `docs/make_keywords.py` writes
    that type into the package's `keywords.pyi`.
    """

    def decorate(target: Any) -> Any:
        function: Any = vars(target)["__init__"] if isinstance(target, type) else target
        signature = inspect.signature(function)
        *own, settings = signature.parameters.values()
        fields = {
            name: field
            for model in models
            for name, field in model.model_fields.items()
            if name not in signature.parameters
        }
        added = [_parameter(name, field) for name, field in fields.items()]
        function.__signature__ = signature.replace(parameters=[*own, *added])
        function.__keywords__ = function.__annotations__.pop(settings.name), added
        function.__annotations__ |= {keyword.name: keyword.annotation for keyword in added}
        if isinstance(target, type):
            target.__signature__ = inspect.Signature([*own[1:], *added])  # type: ignore[attr-defined]
        target.__doc__ = with_fields(target.__doc__, "Other Parameters", fields)
        return target

    return decorate


def type_name(annotation: Any) -> str:
    """Return a type as it is written in code, without the names of its modules."""
    text = inspect.formatannotation(annotation)
    for module in ("collections.abc.", "typing.", "os."):
        text = text.replace(module, "")
    return text.replace("NoneType", "None")


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    default = None if isinstance(field.default, BaseModel) else field.default
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=_accepted(field.annotation))


def _accepted(annotation: Any) -> Any:
    """Return the type that pydantic accepts for `annotation`, without its constraints."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _accepted(arguments[0])
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(_accepted, arguments))
    if origin is tuple:
        return Sequence[_accepted(arguments[0])]  # type: ignore[misc]
    if origin is dict or (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return Mapping[str, Any]
    return str | PathLike[str] if annotation is Path else annotation


def with_fields(docstring: str | None, heading: str, fields: Mapping[str, FieldInfo]) -> str:
    """Return a numpydoc docstring with a further section that describes `fields`."""
    docstring, lines = inspect.cleandoc(docstring or ""), [heading, "-" * len(heading)]
    for name, field in fields.items():
        keyword, meaning = _parameter(name, field), " ".join((field.description or "").split())
        default = "optional" if keyword.default is None else f"default {keyword.default!r}"
        lines.append(f"{name} : {type_name(keyword.annotation)}, {default}")
        lines += textwrap.wrap(meaning, 92, initial_indent="    ", subsequent_indent="    ")
    starts = (docstring.find(f"\n\n{later}\n---") for later in _LATER_SECTIONS)
    end = min((start for start in starts if start >= 0), default=len(docstring))
    return docstring[:end] + "\n\n" + "\n".join(lines) + docstring[end:]

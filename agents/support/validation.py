"""What every package's settings share: how strict they are, and one line for a wrong one."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from embryosim.agents.support.keywords import with_fields

_Model = TypeVar("_Model", bound=BaseModel)


class Settings(BaseModel):
    """Each attribute's docstring gives its meaning and unit."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """List the settings in the docstring, where `help()` shows them."""
        if "Parameters\n" not in (cls.__doc__ or ""):
            cls.__doc__ = with_fields(cls.__doc__, "Parameters", cls.model_fields)


def validated(model: type[_Model], values: Any) -> _Model:
    """Build settings, and name the first wrong one in one line."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise ValueError(one_line(error, model)) from None


def one_line(error: ValidationError, model: type[BaseModel]) -> str:
    """Say which setting of `model`, or of one of its sections, is wrong and why."""
    first = error.errors()[0]
    if first["type"] in ("extra_forbidden", "invalid_key"):
        return f"There is no setting {'.'.join(map(str, first['loc']))!r}"
    cause = first["msg"].removeprefix("Value error, ")
    fields, names = model.model_fields, []
    for name in map(str, first["loc"]):
        field = fields[name]
        names.append(name)
        if not isinstance(field.default, BaseModel):
            break
        fields = type(field.default).model_fields
    else:  # a check of several settings names them itself
        if first["type"] == "value_error" or not names:
            return cause
    if first["type"] in ("missing", "tuple_type", "too_long") and field.description:
        cause = cause.replace("Field required", "too few values")
        cause += f" ({' '.join(field.description.split())})"
    key = ".".join(names)
    return f"The setting {key} cannot be {first['input']!r}: {cause[:1].lower()}{cause[1:]}"

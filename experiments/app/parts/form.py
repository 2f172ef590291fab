"""Labelled controls. The browser sends what was typed, and only this file turns it into values."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args, get_origin

from pydantic.fields import FieldInfo

from embryosim.experiments.app.parts.notice import Notice
from embryosim.experiments.app.parts.part import Part, State

_INTEGER = r"[-+]?[0-9]{1,30}"
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?"


@dataclass(frozen=True)
class Control:
    name: str
    label: str
    kind: Literal["number", "numbers", "text", "choice", "switch"] = "number"
    value: Any = None
    help: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    """The text that is shown for each value."""
    slider: Sequence[float] = ()
    """The values that a slider stops at. Others can be typed."""
    live: bool = False
    """Whether the slider acts while it is dragged."""
    inert: str = ""
    """Why the control has no effect now."""
    placeholder: str = "auto"
    takes: Sequence[str] = ()
    """The settings that can be typed into this box as name=value."""
    check: Callable[[Any], Any] = lambda value: value
    """Returns what to keep of a value that was entered, or refuses it."""

    @classmethod
    def of(cls, name: str, label: str, setting: FieldInfo, **more: Any) -> Self:
        """Return the control for a setting, with its meaning and its choices."""
        own: dict[str, Any] = {"help": " ".join((setting.description or "").split())}
        if get_origin(setting.annotation) is Literal:
            own |= {"kind": "choice", "choices": listed(get_args(setting.annotation))}
        elif setting.annotation is bool:
            own["kind"] = "switch"
        return cls(name, label, **own | more)

    def parsed(self, text: str) -> Any:
        """Return the value that `text` spells out; None if it is empty."""
        if self.kind == "choice" and text not in self.choices:
            raise ValueError(f"“{text}” is not among the choices")
        if self.kind == "switch":
            return text == "true"
        if not (text := text.strip()) or text == self.placeholder == "auto":
            return None
        if self.kind == "numbers":
            return self.check(tuple(map(_number, text.split(","))))
        return self.check(_number(text) if self.kind == "number" else text)


Controls = Callable[[], Sequence[Control]]


class Form(Part):
    """Shows `controls()`, and hands each entry to `apply`.

    An entry that is refused stays in its box with the cause, until it is corrected or dismissed.
    """

    doing = "Applying the change"

    def __init__(
        self, notice: Notice, controls: Controls, apply: Callable[[str, Any], None]
    ) -> None:
        super().__init__("form")
        self.refused: dict[str, State] = {}
        self._notice, self._controls, self._apply = notice, controls, apply

    def update(self) -> None:
        with self.lock:
            self.show(controls=[self._described(control) for control in self._controls()])

    def answer(self, message: State, pieces: list[bytes]) -> None:
        self.enter(message["name"], message.get("text"))

    def enter(self, name: str, text: str | None) -> None:
        """Take in the `text` of a control, or with None, dismiss what it holds."""
        self.refused.pop(name, None)
        try:
            for control in self._controls():
                if control.name == name and text is not None:
                    self._apply(name, control.parsed(text))
        except Exception as error:
            self.refused[name] = {"text": text, "refusal": self._notice.explain(error)}

    def check(self) -> None:
        """Keep an action from running on other values than those that the page shows."""
        for control in self._controls():
            if control.name in self.refused:
                cause = self.refused[control.name]["refusal"]
                raise ValueError(f"Correct or dismiss the entry in {_title(control)}. {cause}")

    def phrases(self) -> dict[str, str]:
        controls = self._controls()
        typed = {name: f"“{name}” (in {_title(c)})" for c in controls for name in c.takes}
        return typed | {control.name.rpartition(".")[2]: _title(control) for control in controls}

    def _described(self, control: Control) -> State:
        state = vars(control) | {
            "value": None,
            "check": None,
            "text": as_text(control.value),
            "help": self._notice.words(control.help),
            "choices": list(control.choices.items()),
            "slider": list(control.slider),
        }
        return state | self.refused.get(control.name, {})


class Options(Form):
    """A form that keeps its own values. A control's `value` is its default.

    `accept` is told of each change, with all that is then entered, and may refuse.
    """

    def __init__(
        self, notice: Notice, controls: Controls, accept: Callable[[State], None] = lambda _: None
    ) -> None:
        super().__init__(notice, self._filled, self._keep)
        self.entered: State = {}
        self._offered, self._accept = controls, accept

    def __getitem__(self, name: str) -> Any:
        return next(control.value for control in self._filled() if control.name == name)

    def clear(self, *names: str) -> None:
        """Take back these entries, or without any `names`, all."""
        for name in names or [*self.entered, *self.refused]:
            self.entered.pop(name, None)
            self.refused.pop(name, None)

    def _filled(self) -> list[Control]:
        return [replace(c, value=self.entered.get(c.name, c.value)) for c in self._offered()]

    def _keep(self, name: str, value: Any) -> None:
        entered = {k: v for k, v in (self.entered | {name: value}).items() if v is not None}
        if entered != self.entered:
            self._accept(entered)
            self.entered = entered


def must(test: Callable[[Any], bool], refusal: str) -> Callable[[Any], Any]:
    """Return a control's `check` that refuses the values which fail `test`."""

    def check(value: Any) -> Any:
        if not test(value):
            raise ValueError(refusal.format(value))
        return value

    return check


def listed(values: Iterable[str]) -> dict[str, str]:
    """Return choices that are shown as they are."""
    return {value: value for value in values}


def stops(least: float, greatest: float, step: float) -> list[float]:
    """Return a slider's even stops."""
    return [round(least + i * step, 9) for i in range(round((greatest - least) / step) + 1)]


def as_text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(map(as_text, value))
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={item}" for name, item in value.items())
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else value.name if isinstance(value, Path) else str(value)


def _number(text: str) -> float:
    text = text.strip().replace("−", "-")
    if not re.fullmatch(_NUMBER, text):
        advice = "; write decimals with a point, as in 0.3" * ("," in text)
        raise ValueError(f"“{text}” is not a number{advice}")
    return int(text) if re.fullmatch(_INTEGER, text) else float(text)


def _title(control: Control) -> str:
    return f"“{control.label.partition(',')[0]}”"

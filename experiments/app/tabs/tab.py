"""What all tabs have in common."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from embryosim.experiments.app.background import Refresher
from embryosim.experiments.app.cover_run import CoverRun
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.app.experiment import Experiment
from embryosim.experiments.app.parts.form import Control, Form
from embryosim.experiments.app.parts.job import Job
from embryosim.experiments.app.parts.part import Box, Part


class Tab:
    """A subclass sets `sidebar` and `main`, and fills `view` and its other displays in `draw`."""

    name: ClassVar[str]
    uses_config: ClassVar[bool] = True
    sidebar: Sequence[Part | Box] = ()
    main: Sequence[Part | Box]
    job: Job | None = None

    def __init__(self, experiment: Experiment, view: Part) -> None:
        self.experiment, self.view = experiment, view
        self.launch, self.notice = experiment.launch, experiment.notice
        self.values: dict[str, Any] = {}
        """Those of the controls that change no setting of the config."""
        self.refresh = Refresher(self.redraw)

    @property
    def run(self) -> EmbryoRun | CoverRun | None:
        """What play, step and reset act on."""
        return None

    def reset(self) -> None:
        self.experiment.replace_run()

    def opened(self) -> None:
        """Prepare for being shown."""

    def draw(self) -> None:
        raise NotImplementedError

    def redraw(self) -> None:
        """Draw, or say in the view's place why that cannot be done."""
        try:
            self.draw()
        except Exception as error:
            self.view.show({"error": self.notice.explain(error)})

    def form(
        self,
        controls: Callable[[], Sequence[Control]],
        check: Callable[[str, Any], Any] = lambda name, value: value,
    ) -> Form:
        """Return a form for `values`. A control's own value is its default.

        `check` returns the value to keep, or refuses it.
        """
        defaults = {control.name: control.value for control in controls()}
        self.values |= defaults

        def filled() -> list[Control]:
            return [replace(control, value=self.values.get(control.name)) for control in controls()]

        def apply(name: str, value: Any) -> None:
            self.values[name] = check(name, defaults.get(name) if value is None else value)

        form = Form(self.notice, filled, apply)
        form.on_entry = self.experiment.changed
        return form

    def check_idle(self) -> None:
        """Refuse to replace the files that a job is reading."""
        if self.job and self.job.running:
            raise ValueError("Wait for the work in this tab to end, or stop it")

"""What all tabs have in common."""

from collections.abc import Sequence
from typing import ClassVar

from embryosim.experiments.app.background import Refresher
from embryosim.experiments.app.config_forms import ConfigForms
from embryosim.experiments.app.cover_run import CoverRun
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.app.experiment import Experiment
from embryosim.experiments.app.parts.job import Job
from embryosim.experiments.app.parts.notice import Notice
from embryosim.experiments.app.parts.part import Box, Part, parts_in


class Tab:
    """A subclass sets `sidebar` and `main` in `build`, and fills its displays in `draw`.

    The session has the open tab drawn after everything that the user does.
    """

    name: ClassVar[str]
    uses_config: ClassVar[bool] = True
    sidebar: Sequence[Part | Box] = ()
    main: Sequence[Part | Box]
    job: Job | None = None

    def __init__(self, experiment: Experiment, forms: ConfigForms, notice: Notice) -> None:
        self.experiment, self.launch = experiment, experiment.launch
        self.forms, self.notice = forms, notice
        self.view, self.refresh = Part("pictures"), Refresher(self._redraw)
        self.build()

    @property
    def run(self) -> EmbryoRun | CoverRun | None:
        """What play, step and reset act on."""
        return None

    def reset(self) -> None:
        self.experiment.replace_run(self.experiment.scene.run.anew())

    def build(self) -> None:
        raise NotImplementedError

    def opened(self) -> None:
        """Prepare for being shown."""

    def update(self) -> None:
        """Act on what has changed, before the controls are brought up to date."""

    def draw(self) -> None:
        raise NotImplementedError

    def _redraw(self) -> None:
        """Draw, or say in the view's place why that cannot be done."""
        try:
            self.draw()
        except Exception as error:
            self.view.show(error=self.notice.explain(error))
        for part in parts_in(*self.main):
            part.update()

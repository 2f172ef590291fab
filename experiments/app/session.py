"""All that belongs to one tab of the browser, and outlives a reload of its page."""

from threading import RLock
from typing import ClassVar

from embryosim.experiments.app.config_forms import ConfigForms
from embryosim.experiments.app.cover_run import CoverRun
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.app.experiment import Experiment
from embryosim.experiments.app.launch import Launch
from embryosim.experiments.app.parts.notice import Notice
from embryosim.experiments.app.parts.part import Box, Part, State, parts_in
from embryosim.experiments.app.tabs.dataset import DatasetTab
from embryosim.experiments.app.tabs.embryo import EmbryoTab
from embryosim.experiments.app.tabs.evaluation import EvaluationTab
from embryosim.experiments.app.tabs.microscope import MicroscopeTab
from embryosim.experiments.app.tabs.segmentation import SegmentationTab
from embryosim.experiments.app.tabs.tab import Tab
from embryosim.experiments.app.tabs.twin import TwinTab

_MOST_CLOSED = 4
"""Sessions without a page that are kept, beside those with work under way."""
_CROWD = 5000
"""Nuclei from which a step takes long enough to need hardly any pause after it."""


class Session(Part):
    """Its own state is that of the bar of tabs, and of Mesa's buttons."""

    def __init__(self, launch: Launch) -> None:
        super().__init__("tabs")
        self.notice, self.experiment = Notice(launch.uploads), Experiment(launch)
        self.forms = forms = ConfigForms(self.experiment, self.notice)
        shared = self.experiment, forms, self.notice
        microscope, twin = MicroscopeTab(*shared), TwinTab(*shared)
        segmentation = SegmentationTab(*shared)
        segmentation.microscope = microscope
        twin.open_dataset = lambda: self._open(DatasetTab.name)
        tabs = [EmbryoTab(*shared), microscope, twin, DatasetTab(*shared), segmentation]
        tabs += [EvaluationTab(*shared)]
        self.tabs: dict[str, Tab] = {tab.name: tab for tab in tabs}
        first = TwinTab if "video" in launch.paths else EvaluationTab if launch.paths else EmbryoTab
        self.tab = self.tabs[first.name]
        self.jobs = [tab.job for tab in tabs if tab.job]
        for job in self.jobs:
            job.ended = self.changed
        self._played, self._revivals = self.run, 0

        configuring = _shown_on(*(tab for tab in tabs if tab.uses_config))
        sidebars = [Box(_shown_on(tab), *tab.sidebar) for tab in tabs]
        self.sidebar = Box("", *sidebars, Box(configuring, forms.differences))
        mains = [Box(f"es-tab es-{tab.name.lower()} {_shown_on(tab)}", *tab.main) for tab in tabs]
        header = Box("es-header", self, Box(configuring, forms.download))
        self.main = Box("es-page", header, self.notice, *mains)
        self.changed()

    @property
    def run(self) -> EmbryoRun | CoverRun | None:
        return self.tab.run

    def receive(self, part: Part, message: State, pieces: list[bytes]) -> State:
        """Hand a part its message, and bring the page up to date unless more of a file follows."""
        with self.notice.guard(part.doing):
            try:
                return part.answer(message, pieces) or {}
            finally:
                if not pieces:
                    self.changed()
        return {}

    def answer(self, message: State, pieces: list[bytes]) -> None:
        self._open(message["open"])

    def step(self) -> None:
        with self.notice.guard():
            if run := self.run:
                run.step()

    def reset(self) -> None:
        with self.notice.guard("Starting again"):
            self.tab.reset()
        self._played = self.run  # Mesa revives its buttons itself
        self.changed()

    def changed(self) -> None:
        """Bring the controls up to date, and have the open tab drawn."""
        tab = self.tab
        tab.update()
        # Messages name the controls of the open tab, or else those of the config.
        shown = parts_in(*self.forms.all * tab.uses_config, *tab.sidebar, *tab.main)
        self.notice.controls = {name: text for p in shown for name, text in p.phrases().items()}
        for part in parts_in(self.sidebar, self.main):
            part.update()
        tab.refresh()

    def update(self) -> None:
        with self.lock:
            old, run = self._played, self.run
            self._played = run
            # Mesa's buttons stay disabled once a model has ended, so they are made anew.
            self._revivals += run is not old and not (old and old.running)
            pause = None if run is None else 151
            if isinstance(run, EmbryoRun):  # in milliseconds; Mesa's slider counts in tens from 1
                pause = 11 if run.model.real_counts.max() >= _CROWD else 61
            player = {"pause": pause, "revivals": self._revivals}
            self.show(names=list(self.tabs), open=self.tab.name, player=player)

    def end(self) -> None:
        """Stop all work, and remove the uploads that no config names."""
        for job in self.jobs:
            job.wait(stop=True)
        for part in parts_in(self.sidebar):
            part.close()

    def _open(self, name: str) -> None:
        self.tab = self.tabs[name]
        self.tab.opened()


class Sessions:
    """The sessions of a server, by the keys that the browser's tabs keep."""

    current: ClassVar["Sessions"]
    """Those of this process's server."""

    def __init__(self, launch: Launch) -> None:
        self.launch, self._lock = launch, RLock()
        self._sessions: dict[str, Session] = {}

    def open(self, key: str) -> Session:
        """Return a key's session. A new key takes over work whose page has been closed."""
        with self._lock:
            closed = {k: each for k, each in self._sessions.items() if not each.watchers}
            working = [k for k, each in closed.items() if any(job.running for job in each.jobs)]
            known = key if key in self._sessions else next(iter(working), None)
            session = Session(self.launch) if known is None else self._sessions.pop(known)
            for old in [k for k in closed if k not in (known, *working)][:-_MOST_CLOSED]:
                self._sessions.pop(old).end()
            self._sessions[key] = session
            return session

    def end(self) -> None:
        for session in list(self._sessions.values()):
            session.end()


def _shown_on(*tabs: Tab) -> str:
    """Return the CSS classes of a box that only these tabs show."""
    return " ".join(["es-switched", *(f"es-on-{tab.name}" for tab in tabs)])

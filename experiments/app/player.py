"""Mesa's `SolaraViz`, playing the model of the open tab."""

import threading
from dataclasses import dataclass, field

import mesa
import solara
from mesa.visualization import SolaraViz
from solara.components.applayout import sidebar_portal

from embryosim.experiments.app.session import Session

_CROWD = 5000
"""Nuclei from which a step takes long enough to need hardly any pause after it."""


@dataclass(eq=False)
class Remote:
    """Ties one set of Mesa's buttons to a visit."""

    session: Session
    connected: bool = True
    overtaken: set[threading.Thread] = field(default_factory=set)
    """Threads from before the last reset. Mesa's playing thread steps once more as it ends."""


class Player(mesa.Model):
    """Stands in for the visitor's model, which a change of settings may replace at any time.

    Mesa resets by making a new model of the same class from `model_params`.
    """

    def __init__(self, link: dict[str, Remote], reset: bool = True) -> None:
        self.remote = remote = link["remote"]
        super().__init__()
        if reset:
            remote.overtaken = {thread for thread in threading.enumerate() if not thread.daemon}
            remote.overtaken.discard(threading.current_thread())
            remote.session.reset()

    def step(self) -> None:
        remote = self.remote
        if remote.connected and threading.current_thread() not in remote.overtaken:
            remote.session.step()
        run = remote.session.run
        self.running = remote.connected and run is not None and run.running


@solara.component
def Controls(session: Session, edition: str) -> None:
    """Mesa's buttons and sliders, which start afresh with each `edition`."""
    solara.Div(children=[_Sidebar(session, edition).key(edition)])


@solara.component
def _Sidebar(session: Session, edition: str) -> None:
    """Holds Mesa's sidebar in place of the page's layout, so that both are replaced together."""
    link = solara.use_memo(lambda: {"remote": Remote(session)}, [])
    player = solara.use_memo(lambda: Player(link, reset=False), [])
    solara.use_effect(lambda: lambda: setattr(link["remote"], "connected", False), [])
    sidebar = sidebar_portal.use_portal()
    interval = solara.use_memo(lambda: _interval(session), [])
    with solara.Div(classes=["es-controls"]):
        SolaraViz(player, model_params={"link": link}, name="embryosim", play_interval=interval)
        solara.Div(children=sidebar)


def _interval(session: Session) -> int:
    """Return the milliseconds between steps; Mesa's slider counts in tens from 1."""
    if session.segmenting:
        return 151
    return 11 if session.scene.run.model.real_counts.max() >= _CROWD else 61

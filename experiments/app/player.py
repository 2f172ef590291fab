"""Mesa's `SolaraViz`, playing the model of the open tab."""

import threading
from dataclasses import dataclass, field

import solara
from mesa.visualization import SolaraViz
from mesa.visualization.utils import update_counter

from embryosim.agents.mesa_internals import Model
from embryosim.experiments.app.parts.part import State
from embryosim.experiments.app.session import Session
from embryosim.experiments.app.solara_internals import in_this_page, use_inner_sidebar


@dataclass(eq=False)
class Remote:
    """Ties one set of Mesa's buttons to a session."""

    session: Session
    connected: bool = True
    overtaken: set[threading.Thread] = field(default_factory=set)
    """Threads from before the last reset. Mesa's playing thread steps once more as it ends."""


class Player(Model):
    """Stands in for the session's model, which a change of settings may replace at any time.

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
def Controls(session: Session) -> None:
    """Mesa's buttons and sliders, which start afresh whenever the session's player changes."""
    player, set_player = solara.use_state(session.state["player"])
    watcher = in_this_page(lambda state: set_player(state["player"]))
    solara.use_effect(lambda: session.watch(watcher), [])
    solara.use_effect(lambda: update_counter.subscribe(lambda _: session.tab.refresh()), [])
    sidebar = _Sidebar(session, player).key(str(player))
    solara.Div(children=[sidebar], style="" if player["pause"] else "display: none")


@solara.component
def _Sidebar(session: Session, edition: State) -> None:
    """Holds Mesa's sidebar in place of the page's layout, so that both are replaced together."""
    link = solara.use_memo(lambda: {"remote": Remote(session)}, [])
    player = solara.use_memo(lambda: Player(link, reset=False), [])
    solara.use_effect(lambda: lambda: setattr(link["remote"], "connected", False), [])
    sidebar, pause = use_inner_sidebar(), edition["pause"] or 1
    with solara.Div(classes=["es-controls"]):
        SolaraViz(player, model_params={"link": link}, name="embryosim", play_interval=pause)
        solara.Div(children=sidebar)

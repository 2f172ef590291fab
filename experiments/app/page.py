"""The page that Solara serves."""

from collections.abc import Callable

import solara

from embryosim.experiments.app.player import Controls
from embryosim.experiments.app.session import Session, Sessions
from embryosim.experiments.app.widgets import BROWSER, Area, Identity

_STYLE = (BROWSER / "page.css").read_text("utf-8")


@solara.component
def Page() -> None:
    key, set_key = solara.use_state("")
    identity = solara.use_memo(lambda: Identity(set_key), [])
    with solara.Div():
        solara.Style(_STYLE)
        if key:
            SessionPage(key)
        else:
            solara.Div(children=[identity])


@solara.component
def SessionPage(session_key: str) -> None:
    session: Session = solara.use_memo(lambda: Sessions.current.open(session_key), [])
    sidebar, main = solara.use_memo(lambda: (Area(session.sidebar), Area(session.main)), [])

    def until_closed() -> Callable[[], None]:
        def leave() -> None:
            sidebar.leave()
            main.leave()

        return leave

    solara.use_effect(until_closed, [])
    with solara.Sidebar(), solara.Div(classes=["es-sidebar"]):
        Controls(session)
        solara.Div(children=[sidebar])
    solara.Div(children=[main], classes=["es-main"])

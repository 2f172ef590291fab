"""The page that Solara serves."""

import solara

from embryosim.experiments.app.parts.part import Box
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
    with solara.Sidebar(), solara.Div(classes=["es-sidebar"]):
        Controls(session)
        Shown(session, session.sidebar, [])
    Shown(session, session.main, ["es-main"])


@solara.component
def Shown(session: Session, box: Box, classes: list[str]) -> None:
    area = solara.use_memo(lambda: Area(session, box), [])
    solara.use_effect(lambda: area.leave, [])
    solara.Div(children=[area], classes=classes)

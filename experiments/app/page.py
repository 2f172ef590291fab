"""The layout of the page, which Solara serves."""

from typing import Any

import solara
from mesa.visualization.utils import update_counter

from embryosim.experiments.app.launch import Launch
from embryosim.experiments.app.player import Controls
from embryosim.experiments.app.session import TABS, Session
from embryosim.experiments.app.widgets import BROWSER

_STYLE = (BROWSER / "page.css").read_text("utf-8")


@solara.component
def Page() -> None:
    session = solara.use_memo(lambda: Session(Launch.current), [])
    solara.use_effect(lambda: update_counter.subscribe(lambda _: session.refresh()), [])
    solara.use_effect(lambda: session.close, [])
    with solara.Sidebar():
        Settings(session)
        solara.Style(_STYLE)
    Tabs(session)


@solara.component
def Settings(session: Session) -> None:
    tab, forms = session.tab.value, session.forms
    with solara.Div(classes=["es-sidebar"]):
        Controls(session, f"{session.segmenting} {session.revivals.value}")
        with _part("es-card", tab in ("Embryo", "Dataset")):
            _widgets(forms["tracks"], session.tracks_picker)
            _widgets(session.notes, classes="es-notes")
        with _part("es-card", tab in ("Embryo", "Dataset")):
            _widgets(forms["embryo"])
        with _part("es-card", tab == "Microscope"):
            _widgets(forms["microscope"])
        with _part("es-card", tab == "Segmentation"):
            _widgets(forms["segmentation"], session.image_picker)
            solara.Button("Use the microscope's slice", session.use_slice, text=True, block=True)


@solara.component
def Tabs(session: Session) -> None:
    tab, forms = session.tab.value, session.forms
    with solara.Div(classes=["es-page"]):
        Header(session)
        _widgets(session.notice)
        with _part("es-tab es-embryo", tab == "Embryo"):
            _widgets(forms["colouring"], classes="es-toolbar")
            _widgets(session.embryos, classes="es-grow")
            _widgets(session.embryo_plots)
        with _part("es-tab es-microscope", tab == "Microscope"):
            _widgets(forms["slices"], classes="es-toolbar")
            _widgets(session.slices, classes="es-grow")
        with _part("es-tab es-segmentation", tab == "Segmentation"):
            _widgets(session.candidates, classes="es-grow")
            _widgets(session.cover_plots)
        with _part("es-tab es-dataset", tab == "Dataset"):
            Production(session)


@solara.component
def Header(session: Session) -> None:
    tab = session.tab.value
    with solara.Div(classes=["es-header"]):
        with solara.v.Tabs(v_model=TABS.index(tab), on_v_model=lambda i: session.open_tab(TABS[i])):
            for name in TABS:
                solara.v.Tab(children=[name])
        _widgets(session.download)


@solara.component
def Production(session: Session) -> None:
    with solara.Div():
        solara.Text(
            "Film this embryo through this microscope, with its ground truth, into a new folder of "
            f"{session.folder / 'datasets'}."
        )
        _widgets(session.forms["name"], session.forms["frames"], classes="es-card")
        label = "Stop" if session.generating.value else "Generate"
        solara.Button(label, session.start_or_stop_generating, color="primary")
        _widgets(session.progress, classes="es-progress")


def _part(classes: str, shown: bool) -> Any:
    """Return a box that is hidden, not removed, so that it comes back as it was left."""
    return solara.Div(classes=classes.split(), style="" if shown else "display: none")


def _widgets(*widgets: Any, classes: str = "") -> None:
    solara.Div(children=list(widgets), classes=classes.split())

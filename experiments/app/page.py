"""The layout of the page, which Solara serves."""

from typing import Any

import solara
from mesa.visualization.utils import update_counter

from embryosim.experiments.app.launch import Launch
from embryosim.experiments.app.player import Controls
from embryosim.experiments.app.visit import TABS, Visit
from embryosim.experiments.app.widgets import BROWSER

_STYLE = (BROWSER / "page.css").read_text("utf-8")


@solara.component
def Page() -> None:
    visit = solara.use_memo(lambda: Visit(Launch.current), [])
    solara.use_effect(lambda: update_counter.subscribe(lambda _: visit.refresh()), [])
    solara.use_effect(lambda: visit.close, [])
    with solara.Sidebar():
        Settings(visit)
        solara.Style(_STYLE)
    Tabs(visit)


@solara.component
def Settings(visit: Visit) -> None:
    tab, forms = visit.tab.value, visit.forms
    with solara.Div(classes=["es-sidebar"]):
        Controls(visit, f"{visit.segmenting} {visit.revivals.value}")
        with _part("es-card", tab in ("Embryo", "Dataset")):
            _widgets(forms["tracks"], visit.tracks_picker)
            _widgets(visit.notes, classes="es-notes")
        with _part("es-card", tab in ("Embryo", "Dataset")):
            _widgets(forms["embryo"])
        with _part("es-card", tab == "Microscope"):
            _widgets(forms["microscope"])
        with _part("es-card", tab == "Segmentation"):
            _widgets(forms["segmentation"], visit.image_picker)
            solara.Button("Use the microscope's slice", visit.use_slice, text=True, block=True)


@solara.component
def Tabs(visit: Visit) -> None:
    tab, forms = visit.tab.value, visit.forms
    with solara.Div(classes=["es-page"]):
        Header(visit)
        _widgets(visit.notice)
        with _part("es-tab es-embryo", tab == "Embryo"):
            _widgets(forms["colouring"], classes="es-toolbar")
            _widgets(visit.embryos, classes="es-grow")
            _widgets(visit.embryo_plots)
        with _part("es-tab es-microscope", tab == "Microscope"):
            _widgets(forms["slices"], classes="es-toolbar")
            _widgets(visit.slices, classes="es-grow")
        with _part("es-tab es-segmentation", tab == "Segmentation"):
            _widgets(visit.candidates, classes="es-grow")
            _widgets(visit.cover_plots)
        with _part("es-tab es-dataset", tab == "Dataset"):
            Production(visit)


@solara.component
def Header(visit: Visit) -> None:
    tab = visit.tab.value
    with solara.Div(classes=["es-header"]):
        with solara.v.Tabs(v_model=TABS.index(tab), on_v_model=lambda i: visit.open_tab(TABS[i])):
            for name in TABS:
                solara.v.Tab(children=[name])
        _widgets(visit.download)


@solara.component
def Production(visit: Visit) -> None:
    with solara.Div():
        solara.Text(
            "Film this embryo through this microscope, with its ground truth, into a new folder of "
            f"{visit.folder / 'datasets'}."
        )
        _widgets(visit.forms["name"], visit.forms["frames"], classes="es-card")
        label = "Stop" if visit.generating.value else "Generate"
        solara.Button(label, visit.start_or_stop_generating, color="primary")
        _widgets(visit.progress, classes="es-progress")


def _part(classes: str, shown: bool) -> Any:
    """Return a box that is hidden, not removed, so that it comes back as it was left."""
    return solara.Div(classes=classes.split(), style="" if shown else "display: none")


def _widgets(*widgets: Any, classes: str = "") -> None:
    solara.Div(children=list(widgets), classes=classes.split())

import copy
import enum
import subprocess
import sys

import mesa
import numpy as np
import pandas as pd
import pytest

from embryosim.agents import Column, Nucleus
from embryosim.agents.table import POSITION
from embryosim.models import EmbryoModel, lineage_tree, track_table


@pytest.fixture
def model(fish):
    return EmbryoModel(fish, random_seed=0)


def test_a_collector_of_ones_own_keeps_what_it_saw(model):
    model.datacollector = mesa.DataCollector(agent_reporters={"place": "position"})
    for _ in range(3):
        model.step()
        model.datacollector.collect(model)
    places = np.stack(model.datacollector.get_agent_vars_dataframe().place)
    assert np.array_equal(places, model.nuclei.query("t > 0")[POSITION])


def test_a_position_can_be_changed_in_every_way(model):
    nucleus = model.columns.agents[0]
    nucleus.pos = (3, 2, 1)
    nucleus.position += 10
    nucleus.position[2] += 100
    assert model.columns["position"][0].tolist() == [11, 12, 113]
    assert type(nucleus.position + 1) is np.ndarray


def test_removal_shows_at_once(model):
    gone = model.columns.agents[[3, 7]]
    for nucleus in [*gone, gone[0]]:
        nucleus.remove()
    assert len(model.agents) == len(model.space.agents) == model.nucleus_count == 38
    assert [nucleus.track_id for nucleus in gone] == [4, 8]
    assert model.agents.get("track_id") == model.columns["track_id"].tolist()
    assert "position" in list(model.columns)


def test_mesa_creates_several_nuclei(model):
    added = Nucleus.create_agents(model, 2, position=[(0, 0, 0), (0, 0, 50)], radius=3)
    assert added.get("pos") == [(0, 0, 0), (50, 0, 0)] and added.get("radius") == [3, 3]
    with pytest.raises(ValueError, match="position"):
        Nucleus(model)
    assert len(model.agents) == model.nucleus_count == 42


class Layer(enum.Enum):
    OUTER = 1
    INNER = 2


class Cell(Nucleus):
    side = Column("unknown")
    layer = Column(Layer.OUTER)
    note = Column()
    marked = Column(False)

    def __init__(self, model):
        super().__init__(model)
        self.side = "left" if self.position[2] < 165 else "right"

    def step(self):
        if self.track_id == 1:
            self.note, self.layer, self.marked = "first", Layer.INNER, True


def test_columns_hold_text_and_are_inherited(run, fish):
    nuclei = run(fish, agent_class=Cell).nuclei
    roots = nuclei.track_id.map(lineage_tree(nuclei).set_index("track_id").root)
    assert set(nuclei.side.cat.categories) == {"left", "right"}
    assert (nuclei.groupby(roots).side.nunique() == 1).all()
    marked = (roots == 1) & (nuclei.t > 0)
    assert marked.equals(nuclei.marked) and marked.equals(nuclei.layer == "INNER")
    assert marked.equals(nuclei.note == "first") and nuclei.note[~marked].isna().all()


def test_text_in_one_nucleus_leaves_the_numbers_of_the_others(fish):
    class Graded(Nucleus):
        grade = Column(5.0)

        def __init__(self, model):
            super().__init__(model)
            self.among = model.real_count

    model = EmbryoModel(fish, agent_class=Graded)
    model.columns.agents[0].grade = "lost"
    assert model.agents.get("grade") == ["lost"] + [5.0] * 39
    assert model.agents.get("among") == [40] * 40


@pytest.mark.parametrize("name", ["fate", "t", "label", "radius", "exits"])
def test_a_column_cannot_take_a_name_that_would_be_overwritten(fish, name):
    with pytest.raises(ValueError, match=f"`{name}`"):
        EmbryoModel(fish, agent_class=type("Clash", (Nucleus,), {name: Column()}))


@pytest.mark.parametrize("mode", ["simulate", "replay"])
def test_own_reporters_reach_batch_run(fish, mode):
    parameters = {
        "tracks": [track_table(fish).query("t < 4")],
        "mode": mode,
        "model_reporters": [{"highest": lambda model: model.columns["position"][:, 0].max()}],
        "agent_reporters": [{"height": lambda nucleus: nucleus.position[0], "name": "unique_id"}],
    }
    options = {"data_collection_period": 1, "display_progress": False}
    rows = pd.DataFrame(mesa.batch_run(EmbryoModel, parameters, **options))
    assert rows.t.nunique() == 4 and rows.height.equals(rows.z) and rows.name.equals(rows.track_id)
    assert rows.highest.equals(rows.groupby("t").z.transform("max"))
    with pytest.raises(ValueError, match="in a list"):
        mesa.batch_run(EmbryoModel, {"model_reporters": {"now": "t"}}, **options)
    with pytest.raises(ValueError, match="`x`"):
        EmbryoModel(fish, mode=mode, agent_reporters={"x": "radius"})


def test_neighbours_and_the_space(model):
    model.step()
    assert [len(nucleus.neighbours()) for nucleus in model.agents] == model.agents.get("density")
    nucleus = model.columns.agents[5]
    assert model.space.get_k_nearest_agents(nucleus.pos, 1)[0] == [nucleus]
    assert model.space.in_bounds(nucleus.pos)


def test_mesa_draws_the_space_and_a_plot(model):
    solara = pytest.importorskip("solara")
    from mesa.visualization import SolaraViz, SpaceRenderer, make_plot_component
    from mesa.visualization.components import AgentPortrayalStyle
    from mesa.visualization.mpl_space_drawing import draw_space

    def portrayal(nucleus):
        return AgentPortrayalStyle(size=nucleus.radius)

    dots = draw_space(model.space, portrayal).collections[0].get_offsets()
    assert np.array_equal(dots, model.columns["position"][:, [2, 1]])
    components, parameters = [make_plot_component("nucleus_count")], {"fraction": 0.5}
    space = SpaceRenderer(model).render(portrayal)
    assert np.array_equal(space.canvas.collections[0].get_offsets(), dots)
    page = SolaraViz(model, space, components, model_params=parameters)
    solara.render(page, handle_error=False)[1].close()


def test_a_copy_runs_on_alone(model):
    branch = copy.deepcopy(model)
    branch.columns.agents[0].remove()
    branch.step()
    assert (model.t, model.nucleus_count, branch.t, branch.exits) == (0, 40, 1, 1)


def test_importing_the_model_leaves_multiprocessing_alone():
    code = "from embryosim.models import EmbryoModel; import multiprocessing as m; "
    subprocess.run([sys.executable, "-c", code + "assert not m.get_start_method(True)"], check=True)

import io

import numpy as np
import pandas as pd
import pytest

from embryosim import models, renderers
from embryosim.experiments import density_figures, study_density


@pytest.fixture(scope="module", params=[(12, 10, 60), (1, 1, 1)], ids=["growing", "one point"])
def model(request):
    frames, first, last = request.param
    tracks = models.zebrafish(frames=frames, first_count=first, last_count=last)
    model = models.EmbryoModel(tracks, random_seed=0)
    model.run_model()
    return model


def drawn(figure):
    figure.savefig(io.BytesIO(), dpi=20)
    return figure.axes[0]


def test_charts_show_their_tables(model):
    nuclei, label = model.nuclei, r"$\no{formula$"
    counts = drawn(renderers.plot_counts(model.datacollector.get_model_vars_dataframe()))
    assert counts.lines[-1].get_ydata().tolist() == nuclei.groupby("t").size().tolist()
    assert counts.get_ylim()[1] > 1.05 * counts.dataLim.y1
    tree = drawn(renderers.plot_lineage(models.lineage_tree(nuclei)))
    assert len(tree.collections[1].get_segments()) == nuclei.track_id.nunique()
    cycles = models.cycle_lengths(nuclei)
    dots = drawn(renderers.plot_cycle_lengths({label: cycles})).collections[0]
    assert len(dots.get_offsets()) == len(cycles)
    speeds = drawn(renderers.plot_speeds(models.speeds(nuclei)))
    assert len(speeds.lines[0].get_xdata()) == model.frame_count - 1
    msd = models.mean_squared_displacement(nuclei)
    line = drawn(renderers.plot_mean_squared_displacement(msd)).lines[0]
    assert np.array_equal(line.get_ydata(), msd.msd)


def test_density_figures_begin_with_the_real_embryo(model):
    dots, maps = map(drawn, density_figures(model, frames=[0], along="y"))
    assert sorted(dots.collections[0].get_offsets()[:, 1]) == sorted(model.real_positions(0)[:, 0])
    assert 0.2 < maps.images[0].get_array().max() <= 1


def test_the_papers_figure_2():
    study = study_density(models.zebrafish(frames=8, first_count=40, last_count=80), frames=[7])
    panels = study.figure.axes[:4]
    assert [axes.get_ylabel() for axes in panels] == ["Real", "25%", "50%", "75%"]
    assert [len(axes.collections[0].get_offsets()) for axes in panels] == [80, 20, 40, 60]
    assert study.fidelity.fraction.tolist() == [0.25, 0.5, 0.75]


def test_a_resized_embryo_is_judged_by_its_resized_tracks():
    tracks = models.zebrafish(frames=8, first_count=40, last_count=80)
    study = study_density(tracks, fractions=[1], frames=[7], neighbour_distance=200)
    assert study.fidelity["speed"][0] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("name", [name for name in renderers.__all__ if name.startswith("plot_")])
def test_a_plot_names_the_columns_that_it_lacks(name):
    with pytest.raises(ValueError, match="has no column `"):
        getattr(renderers, name)(pd.DataFrame({"x": [1.0]}))


def test_a_lineage_tree_says_how_much_of_the_embryo_it_shows():
    table = pd.DataFrame({"track_id": [1, 2, 3], "t": 0, "parent_track_id": 0})
    figure = renderers.plot_lineage(models.lineage_tree(table), max_leaves=2)
    assert figure.axes[0].get_xlabel() == "2 of 3 lineages"

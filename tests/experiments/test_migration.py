import numpy as np
import pandas as pd
import pytest

from embryosim.experiments import Benchmark, Config, Dataset, read_config


def written(folder, text):
    (folder / "config.toml").write_text(text)
    return read_config(folder / "config.toml")


def test_a_preset_of_format_1_keeps_its_values(tmp_path):
    config = written(tmp_path, 'format_version = 1\npreset = "hard"\nstripes = 0.1')
    assert (config.specimen.photons, config.specimen.autofluorescence) == (60, 5)
    assert (config.specimen.cytoplasm, config.optics.stripes) == (0, 0.1)
    assert config.from_presets == ("hard",)


def test_a_division_rule_of_format_1_still_turns_entries_off(tmp_path):
    old = written(tmp_path, 'format_version = 1\ndivision_rule = "oldest"').embryo
    assert (old.entries, old.exits) == (False, True)
    assert Config(division_rule="oldest").embryo.entries


def test_a_config_without_a_version_is_of_the_present_format(tmp_path):
    assert written(tmp_path, 'preset = "hard"') == Config(preset="hard")


def test_a_released_config_renders_its_table_as_it_did(shared):
    dataset = Dataset(shared / "data/released/0.1.0/dataset")
    # The field was centred on frames that were not kept. A mirror image centres it there again.
    table, middle = dataset.nuclei, (np.array(dataset.images()[0].shape) - 1) / 2
    centre = np.linalg.solve(dataset.affines[0], [*middle, 1])[:3]
    mirrored = table.assign(t=table["t"] + 3, track_id=table["track_id"] + 9999, parent_track_id=0)
    mirrored[["z", "y", "x"]] = 2 * centre - table[["z", "y", "x"]]
    config = dataset.config.updated(dataset.derived["optics"])
    again = Benchmark(config, nuclei=pd.concat([table, mirrored], ignore_index=True))
    stored, rendered = dataset.labels()[0] > 0, again.labels[0, 0].compute() > 0
    assert (stored & rendered).sum() / (stored | rendered).sum() > 0.95
    for part in (stored, ~stored):
        then, now = dataset.images()[0][part], again.images[0, 0].compute()[part]
        assert np.mean(now - 100.0) == pytest.approx(np.mean(then - 100.0), rel=0.1)


def test_a_config_of_format_1_keeps_its_voxel_size_and_all_frames(shared, tmp_path):
    (tmp_path / "old.toml").write_text("format_version = 1")
    tracks = shared / "data" / "tracks" / "zebrafish-sparse.csv.gz"
    config = read_config(tmp_path / "old.toml").updated(tracks=tracks)
    benchmark, shortened = Benchmark(config).within_size()
    assert benchmark.voxel_size == (3, 2, 2) and not shortened  # as version 0.1.0 derived

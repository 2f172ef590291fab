import numpy as np
import pytest

from embryosim.experiments import Benchmark, Config, Dataset
from embryosim.experiments.generation import sizes


@pytest.mark.parametrize("name", ["ascidian-pm04", "worm", "zebrafish-sparse", "pescoid"])
def test_defaults_resolve_real_embryos_within_10_gb(shared, name):
    whole = Benchmark(Config(tracks=shared / "data" / "tracks" / f"{name}.csv.gz"))
    benchmark, shortened = whole.within_size()
    assert bool(shortened) == (benchmark.frames != whole.frames) == (name == "zebrafish-sparse")
    assert sizes.dataset_bytes(benchmark.config, benchmark.renderer, benchmark.frames) < 1e10
    assert benchmark.renderer.specimen.small_radius > 4.5 * benchmark.voxel_size[2]
    assert benchmark.renderer.row_labels[0].all()


def test_a_large_run_keeps_its_resolution_and_renders_fewer_frames(
    run, small_tracks, tmp_path, monkeypatch
):
    whole = Benchmark(Config(tracks=small_tracks, shape=(20, 100, 100)))
    three = sizes.dataset_bytes(whole.config, whole.renderer, whole.frames[-3:])
    monkeypatch.setattr(sizes, "USUAL_BYTES", three * 1.01)
    code, said = run("generate", small_tracks, "--shape", "20,100,100", "-o", tmp_path / "few")
    dataset = Dataset(tmp_path / "few")
    assert code == 0 and "`--frames :`" in said and dataset.config.frames == "7:10"
    np.testing.assert_array_equal(dataset.images(), whole.images[-3:, 0])
    assert not Benchmark(whole.config.updated(frames=":")).within_size()[1]

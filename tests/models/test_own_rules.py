import numpy as np
import pytest

from embryosim.agents import Column, Nucleus

GRID = np.indices((4, 5, 5)).reshape(3, -1).T * 20.0


def test_a_force_adds_to_the_motion(run, drifting):
    tracks = drifting(GRID, (0, 1, 0), counts=[100] * 4)
    plain, blown = (
        run(tracks, share_weight=0, frame_rate=2, forces=forces).columns["position"]
        for forces in ([], [lambda model: [0, 0, 2]])
    )
    assert np.allclose(blown - plain, [0, 0, 6])


def test_an_own_division_rule(run, fish):
    def highest(model, count):
        return np.argsort(model.columns["position"][:, 1])[:count]

    last = run(fish, division_rule=highest).nuclei.groupby("track_id").last()
    assert last.y[last.fate == "divided"].max() < last.y.quantile(0.9)


def test_a_subclass_steps_divides_leaves_and_records(run, drifting):
    class Scripted(Nucleus):
        clock = Column()

        def step(self):
            self.clock += 1
            self.radius *= 0.9
            if self.clock == 2 and self.track_id == 1:
                self.divide()
            if self.clock == 3 and self.track_id == 2:
                self.remove()

    model = run(drifting(GRID, counts=[10] * 5), agent_class=Scripted)
    last = model.nuclei.groupby("track_id").last()
    assert (model.nuclei.clock == model.nuclei.t).all()
    assert last.fate.tolist() == ["divided", "removed"] + ["survived"] * 10
    assert last.radius[3] == pytest.approx(model.nuclei.radius[2] * 0.9**4)
    assert sorted(model.agents.get("unique_id")) == [*range(3, 11), 1000, 1001]

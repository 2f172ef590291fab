"""Write the embryo on screen as a dataset."""

import shlex
from functools import partial

import pandas as pd

from embryosim.experiments.app.experiment import Experiment, Reproducible, Scene, setting
from embryosim.experiments.app.parts.files import plain_name, result_folder
from embryosim.experiments.app.parts.form import Control
from embryosim.experiments.app.parts.job import Job, Stopped, Work
from embryosim.experiments.app.parts.part import Box, Part, State
from embryosim.experiments.app.preview import for_finished_table
from embryosim.experiments.app.tabs.tab import Tab
from embryosim.experiments.generation import sizes
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.generation.dataset import CONFIG, REPORT
from embryosim.experiments.generation.generating import generate
from embryosim.experiments.reports.dataset import facts
from embryosim.renderers.renderer import Renderer

_ALL_FRAMES = "For all of them, enter : in “Frames”."


class DatasetTab(Tab):
    name = "Dataset"
    job: Job

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment, Part("report"))
        self._planned: object = None
        self.job = Job("Generate", self.notice, self._prepare, experiment.changed)
        name = Control("name", "Folder name", "text", "dataset")
        self._name = self.form(lambda: [name], lambda _, text: plain_name(text))
        frames = setting("frames", "Frames, as A:B", kind="text", placeholder="all")
        intro = Part("report")
        intro.show(
            {
                "text": "Render this embryo through this microscope, with its ground truth, into "
                f"a new folder of {self.launch.folder / 'datasets'}."
            }
        )
        forms = Box("es-narrow", [self._name, experiment.form([frames])])
        plan = Box("es-plan", [self.view])
        self.main = [Box("es-sheet", [intro, forms, self.job.box, plan])]

    def draw(self) -> None:
        """Say what Generate would write."""
        scene = self.experiment.scene
        if (plan := (scene.config, scene.run, scene.run.ablations)) != self._planned:
            self.view.show({"text": "Working out the size…"})
            self._planned = None
            self.view.show(self._exact(scene) if scene.preview.is_short else _estimate(scene))
            self._planned = plan

    def _exact(self, scene: Scene) -> State:
        config, _, run, _, preview = scene
        if run.perturbed:
            whole = Benchmark(for_finished_table(config), nuclei=preview.table(run.ablations))
        else:
            whole = Benchmark(config)
        benchmark, shortened = whole.within_size()
        how = f"{run.model.mode}, seed {config.seed}" + ", as perturbed" * run.perturbed
        known = facts(benchmark) | {"Tracks": f"{self.experiment.tracks_name} ({how})"}
        return {"facts": known, "items": [f"{shortened} {_ALL_FRAMES}"] * bool(shortened)}

    def _prepare(self) -> Work:
        self.experiment.check()
        config = self.experiment.reproducible()
        return partial(self._generate, config, self.values["name"])

    def _generate(self, config: Reproducible, name: str) -> State:
        simulating = self.job.stage("Simulating")
        benchmark, shortened = Benchmark(config(simulating), progress=simulating).within_size()
        with result_folder(self.launch.folder / "datasets", name) as folder:
            written = {"Folder": str(folder), "Size": facts(benchmark)["Size"]}
            shown = {"facts": written, "items": [f"{shortened} {_ALL_FRAMES}"] * bool(shortened)}
            try:
                generate(benchmark, folder, progress=self.job.stage("Rendering", **shown))
            except Stopped:
                if not (folder / CONFIG).exists():
                    raise
                command = ["embryosim", "generate", "--config", folder / CONFIG, "-o", folder]
                raise Stopped(f"To carry on: {shlex.join(map(str, command))}") from None
        return {"text": "Done.", "link": self.launch.link(folder / REPORT), **shown}


def _estimate(scene: Scene) -> State:
    """Judge a run that is too long to simulate ahead by its tracks and its present frame."""
    config, _, run, _, _ = scene
    model, table = run.model, run.moment.table()
    if not config.specimen.appearance:  # a twin has the video's field
        config = config.updated(
            sizes.estimated_field(config, model.tracks, model.learned.radius.tolist())
        )
    renderer = Renderer(pd.concat([table, table.assign(t=table["t"] + 1)]), config)
    one, two = (sizes.dataset_bytes(config, renderer, renderer.frames[:n]) for n in (1, 2))
    frames = config.kept_frames(model.frames)
    size = one + (len(frames) - 1) * (two - one)
    known = {
        "Frames": f"{len(frames):,} (t = {frames[0]} to {frames[-1]})",
        "Shape": f"roughly {' × '.join(map(str, renderer.shape))} voxels, z × y × x",
        "Size": f"roughly {sizes.readable(size)}",
    }
    field = scene.config.field
    is_cut = size > sizes.USUAL_BYTES and not (config.frames or field.voxel_size or field.coarsen)
    note = f"Only the frames that fit into {sizes.readable(sizes.USUAL_BYTES)} will be rendered."
    return {"facts": known, "items": [f"{note} {_ALL_FRAMES}"] * is_cut}

"""Write the embryo on screen as a dataset."""

import shlex
from functools import partial

import pandas as pd

from embryosim import experiments
from embryosim.experiments.app.background import remembering
from embryosim.experiments.app.config_forms import setting
from embryosim.experiments.app.embryo_run import Ablations, EmbryoRun
from embryosim.experiments.app.experiment import Reproducible, Scene
from embryosim.experiments.app.parts.files import plain_name, result_folder
from embryosim.experiments.app.parts.form import Control, Options
from embryosim.experiments.app.parts.job import Job, Stopped, Work
from embryosim.experiments.app.parts.part import Box, Part, State
from embryosim.experiments.app.tabs.tab import Tab
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation import sizes
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.generation.dataset import CONFIG, REPORT
from embryosim.renderers.renderer import Renderer

_NAME = Control("name", "Folder name", "text", "dataset", check=plain_name)
_FRAMES = setting("frames", "Frames, as A:B", kind="text", placeholder="all")


class DatasetTab(Tab):
    name = "Dataset"
    job: Job

    def build(self) -> None:
        self.view, self.job = Part("report"), Job("Generate", self.notice, self._prepare)
        self._name = Options(self.notice, lambda: [_NAME])
        self._folder = self.launch.folder / "datasets"
        self._plan = remembering(self._work_out)
        text = "Render this embryo through this microscope, with its ground truth, into a new "
        intro = Part("report", text=f"{text}folder of {self._folder}.")
        forms = Box("es-narrow", self._name, self.forms.form(_FRAMES))
        self.main = [Box("es-sheet", intro, forms, self.job, Box("es-plan", self.view))]

    def draw(self) -> None:
        scene = self.experiment.scene
        self.view.show(**self._plan(scene, scene.run.ablations))

    def _work_out(self, scene: Scene, ablations: Ablations) -> State:
        """Say what Generate would write."""
        from embryosim.experiments.reports.dataset import facts

        config, run, _, preview = scene
        self.view.show(text="Working out the size…")
        if not preview.is_short:
            return _report(*_estimate(config, run))
        benchmark, shortened = preview.benchmark(config).within_size()
        how = f"{run.model.mode}, seed {config.seed}" + ", as perturbed" * run.perturbed
        tracks = {"Tracks": f"{self.experiment.tracks_name} ({how})"}
        return _report(facts(benchmark) | tracks, shortened)

    def _prepare(self) -> Work:
        self.forms.check()
        return partial(self._generate, self.experiment.reproducible(), self._name["name"])

    def _generate(self, config: Reproducible, name: str) -> State:
        simulating = self.job.stage("Simulating")
        benchmark, shortened = Benchmark(config(simulating), progress=simulating).within_size()
        size = sizes.dataset_bytes(benchmark.config, benchmark.renderer, benchmark.frames)
        with result_folder(self._folder, name) as folder:
            shown = _report(
                {"Folder": str(folder), "Size": f"about {sizes.readable(size)}"}, shortened
            )
            try:
                experiments.generate(
                    benchmark, folder, progress=self.job.stage("Rendering", **shown)
                )
            except Stopped:
                if not (folder / CONFIG).exists():
                    raise
                command = ["embryosim", "generate", "--config", folder / CONFIG, "-o", folder]
                raise Stopped(f"To carry on: {shlex.join(map(str, command))}") from None
        return {"link": self.launch.link(folder / REPORT), **shown}


def _report(known: dict[str, str], shortened: str) -> State:
    advice = f"{shortened} For all of them, enter : in “Frames”."
    return {"facts": known, "items": [advice] if shortened else []}


def _estimate(config: Config, run: EmbryoRun) -> tuple[dict[str, str], str]:
    """Judge a run that is too long to simulate ahead by its tracks and its present frame."""
    model, table, may_be_cut = run.model, run.moment.table(), sizes.may_be_cut(config)
    if not config.specimen.appearance:  # a twin has the video's field
        radii = model.learned.radius.tolist()
        config = config.updated(sizes.estimated_field(config, model.tracks, radii))
    renderer = Renderer(pd.concat([table, table.assign(t=table["t"] + 1)]), config)
    one, two = (sizes.dataset_bytes(config, renderer, renderer.frames[:n]) for n in (1, 2))
    frames = config.kept_frames(model.frames)
    size = one + (len(frames) - 1) * (two - one)
    known = {
        "Frames": f"{len(frames):,} (t = {frames[0]} to {frames[-1]})",
        "Shape": f"roughly {' × '.join(map(str, renderer.shape))} voxels, z × y × x",
        "Size": f"roughly {sizes.readable(size)}",
    }
    note = f"Only the frames that fit into {sizes.readable(sizes.USUAL_BYTES)} will be rendered."
    return known, note * (may_be_cut and size > sizes.USUAL_BYTES)

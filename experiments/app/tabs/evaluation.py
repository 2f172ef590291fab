"""A result against the truth."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from embryosim.agents.support.guards import natural_order
from embryosim.agents.support.images.opening import is_image_file
from embryosim.agents.support.validation import validated
from embryosim.experiments.app.images import (
    IMAGE_OPTIONS,
    TRACK_OPTIONS,
    Position,
    reading_settings,
)
from embryosim.experiments.app.outcomes import outcome_pictures
from embryosim.experiments.app.parts.chooser import Chooser
from embryosim.experiments.app.parts.files import Upload, result_folder
from embryosim.experiments.app.parts.form import Control, Options, listed, must
from embryosim.experiments.app.parts.job import Job, Work
from embryosim.experiments.app.parts.part import Box, Part, State
from embryosim.experiments.app.tabs.tab import Tab
from embryosim.experiments.evaluation.evaluating import Evaluation, evaluate
from embryosim.experiments.evaluation.settings import EvaluationSettings
from embryosim.experiments.evaluation.summary import score_groups, size_line
from embryosim.experiments.generation.dataset import REPORT
from embryosim.models import read_tracks
from embryosim.models.tracks.formats.ctc import LIST_NAMES

_START = "Choose a truth, such as a dataset that you generated, open a result, and press Score."
_HEADLINES = ("f1", "recall", "precision", "SEG", "DET", "TRA", "BC(1)")
_MOST_HEADLINES = 6
_COORDINATES = {"": "auto", "voxels": "voxels", "image": "µm in the image", "table": "as the table"}


def _setting(name: str, label: str, **more: Any) -> Control:
    def check(value: Any) -> Any:
        return getattr(validated(EvaluationSettings, {name: value}), name)

    return Control.of(name, label, EvaluationSettings.model_fields[name], check=check, **more)


_VIEW = must(
    lambda view: isinstance(view, int) and view > 0, "Views are counted in whole numbers from 1"
)
_OPTIONS = [
    Control("view", "View", help="The dataset's view, counted from 1.", check=_VIEW),
    _setting("margin", "Margin, µm", placeholder="0"),
    *IMAGE_OPTIONS,
    _setting("linked", "Labels are tracks"),
    _setting("coordinates", "Coordinates", kind="choice", choices=_COORDINATES),
    _setting("max_distance", "Greatest distance, µm"),
    _setting("label_column", "Label column", kind="text"),
    TRACK_OPTIONS,
]


class EvaluationTab(Tab):
    name = "Evaluation"
    uses_config = False
    job: Job

    def build(self) -> None:
        self._evaluation: Evaluation | None = None
        self._figures, self._position = Part("figures"), Position(self.notice)
        uploads, given = self.launch.uploads, self.launch.paths
        self._truth = Chooser("Open a truth", uploads, self._open, given.get("truth"))
        self._result = Chooser("Open a result", uploads, self._open, given.get("result"))
        self._tracks = Chooser("Open a tracker's table", uploads, self._open)
        self._dataset = Options(self.notice, self._datasets, self._forget)
        self._options = Options(self.notice, lambda: _OPTIONS, self._forget)
        self.job = Job("Score", self.notice, self._prepare)
        self.sidebar = [
            Box("es-card", self._dataset, self._truth, self._result, self._tracks),
            Box("es-card", self.job),
            Box("es-card", self._options),
        ]
        self.main = [Box("es-toolbar", self._position), self.view, self._figures]

    def draw(self) -> None:
        if not (evaluation := self._evaluation):
            return self.view.show(text=_START)
        matching = evaluation.matching
        t = self._position.among("Frame", matching.frames.tolist())
        z = self._position.among(
            "Slice", range(matching.fields[t].shape[0] if matching.fields else 1)
        )
        self.view.show(**outcome_pictures(evaluation, t, z), subject=str(id(evaluation)))

    def _datasets(self) -> list[Control]:
        """Offer the finished datasets of the output folder. The default is the newest."""
        reports = natural_order(self.launch.folder.glob(f"datasets/*/{REPORT}"))
        names = [path.parent.name for path in sorted(reports, key=os.path.getmtime)]
        if self._truth.path or not names:
            return []
        return [Control("name", "Truth", "choice", names[-1], choices=listed(names))]

    def _forget(self, _: object = None) -> None:
        """Never show scores beside other inputs than those that gave them."""
        self.job.check_idle()
        self._evaluation = None
        self._position.forget()
        self._figures.show()
        self.job.report.show()

    def _open(self, upload: Upload | None) -> None:
        if upload and any(map(is_image_file, upload.files)):
            upload.check_images(*LIST_NAMES)
        self._forget()

    def _prepare(self) -> Work:
        if not (self._truth.path or self._datasets()):
            raise ValueError("Open a truth first, or generate a dataset")
        if not self._result.path:
            raise ValueError("Open a result first")
        if not (truth := self._truth.path):  # a newer dataset must not take its place unseen
            name = self._dataset.entered["name"] = self._dataset["name"]
            truth = self.launch.folder / "datasets" / name
        self._options.check()
        self._forget()
        settings = dict(self._options.entered)
        if "view" in settings:
            settings["view"] -= 1
        if "set" in settings:
            settings["reading"] = reading_settings(settings.pop("set"))
        return partial(self._score, truth, self._result.path, settings)

    def _score(self, truth: Path, result: Path, settings: dict[str, Any]) -> State:
        progress = self.job.stage("Scoring")
        for upload in (self._truth.upload, self._result.upload, self._tracks.upload):
            if upload and len(upload.files) > 1 and not any(map(is_image_file, upload.files)):
                upload.read_tracks(partial(read_tracks, **settings.get("reading", {})))
        found = evaluate(truth, result, tracks=self._tracks.path, progress=progress, **settings)
        found.truth.name, found.result.name = self._truth.name or truth.name, self._result.name
        self.job.stage("Drawing the report")
        with result_folder(self.launch.folder / "evaluations", self._result.stem) as folder:
            link = self.launch.link(found.save(folder))
        rows = {row[0]: row for group in score_groups(found.scores).values() for row in group}
        figures = [
            {"name": name.replace("f1", "F1"), "value": value, "text": text.partition(":")[0]}
            for name, value, text in (rows[name] for name in _HEADLINES if name in rows)
        ]
        self._figures.show(text=size_line(found.scores), figures=figures[:_MOST_HEADLINES])
        self._evaluation = found
        return {"link": link, "items": [*map(self.notice.words, (*found.findings, *found.notes))]}

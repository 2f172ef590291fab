"""A result against the truth."""

from functools import partial
from pathlib import Path
from typing import Any

from embryosim.agents.support.guards import natural_order
from embryosim.agents.support.images.opening import is_image_file
from embryosim.agents.support.validation import validated
from embryosim.experiments.app import images
from embryosim.experiments.app.experiment import Experiment
from embryosim.experiments.app.images import IMAGE_OPTIONS, TRACK_OPTIONS, Position
from embryosim.experiments.app.outcomes import outcome_pictures
from embryosim.experiments.app.parts.chooser import Chooser
from embryosim.experiments.app.parts.files import Upload, result_folder
from embryosim.experiments.app.parts.form import Control, Form, listed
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
    return Control.of(name, label, EvaluationSettings.model_fields[name], **more)


_OPTIONS = [
    Control("view", "View", help="The dataset's view, counted from 1."),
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

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment, Part("pictures"))
        self._evaluation: Evaluation | None = None
        self._figures, self._position = Part("figures"), Position(self.notice, self.refresh)
        chooser = partial(
            Chooser,
            parent=self.launch.uploads,
            notice=self.notice,
            changed=self._forget,
            check=self._check,
        )
        self.truth = chooser("Open a truth", given=self.launch.truth)
        self.result = chooser("Open a result", given=self.launch.result)
        self.tracks = chooser("Open a tracker's table")
        self._options = self.form(lambda: _OPTIONS, self._change)
        self.job = Job("Score", self.notice, self._prepare, experiment.changed)
        datasets = Form(self.notice, self._dataset_controls, self._choose_dataset)
        self.sidebar = [
            Box("es-card", [datasets, self.truth, self.result, self.tracks]),
            Box("es-card", [self.job.box]),
            Box("es-card", [self._options]),
        ]
        self.main = [Box("es-toolbar", [self._position.form]), self.view, self._figures]

    def draw(self) -> None:
        if not (evaluation := self._evaluation):
            return self.view.show({"text": _START})
        t = self._position.frame_among(evaluation.matching.frames.tolist())
        fields = evaluation.matching.fields
        z = self._position.slice_among(int(fields[t].shape[0]) if fields else 1)
        self.view.show(outcome_pictures(evaluation, t, z) | {"subject": str(id(evaluation))})

    def _datasets(self) -> list[Path]:
        """Return the finished datasets of the output folder, with the newest last."""
        reports = natural_order((self.launch.folder / "datasets").glob(f"*/{REPORT}"))
        return [report.parent for report in sorted(reports, key=lambda path: path.stat().st_mtime)]

    def _chosen_dataset(self) -> Path | None:
        datasets = self._datasets()
        named = [path for path in datasets if path.name == self.values.get("dataset")]
        return (named or datasets)[-1] if datasets else None

    def _dataset_controls(self) -> list[Control]:
        if self.truth.path or not (chosen := self._chosen_dataset()):
            return []
        choices = listed([path.name for path in self._datasets()])
        return [Control("dataset", "Truth", "choice", chosen.name, choices=choices)]

    def _choose_dataset(self, name: str, value: str) -> None:
        self.values[name] = self._change(name, value)

    def _change(self, name: str, value: Any) -> Any:
        self.check_idle()
        value = _checked(name, value)
        self._forget()
        return value

    def _forget(self) -> None:
        """Never show scores beside other inputs than those that gave them."""
        self._evaluation = None
        self._position.forget()
        for part in (self._figures, self.job.report):
            part.show({})
        self.experiment.changed()

    def _check(self, upload: Upload | None) -> None:
        self.check_idle()
        if upload and any(map(is_image_file, upload.files)):
            upload.check_images(*LIST_NAMES)

    def _prepare(self) -> Work:
        truth, result = self.truth.path or self._chosen_dataset(), self.result.path
        if not truth:
            raise ValueError("Open a truth first, or generate a dataset")
        if not result:
            raise ValueError("Open a result first")
        self._options.check()
        given = {c.name: self.values[c.name] for c in _OPTIONS if self.values[c.name] is not None}
        if "view" in given:
            given["view"] -= 1
        if reading := images.reading_settings(given.pop("set", None)):
            given["reading"] = reading
        return partial(self._score, truth, result, given)

    def _score(self, truth: Path, result: Path, settings: dict[str, Any]) -> State:
        self._forget()
        progress = self.job.stage("Scoring")
        for upload in (self.truth.upload, self.result.upload, self.tracks.upload):
            if upload and len(upload.files) > 1 and not any(map(is_image_file, upload.files)):
                upload.read_tracks(lambda path: read_tracks(path, **settings.get("reading", {})))
        found = evaluate(truth, result, tracks=self.tracks.path, progress=progress, **settings)
        self.values["dataset"] = truth.name  # which a newer dataset must not replace unseen
        found.truth.name, found.result.name = self.truth.name or truth.name, self.result.name
        self.job.stage("Drawing the report")
        with result_folder(self.launch.folder / "evaluations", self.result.stem) as folder:
            link = self.launch.link(found.save(folder))
        rows = {row[0]: row for group in score_groups(found.scores).values() for row in group}
        figures = [
            {"name": name.replace("f1", "F1"), "value": value, "text": text.partition(":")[0]}
            for name, value, text in (rows[name] for name in _HEADLINES if name in rows)
        ]
        self._figures.show({"text": size_line(found.scores), "figures": figures[:_MOST_HEADLINES]})
        self._evaluation = found
        items = [self.notice.words(text) for text in (*found.findings, *found.notes)]
        return {"text": "Done.", "link": link, "items": items}


def _checked(name: str, value: Any) -> Any:
    if name == "view" and value is not None and not (isinstance(value, int) and value > 0):
        raise ValueError("Views are counted in whole numbers from 1")
    if name in ("margin", "max_distance") and value is not None:
        validated(EvaluationSettings, {name: value})
    return images.checked_option(name, value)

"""Render every unfinished frame, block by block, into the writers of a dataset."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.progress import Progress
from embryosim.agents.support.region import Region
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.dataset import sequence_name
from embryosim.experiments.generation.workers import Pool, Workers
from embryosim.renderers.formats.ctc import TiffWriter
from embryosim.renderers.formats.ome_zarr import LABEL_NAMES, ZarrWriter
from embryosim.renderers.formats.previews import PreviewWriter
from embryosim.renderers.formats.series import Series, SeriesWriter
from embryosim.renderers.renderer import Renderer
from embryosim.renderers.scene.views import FUSED
from embryosim.renderers.settings import Channel

Shot = tuple[int, int]
"""A frame's index and the view."""
Missing = dict[Channel, list[int]]
"""The numbers of the writers that lack a shot."""
_MOST_BLOCKS_IN_A_TASK = 16
"""About a second, which Ctrl+C waits for."""


class RenderJob:
    """The job that each worker holds. Its methods may run twice, as when a worker dies."""

    def __init__(
        self, renderer: Renderer, frames: range, config: Config, folder: Path, staging: Path
    ) -> None:
        self.renderer, self.frames, self.block = renderer, frames, block_shape(renderer)
        self.writers: dict[tuple[int, Channel], list[SeriesWriter]] = {}
        self.tiffs: dict[tuple[int, Channel], TiffWriter] = {}
        self.previews: dict[tuple[int, Channel], PreviewWriter] = {}
        views = [*range(len(renderer.views)), *[FUSED] * config.field.fused_truth]
        for key in product(views, renderer.channels):
            (view, channel), grid = key, renderer.grid(key[0])
            series = Series(
                folder,
                sequence_name(view, channel),
                staging,
                grid,
                len(frames),
                (*self.block, grid.shape[2]),
                renderer.label_type,
                len(renderer.lineages[0 if view == FUSED else view]),
            )
            if config.has_tiffs or view == FUSED:
                self.tiffs[key] = TiffWriter(series, images=view != FUSED)
            if view != FUSED:
                self.previews[key] = PreviewWriter(series)
            self.writers[key] = [kind[key] for kind in (self.previews, self.tiffs) if key in kind]
            if "ome-zarr" in config.formats and view != FUSED:
                self.writers[key].append(ZarrWriter(series, LABEL_NAMES[channel]))

    def write(self, shot: Shot, missing: Missing, regions: list[Region]) -> np.ndarray | None:
        """Return the frame's columns of light, so that the table need not light it again."""
        index, view = shot
        frame = self.renderer.frame(self.frames[index], view)
        render = partial(frame.render, image=view != FUSED, raw=True, labels=True)
        for region in regions:
            nuclei = None
            for channel, numbers in missing.items():
                block = render(region, channel=channel, nuclei=nuclei)
                for number in numbers:
                    self.writers[view, channel][number].write(index, region, block)
                nuclei = block.labels
                del block  # so that its memory serves the next
        return self.renderer.light_columns.get((self.frames[index], view))

    def finish(self, shot: Shot, missing: Missing) -> None:
        for channel, numbers in missing.items():
            for number in numbers:
                self.writers[shot[1], channel][number].finish(shot[0])

    def run(self, workers: Workers, progress: Progress) -> None:
        """Write what is missing. Only a few blocks are under way at once, which bounds memory."""
        every_writer = [writer for writers in self.writers.values() for writer in writers]
        for writer in every_writer:
            writer.open()
        missing: dict[Shot, Missing] = {}
        for index, (view, channel) in product(range(len(self.frames)), self.writers):
            writers = self.writers[view, channel]
            if numbers := [n for n, writer in enumerate(writers) if not writer.has(index)]:
                missing.setdefault((index, view), {})[channel] = numbers
        if missing:
            self._spread(missing, workers, progress)
        for writer in every_writer:
            writer.close()

    def _spread(self, missing: dict[Shot, Missing], workers: Workers, progress: Progress) -> None:
        per_shot = {view: len(self._regions(view)) for view, _ in self.writers}
        total = len(self.frames) * sum(per_shot.values())
        left = {shot: per_shot[shot[1]] for shot in missing}
        done = total - sum(left.values())
        running: dict[Any, tuple[Shot, int]] = {}
        with workers.running(self) as pool:
            tasks = self._tasks(missing, total - done, pool)
            while True:
                room = 2 * pool.threads() + 2
                while len(running) < room and (task := next(tasks, None)):
                    shot, regions = task
                    future = pool.submit("write", shot, missing[shot], regions)
                    running[future] = shot, len(regions)
                if not running:
                    return
                for future in pool.wait():
                    light, (shot, blocks) = future.result(), running.pop(future)
                    done, left[shot] = done + blocks, left[shot] - blocks
                    if light is not None:
                        self.renderer.light_columns[self.frames[shot[0]], shot[1]] = light
                    if blocks and not left[shot]:
                        running[pool.submit("finish", shot, missing[shot])] = shot, 0
                progress(done, total)

    def _tasks(
        self, missing: dict[Shot, Missing], blocks: int, pool: Pool
    ) -> Iterator[tuple[Shot, list[Region]]]:
        """Keep a frame's blocks together, so that it is prepared once. The last tasks are short."""
        for shot, channels in missing.items():
            for channel, numbers in channels.items():
                for number in numbers:
                    self.writers[shot[1], channel][number].begin(shot[0])
            regions = self._regions(shot[1])
            while regions:
                count = min(max(blocks // (2 * pool.threads() + 1), 1), _MOST_BLOCKS_IN_A_TASK)
                task, regions = regions[:count], regions[count:]
                blocks -= len(task)
                yield shot, task

    def _regions(self, view: int) -> list[Region]:
        field = Region.of(self.renderer.grid(view).shape)
        whole_rows = (*self.block, field.shape[2])
        return [tile.overlap(field) for tile in field.tiles(whole_rows)]


def block_shape(renderer: Renderer) -> tuple[int, ...]:
    """Return the slices and whole rows that keep a block near 2²⁴ voxels or fill a tile."""
    depth, _, width = renderer.shape
    if convolution := renderer.microscope.convolution:
        return convolution.tile[:2]
    if depth == 1:
        return (1, 512)
    return (128 if width <= 1024 else 64 if width <= 2048 else 32, 128 if width <= 1024 else 64)

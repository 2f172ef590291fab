"""Render every unfinished frame, block by block, into the writers of a dataset."""

from collections.abc import Iterator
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

Shot = tuple[int, int, Channel]
"""A frame's index, the view and the channel."""
_MOST_BLOCKS_IN_A_TASK = 16
"""About a second, which Ctrl+C waits for."""


class RenderJob:
    """The job that each worker holds. Its methods may run twice, as when a worker dies."""

    def __init__(
        self,
        renderer: Renderer,
        frames: range,
        config: Config,
        folder: Path,
        staging: Path,
    ) -> None:
        self.renderer, self.frames = renderer, frames
        self.block = block_shape(renderer)
        self.writers: dict[tuple[int, Channel], list[SeriesWriter]] = {}
        self.tiffs: dict[tuple[int, Channel], TiffWriter] = {}
        self.previews: dict[tuple[int, Channel], PreviewWriter] = {}
        for number in [*range(len(renderer.views)), *[FUSED] * config.field.fused_truth]:
            for channel in renderer.channels:
                series = Series(
                    folder,
                    sequence_name(number, channel),
                    staging,
                    renderer.grid(number),
                    len(frames),
                    (*self.block, renderer.grid(number).shape[2]),
                    renderer.label_type,
                    len(renderer.lineages[0 if number == FUSED else number]),
                )
                writers = self.writers[number, channel] = []
                if number != FUSED:
                    self.previews[number, channel] = PreviewWriter(series)
                    writers.append(self.previews[number, channel])
                if config.has_tiffs or number == FUSED:
                    self.tiffs[number, channel] = TiffWriter(series, images=number != FUSED)
                    writers.append(self.tiffs[number, channel])
                if "ome-zarr" in config.formats and number != FUSED:
                    writers.append(ZarrWriter(series, LABEL_NAMES[channel]))

    def write_block(self, shot: Shot, writers: list[int], region: Region) -> None:
        index, view, channel = shot
        frame = self.renderer.frame(self.frames[index], view)
        rendering = frame.render(
            region, channel=channel, image=view != FUSED, raw=True, labels=True
        )
        for number in writers:
            self.writers[view, channel][number].write(index, region, rendering)

    def write_blocks(
        self, shot: Shot, writers: list[int], regions: list[Region]
    ) -> np.ndarray | None:
        """Return the frame's columns of light, so that the table need not light it again."""
        for region in regions:
            self.write_block(shot, writers, region)
        return self.renderer.light_columns.get((self.frames[shot[0]], shot[1]))

    def finish(self, shot: Shot, writers: list[int]) -> None:
        for number in writers:
            self.writers[shot[1:]][number].finish(shot[0])

    def run(self, workers: Workers, progress: Progress) -> None:
        """Write what is missing. Only a few blocks are under way at once, which bounds memory."""
        every_writer = [writer for writers in self.writers.values() for writer in writers]
        for writer in every_writer:
            writer.open()
        missing = {
            (index, *series): numbers
            for index in range(len(self.frames))
            for series, writers in self.writers.items()
            if (numbers := [n for n, writer in enumerate(writers) if not writer.has(index)])
        }
        if missing:
            self._write(missing, workers, progress)
        for writer in every_writer:
            writer.close()

    def _write(self, missing: dict[Shot, list[int]], workers: Workers, progress: Progress) -> None:
        per_shot = {view: len(list(self._regions(view))) for view, _ in self.writers}
        total = len(self.frames) * sum(per_shot[view] for view, _ in self.writers)
        left = {shot: per_shot[shot[1]] for shot in missing}
        done = total - sum(left.values())
        running: dict[Any, tuple[Shot, int]] = {}
        with workers.running(self) as pool:
            tasks = self._tasks(missing, total - done, pool)
            while True:
                room = 2 * pool.threads() + 2
                while len(running) < room and (task := next(tasks, None)):
                    shot, regions = task
                    future = pool.submit("write_blocks", shot, missing[shot], regions)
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
        self, missing: dict[Shot, list[int]], blocks: int, pool: Pool
    ) -> Iterator[tuple[Shot, list[Region]]]:
        """Keep a frame's blocks together, so that it is prepared once. The last tasks are short."""
        for shot, numbers in missing.items():
            for number in numbers:
                self.writers[shot[1:]][number].begin(shot[0])
            regions = list(self._regions(shot[1]))
            while regions:
                count = min(max(blocks // (2 * pool.threads() + 1), 1), _MOST_BLOCKS_IN_A_TASK)
                task, regions = regions[:count], regions[count:]
                blocks -= len(task)
                yield shot, task

    def _regions(self, view: int) -> Iterator[Region]:
        field = Region.of(self.renderer.grid(view).shape)
        whole_rows = (*self.block, field.shape[2])
        return (tile.overlap(field) for tile in field.tiles(whole_rows))


def block_shape(renderer: Renderer) -> tuple[int, ...]:
    """Return the slices and whole rows that keep a block near 8 million voxels or fill a tile."""
    depth, _, width = renderer.shape
    if convolution := renderer.microscope.convolution:
        return convolution.tile[:2]
    if depth == 1:
        return (1, 512)
    return (128 if width <= 512 else 64 if width <= 2048 else 32, 128 if width <= 1024 else 64)

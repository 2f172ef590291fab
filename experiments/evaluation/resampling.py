"""Resample the truth, for confidence intervals that are paired between results."""

from dataclasses import replace

import numpy as np
import pandas as pd

from embryosim.experiments.evaluation.matching import Matching
from embryosim.experiments.evaluation.points import nearest_rows
from embryosim.experiments.evaluation.tally import Tally
from embryosim.models.tracks.tracks import roots

RESAMPLES = 1000
_FEWEST_UNITS, _MOST_GROUPS = 20, 1000


class Bootstrap:
    """Draws the truth's units with replacement, each with all that a result has near it.

    Errors repeat along a lineage, so the `unit` is the largest of which there are enough: lineages,
    tracks, frames or single nuclei. Beyond a thousand, units are dealt into groups at random.
    """

    def __init__(self, true: pd.DataFrame) -> None:
        choices = {"frames": true["t"], "nuclei": true.index}
        if "before" in true:
            before = true["before"].to_numpy()
            choices = {"lineages": roots(before, before >= 0), "tracks": true["track"]} | choices
        enough = (name for name, keys in choices.items() if len(set(keys)) >= _FEWEST_UNITS)
        self.unit = next(enough, "nuclei")
        units, names = pd.factorize(np.asarray(choices[self.unit]))
        self.count, rng = len(names), np.random.default_rng(0)
        groups = min(max(self.count, 1), _MOST_GROUPS)
        self._true, self._groups = true, (rng.permutation(self.count) % groups)[units]
        draws = rng.multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)
        self.tally = Tally(np.vstack([np.ones(groups), draws]))

    def grouped(self, matching: Matching) -> Matching:
        """Put each object into the group of the nearest nucleus."""

        def placed(objects: pd.DataFrame) -> pd.DataFrame:
            return objects.assign(
                group=np.append(self._groups, 0)[nearest_rows(self._true, objects)]
            )

        true, found = matching.true.assign(group=self._groups), placed(matching.found)
        outlines = matching.outlines
        if outlines and outlines.true is matching.true:
            outlines = replace(outlines, true=true, found=found)
        elif outlines and matching.outlined:
            outlines = replace(outlines, true=placed(outlines.true), found=placed(outlines.found))
        elif outlines:  # a few frames or slices, whose nuclei are drawn one by one
            groups = outlines.true.index % self.tally.weights.shape[1]
            outlines = replace(outlines, true=outlines.true.assign(group=groups))
        return replace(matching, true=true, found=found, outlines=outlines)

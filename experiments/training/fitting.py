"""Fit a network to batches of patches."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Final

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from embryosim.agents.support.atomic import atomic
from embryosim.experiments.training.patches import Patch
from embryosim.experiments.training.targets import Targets, targets_of
from embryosim.experiments.training.unet import TorchNetwork, Weights
from embryosim.segmentation.learned.inputs import as_cells
from embryosim.segmentation.learned.network import FOREGROUND, OFFSET, QUALITY, SHAPE

TOLERANCES: Final = {2: (0.35, 0.5), 3: (0.55, 1.1)}
"""The errors of the centre, in radii, and of the log axes, that each leave a quality of 0.61."""
_WARM_UP_STEPS, _COOL_DOWN = 100, 0.45
"""The learning rate rises for so many steps, and falls to 0 in this last fraction of the time."""
_SECONDS_BETWEEN_CHECKPOINTS = 60


def fit(
    ndim: int,
    batch: Callable[[np.random.Generator], Sequence[Patch]],
    done: Callable[[int], float],
    *,
    seed: int,
    rate: float,
    start: Weights | None = None,
    checkpoint: Path | None = None,
    report: Callable[[float, float], None] = lambda fraction, loss: None,
) -> Weights:
    """Train from the weights `start`, or from random ones, until `done(step)` reaches 1.

    `batch(rng)` gives normalised (z, y, x) patches. A step depends only on `seed` and its number,
    so a run that carries on from its `checkpoint` ends with the same weights.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = TorchNetwork(ndim, start).to(device)
    is_inner = {name: v.ndim == 2 and name != "head" for name, v in network.values.items()}
    inner, others = (
        [value for name, value in network.values.items() if is_inner[name] == wanted]
        for wanted in (True, False)
    )
    optimisers = (
        torch.optim.Muon(inner, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0, fused=True),
    )
    parts: list[Any] = [network, *optimisers]
    step, saved = 0, time.monotonic()
    if checkpoint and checkpoint.exists():
        step, *states = torch.load(checkpoint, map_location=device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    while (fraction := done(step)) < 1:
        patches = batch(np.random.default_rng([seed, step]))
        loss = _loss(_answers(network, patches, device), patches, ndim)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0, foreach=True)
        for optimiser in optimisers:
            ramp = min((step + 1) / _WARM_UP_STEPS, 1, (1 - fraction) / _COOL_DOWN)
            optimiser.param_groups[0]["lr"] = rate * ramp
            optimiser.step()
        step += 1
        report(fraction, loss.item())
        if checkpoint and time.monotonic() > saved + _SECONDS_BETWEEN_CHECKPOINTS:
            with atomic(checkpoint) as staged:
                torch.save([step, *(part.state_dict() for part in parts)], staged)
            saved = time.monotonic()
    return network.weights()


def _answers(network: TorchNetwork, patches: Sequence[Patch], device: torch.device) -> torch.Tensor:
    """Return (batch, z, y, x, channels), computed in bfloat16 where the hardware has it."""
    cells = np.stack([np.moveaxis(as_cells(patch.image), 0, -1) for patch in patches])
    inputs = torch.from_numpy(np.ascontiguousarray(cells)).to(device)
    inputs = inputs.squeeze(1) if network.ndim == 2 else inputs
    if device.type == "cuda":
        is_fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_fast = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    with torch.autocast(device.type, torch.bfloat16, enabled=is_fast):
        answers = network(inputs.movedim(-1, 1))
    return answers.movedim(1, -1).float().reshape(*cells.shape[:-1], -1)


def _loss(answers: torch.Tensor, patches: Sequence[Patch], ndim: int) -> torch.Tensor:
    """Compare answers and labels. A cell's true quality is how near its own answer comes."""
    each = [targets_of(patch.labels, ndim) for patch in patches]
    columns = (np.concatenate(column) for column in zip(*each, strict=True))
    true: Any = Targets(*(torch.from_numpy(column).to(answers.device) for column in columns))  # type: ignore[arg-type]
    cells = answers.flatten(0, -2)
    inside = true.inside.flatten().nonzero()[:, 0]
    rows = cells.index_select(0, inside)
    misses = (true.inverses * (rows[:, OFFSET] - true.offsets)[:, None]).sum(2).square().sum(1)
    errors = (rows[:, SHAPE] - true.shapes).square()
    errors = errors.sum(1) + errors[:, 3:].sum(1)
    quality, weights = torch.zeros_like(cells[:, 0]), torch.ones_like(cells[:, 0])
    for_center, for_shape = TOLERANCES[ndim]
    quality[inside] = torch.exp(-(misses / for_center**2 + errors / for_shape**2).detach() / 2)
    weights[inside] = emphasis = true.sizes.rsqrt().clamp(0.5, 2.5)
    geometry = emphasis * ((misses + 1e-3).sqrt() + 0.6 * (errors + 1e-3).sqrt())
    foreground = true.foreground.view(len(patches), 4, -1).transpose(1, 2).flatten(0, 1).float()
    return (
        cross_entropy(cells[:, FOREGROUND], foreground)
        + cross_entropy(cells[:, QUALITY], quality, weights)
        + geometry.sum() / len(cells)
    )

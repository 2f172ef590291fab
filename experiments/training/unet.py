"""The networks' architecture, written once for both PyTorch and ONNX."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final, Protocol

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch.nn import functional

from embryosim.segmentation.learned.network import CHANNELS, FORMAT, FORMAT_KEY

WIDTHS: Final = {2: (32, 48, 64, 64), 3: (16, 32, 64)}
"""The channels of each level. Each has half the resolution of the one before."""
DEPTHS: Final = {2: (1, 2, 2, 3), 3: (1, 2, 3)}
"""The residual layers of each level on the way down. Those of coarse levels cost little."""
_HEAD_WIDTH = 32

Weights = dict[str, np.ndarray]


class Layers(Protocol):
    """The operations that the network is made of. Weights are found by the layer's name."""

    def convolve(self, name: str, x: Any, width: int, *, side: int = 3, stride: int = 1) -> Any: ...
    def enlarge(self, name: str, x: Any, width: int) -> Any: ...
    def add(self, x: Any, y: Any) -> Any: ...
    def relu(self, x: Any) -> Any: ...


def unet(layers: Layers, cells: Any, ndim: int) -> Any:
    """Return the answers for a batch of cells, from a small residual U-Net."""

    def refined(name: str, x: Any, width: int) -> Any:
        return layers.relu(layers.add(layers.convolve(name, x, width), x))

    x, skips = cells, []
    for level, width in enumerate(WIDTHS[ndim]):
        x = layers.relu(layers.convolve(f"down{level}", x, width, stride=2 if level else 1))
        for layer in range(DEPTHS[ndim][level]):
            x = refined(f"encode{level}_{layer}", x, width)
        skips.append(x)
    for level, width in reversed(list(enumerate(WIDTHS[ndim][:-1]))):
        x = layers.relu(layers.add(layers.enlarge(f"up{level}", x, width), skips[level]))
        if level or ndim == 2:
            x = refined(f"decode{level}", x, width)
    x = layers.relu(layers.convolve("last", x, _HEAD_WIDTH))
    return layers.convolve("head", x, CHANNELS, side=1)


class TorchNetwork(torch.nn.Module):
    """The network for training. Its kernels are stored as matrices, as the optimiser needs."""

    def __init__(self, ndim: int, start: Mapping[str, np.ndarray] | None = None) -> None:
        super().__init__()
        self.ndim, self._start = ndim, start
        self.values = torch.nn.ParameterDict()
        self._shapes: dict[str, tuple[int, ...]] = {}
        self(torch.zeros(1, 4, *[8] * ndim))

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        return unet(self, cells, self.ndim)

    def convolve(self, name: str, x: Any, width: int, *, side: int = 3, stride: int = 1) -> Any:
        kernel, bias = self._layer(name, (width, x.shape[1], *[side] * self.ndim), width)
        return getattr(functional, f"conv{self.ndim}d")(x, kernel, bias, stride, side // 2)

    def enlarge(self, name: str, x: Any, width: int) -> Any:
        kernel, bias = self._layer(name, (x.shape[1], width, *[2] * self.ndim), width)
        return getattr(functional, f"conv_transpose{self.ndim}d")(x, kernel, bias, 2)

    def add(self, x: Any, y: Any) -> Any:
        return x.add_(y)

    def relu(self, x: Any) -> Any:
        return functional.leaky_relu_(x, 0.0)  # whose gradient is far quicker in bfloat16

    def weights(self) -> Weights:
        """Return the kernels and biases in their proper shapes."""
        return {
            name: value.detach().cpu().numpy().reshape(self._shapes[name])
            for name, value in self.values.items()
        }

    def _layer(self, name: str, shape: tuple[int, ...], width: int) -> tuple[Any, Any]:
        if name not in self.values:
            self._shapes |= {name: shape, f"{name}_bias": (width,)}
            kernel, bias = torch.randn(shape) / np.prod(shape[1:]) ** 0.5, torch.zeros(width)
            if self._start:
                kernel, bias = (torch.tensor(self._start[key]) for key in (name, f"{name}_bias"))
            self.values[name], self.values[f"{name}_bias"] = kernel.flatten(1), bias
        return self.values[name].view(shape), self.values[f"{name}_bias"]


class _Graph:
    """Collects the network as ONNX nodes. A value is known by its name."""

    def __init__(self, ndim: int) -> None:
        self.ndim = ndim
        self.nodes: list[onnx.NodeProto] = []

    def convolve(self, name: str, x: str, width: int, *, side: int = 3, stride: int = 1) -> str:
        pads, strides = [side // 2] * 2 * self.ndim, [stride] * self.ndim
        return self._node("Conv", x, name, f"{name}_bias", pads=pads, strides=strides)

    def enlarge(self, name: str, x: str, width: int) -> str:
        return self._node("ConvTranspose", x, name, f"{name}_bias", strides=[2] * self.ndim)

    def add(self, x: str, y: str) -> str:
        return self._node("Add", x, y)

    def relu(self, x: str) -> str:
        return self._node("Relu", x)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output


def onnx_model(weights: Weights, ndim: int) -> bytes:
    """Return the content of a model file."""
    graph, sides = _Graph(ndim), list("zyx"[-ndim:])
    image, answers = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", channels, *sides])
        for name, channels in (("image", 4), (unet(graph, "image", ndim), CHANNELS))
    )
    constants = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "nuclei", [image], [answers], constants),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )
    helper.set_model_props(model, {FORMAT_KEY: FORMAT})
    return model.SerializeToString()


def read_weights(path: Path) -> Weights:
    """Return the weights of a model file."""
    constants = onnx.load_from_string(path.read_bytes()).graph.initializer
    return {constant.name: numpy_helper.to_array(constant) for constant in constants}

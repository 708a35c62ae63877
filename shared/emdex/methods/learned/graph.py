"""Networks as ONNX graphs, written out from their published weights and run by ONNX Runtime."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from emdex.emd.signature import Singles

INPUT = "input"
TO_PLANES, TO_PIXELS = (0, 3, 1, 2), (0, 2, 3, 1)  # a convolution takes its channels first

# ImageNet's, which both networks expect to be taken out.
_MEAN, _DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")


class Graph:
    """Adds nodes by their operator's name. Values are names; anything else becomes a constant."""

    def __init__(self, weights: dict[str, Singles]) -> None:
        self.weights = weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: ArrayLike) -> str:
        array, name = np.asarray(value), f"constant{len(self._constants)}"
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def _layer(self, name: str) -> tuple[Singles, Singles]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def pixels(self) -> str:
        """The input, 1 x height x width x (1 or 3) in 0..255, standardised as three channels."""
        return self("Div", self("Sub", INPUT, _MEAN), _DEVIATION)

    def norm(self, x: str, name: str) -> str:
        return self("LayerNormalization", x, *self._layer(name), epsilon=1e-6)

    def linear(self, x: str, name: str, gain: Singles | float = 1.0) -> str:
        weight, bias = self._layer(name)
        return self("Add", self("MatMul", x, weight.reshape(len(bias), -1).T * gain), bias * gain)

    def convolution(self, x: str, name: str, **attributes: Any) -> str:
        planes = self("Transpose", x, perm=TO_PLANES)
        planes = self("Conv", planes, *self._layer(name), **attributes)
        return self("Transpose", planes, perm=TO_PIXELS)


class Network:
    """A finished graph, in float32: fewer bits round differently on each kind of processor.

    A pass takes one picture and one thread, since batches and threads reorder its sums. Having no
    pool of threads, it also survives a fork.
    """

    def __init__(self, graph: Graph, shape: Sequence[int | None], outputs: Sequence[str]) -> None:
        given = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, shape)
        wanted = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        model = helper.make_model(
            helper.make_graph(graph._nodes, "network", [given], wanted, graph._constants),
            opset_imports=[helper.make_opsetid("", 20)],
            ir_version=9,
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every size of picture
        available = onnxruntime.get_available_providers()
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            providers=[
                (name, {"use_tf32": 0} if name.startswith("CUDA") else {})
                for name in _PROVIDERS
                if name in available
            ],
        )

    def __call__(self, values: NDArray[Any]) -> list[Singles]:
        return list(self._session.run(None, {INPUT: np.ascontiguousarray(values, np.float32)}))

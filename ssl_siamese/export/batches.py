"""Let a graph of one picture take a batch too, through the same input."""

import onnx
from onnx import TensorProto, helper


def over_batches(model: onnx.ModelProto) -> onnx.ModelProto:
    """Scan over any axes before a picture's three. The outputs begin with those axes too."""
    graph, node = model.graph, helper.make_node
    (image,), outputs = graph.input, [output.name for output in graph.output]
    one = onnx.compose.add_prefix_graph(graph, "one/")
    weights = list(one.initializer)
    del one.initializer[:]
    nodes = [
        node("Constant", [], ["any"], value_ints=[-1]),
        node("Shape", [image.name], ["leading"], end=-3),
        node("Shape", [image.name], ["picture"], start=-3),
        node("Concat", ["any", "picture"], ["stacked"], axis=0),
        node("Reshape", [image.name, "stacked"], ["pictures"]),
        node(
            "Scan", ["pictures"], [f"all/{name}" for name in outputs], body=one, num_scan_inputs=1
        ),
        node("Concat", ["leading", "any"], ["answers"], axis=0),
        *(node("Reshape", [f"all/{name}", "answers"], [name]) for name in outputs),
    ]
    inputs = [helper.make_tensor_value_info(image.name, image.type.tensor_type.elem_type, None)]
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, inputs, results, weights))
    return model

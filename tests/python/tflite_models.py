"""Builds small TFLite models, and checks what optpipe makes of them on LiteRT."""

import json

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

import oracle
from command import ROOT, optpipe
from feeds import fill

OPS = {name: code for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
OP_NAMES = {code: name for name, code in OPS.items()}
LAYOUTS = (ROOT / "src/formats/tflite/generated/layouts.inc").read_text()
VALID = {"padding": schema.Padding.VALID, "strideH": 1, "strideW": 1}
SAME = VALID | {"padding": schema.Padding.SAME}
FIRST_VERSIONS = {"BROADCAST_TO": 2}


def options_table(op):
    wanted = LAYOUTS.split(f'{{"{op}", TABLE_')[1].split("}")[0].replace("_", "")
    return next(name for name in vars(schema.BuiltinOptions) if name.upper() == wanted)


def floats(*shape):
    return np.random.default_rng(sum(shape)).uniform(0.25, 1.5, shape).astype(np.float32) * np.resize(
        np.float32([1, -1, 1]), shape
    )


class Net:
    """A tensor is its index, as a Tensor; any other operand becomes a constant."""

    class Tensor(int):
        pass

    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(3, [], [self.graph], buffers=[schema.BufferT()], metadata=[])
        self.metadata("min_runtime_version", b"1.5.0".ljust(16, b"\0"))

    def buffer(self, data):
        self.model.buffers.append(schema.BufferT(np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def metadata(self, name, data):
        self.model.metadata.append(schema.MetadataT(name, self.buffer(data)))

    def tensor(self, shape, dtype="float32", quantized=None, **fields):
        kind = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        tensor = schema.TensorT(name=f"t{len(self.graph.tensors)}", type=kind, shape=[], **fields)
        if shape is not None:
            tensor.shape, tensor.hasRank = [1 if dim < 0 else dim for dim in shape], True
            tensor.shapeSignature = list(shape) if -1 in shape else None
        if quantized:
            tensor.quantization = schema.QuantizationParametersT(scale=[quantized[0]], zeroPoint=[quantized[1]])
        self.graph.tensors.append(tensor)
        return Net.Tensor(len(self.graph.tensors) - 1)

    def input(self, *shape, **fields):
        self.graph.inputs.append(self.tensor(shape, **fields))
        return self.graph.inputs[-1]

    def constant(self, numbers, **fields):
        array = np.asarray(numbers)
        if not isinstance(numbers, np.ndarray | np.generic):
            array = array.astype({"i": np.int32, "f": np.float32, "b": bool}[array.dtype.kind])
        return self.tensor(array.shape, array.dtype, buffer=self.buffer(array.tobytes()), **fields)

    def dtype(self, tensor):
        kind = self.graph.tensors[tensor].type
        return next(name.lower() for name, number in vars(schema.TensorType).items() if number == kind)

    def op(self, name, *operands, dtype="float32", quantized=None, results=None, version=None, **options):
        inputs = [-1 if x is None else x if isinstance(x, Net.Tensor) else self.constant(x) for x in operands]
        dtypes = dtype if isinstance(dtype, list) else [dtype] * (results or 1)
        outputs = [self.tensor(None, each, quantized) for each in dtypes]
        code = schema.OperatorCodeT(min(OPS[name], 127), None, version or FIRST_VERSIONS.get(name, 1), OPS[name])
        self.model.operatorCodes.append(code)
        operator = schema.OperatorT(len(self.model.operatorCodes) - 1, inputs, outputs)
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options_table(name))
            operator.builtinOptions = getattr(schema, f"{options_table(name)}T")(**options)
        self.graph.operators.append(operator)
        return outputs if results or len(outputs) > 1 else outputs[0]

    def save(self, path, *outputs):
        self.graph.outputs += outputs
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def op_names(model):
    codes = model.model.operatorCodes
    return [OP_NAMES[codes[op.opcodeIndex].builtinCode] for op in model.model.subgraphs[0].operators or []]


def optimized(source, *arguments, resized=(), tolerance=None):
    """The checked result, and the rules that fired. `resized` has further shapes for the first input."""
    target, report = source.with_name("out.tflite"), source.with_name("report.json")
    optpipe(source, target, *arguments, "--verify-each", "--report", report)
    original, result = oracle.open_model(source), oracle.open_model(target)
    feeds = original.feeds([{}])
    rng = np.random.default_rng(1)
    feeds += [[fill(rng, "", feeds[0][0].dtype, shape, {}), *feeds[0][1:]] for shape in resized]
    oracle.Baseline(original, True, feeds, list(map(original.runner(), feeds))).check(result, tolerance=tolerance)
    oracle.check_nothing_lost(original, result, arguments)
    oracle.check_settled(result, arguments)
    passes = json.loads(report.read_text())["passes"]
    return result, {rule for entry in passes for rule in entry["rules"] if rule != entry["name"]}

"""Large weights take paths of their own: a transpose waits until the writing, and that goes in two halves."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from command import OPTPIPE, optpipe
from onnx_models import NO_PASSES, converted, model_of, written

RNG = np.random.default_rng(0)


def numbers(shape, dtype=np.float32):
    return RNG.integers(1, 120, shape).astype(dtype)


def reading(nodes, arrays, results):
    """A model in which an unknown op reads the results of the nodes."""
    weights = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    return model_of([*nodes, helper.make_node("Op", ["x", *results], ["y"], domain="my")], weights)


def transpose(source, result, perm=(1, 0)):
    return helper.make_node("Transpose", [source], [result], perm=perm)


def folded(model):
    (node,) = model.graph.node
    weights = {weight.name: numpy_helper.to_array(weight) for weight in model.graph.initializer}
    return [weights[name] for name in node.input[1:]]


def assert_folded_to(model, *expected):
    for actual, array in zip(folded(model), expected, strict=True):
        np.testing.assert_array_equal(actual, array, strict=True)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    "shape, perm",
    [
        ((256, 192), (1, 0)),
        ((1021, 523), (1, 0)),
        ((20001, 19), (1, 0)),
        ((3, 20001), (1, 0)),
        ((5, 131, 68), (0, 2, 1)),
        ((36, 3, 5, 100), (3, 1, 2, 0)),
        ((7, 90, 1, 64), (2, 1, 0, 3)),
    ],
)
def test_a_transposed_weight_is_written_right(tmp_path, dtype, shape, perm):
    array = numbers(shape, dtype)
    assert_folded_to(
        converted(reading([transpose("w", "t", perm)], {"w": array}, ["t"]), tmp_path), array.transpose(perm)
    )


def test_later_folds_read_a_transposed_weight(tmp_path):
    a, b, c, factors = numbers((300, 200)), numbers((300, 200)), numbers((300, 200)), numbers(300)
    nodes = [
        *(transpose(name, f"{name}t") for name in "abc"),
        helper.make_node("Mul", ["at", "factors"], ["scaled"]),
        helper.make_node("Reshape", ["bt", "shape"], ["cube"]),
        transpose("cube", "turned", (2, 0, 1)),
        helper.make_node("Reshape", ["ct", "shape"], ["reshaped"]),
    ]
    arrays = {"a": a, "b": b, "c": c, "factors": factors, "shape": np.array([50, 40, 30])}
    result = converted(reading(nodes, arrays, ["scaled", "turned", "reshaped"]), tmp_path)
    assert_folded_to(result, a.T * factors, b.T.reshape(50, 40, 30).transpose(2, 0, 1), c.T.reshape(50, 40, 30))


def test_a_transposed_weight_merges_with_its_equal_alone(tmp_path):
    array = numbers((300, 200))
    nearly = array.copy()
    nearly[-1, -1] += 1
    arrays = {"w": array, "nearly": nearly, "equal": array.T.copy()}
    result = converted(reading([transpose("w", "t"), transpose("nearly", "u")], arrays, ["t", "u", "equal"]), tmp_path)
    assert_folded_to(result, array.T, nearly.T, array.T)
    assert len(result.graph.initializer) == 2


@pytest.mark.parametrize("suffix", [".json", ".onnxtxt"])
def test_other_formats_get_a_transposed_weight(tmp_path, suffix):
    array, other = numbers((150, 100)), tmp_path / f"out{suffix}"
    optpipe(written(reading([transpose("w", "t")], {"w": array}, ["t"]), tmp_path / "in.onnx"), other)
    optpipe(other, tmp_path / "out.onnx", *NO_PASSES)
    assert_folded_to(onnx.load(tmp_path / "out.onnx"), array.T)


@pytest.fixture(scope="module")
def heavy():
    """Over 16 MB of weights, of uneven sizes, every other one transposed; and what they fold to."""
    arrays = {f"w{i}": numbers((701 + i, 1 + 233 * i)) for i in range(9)}
    turned = list(arrays)[::2]
    results = [f"{name}t" if name in turned else name for name in arrays]
    model = reading([transpose(name, f"{name}t") for name in turned], arrays, results)
    return model, [array.T if name in turned else array for name, array in arrays.items()]


@pytest.mark.parametrize("external_data", ["never", "always"])
def test_both_halves_of_a_large_file_are_right_in_place(tmp_path, heavy, external_data):
    model, expected = heavy
    path = written(model, tmp_path / "model.onnx")
    optpipe(path, path, "--external-data", external_data)
    assert_folded_to(onnx.load(path), *expected)


def test_a_pipe_gets_the_same_bytes_as_a_file(tmp_path, heavy):
    source, pipe = written(heavy[0], tmp_path / "in.onnx"), tmp_path / "pipe.onnx"
    pipe.symlink_to("/dev/stdout")
    optpipe(source, tmp_path / "out.onnx")
    piped = subprocess.run([OPTPIPE, source, pipe, "--quiet"], capture_output=True, check=True).stdout
    assert piped == (tmp_path / "out.onnx").read_bytes()

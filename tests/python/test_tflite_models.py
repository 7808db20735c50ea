"""The default pipeline on real TFLite models."""

import shutil

import pytest

import oracle
from command import optpipe
from corpus import REAL_TFLITE, TFLITE_WITHOUT_RUNTIME, for_each
from tflite_models import optimized

MOST_OPS = {"blazeface_fp16": 143, "face_full_sparse": 352, "mobilenet_v2_torch_int8": 70}
MOST_OPS_AT_BATCH_1 = {
    "basic_pitch_f32": 182,
    "keras_attn_dyn_f32": 88,
    "keras_c1d_dyn_f32": 14,
    "keras_cnn_dyn_f32": 12,
}


@for_each(REAL_TFLITE)
@pytest.mark.parametrize("fixed", [False, True])
def test_real_model(path, fixed, tmp_path):
    source = tmp_path / "in.tflite"
    shutil.copyfile(path, source)
    original = oracle.open_model(source)
    graph = original.model.subgraphs[0]
    signature = graph.tensors[graph.inputs[0]].shapeSignature
    resizes = not fixed and len(graph.inputs) == 1 and signature is not None
    resized = [[3 if dim < 0 else dim for dim in signature]] if resizes else []
    result, _ = optimized(source, *(["--dim", "batch=1"] if fixed else []), resized=resized)
    limits = MOST_OPS | (MOST_OPS_AT_BATCH_1 if fixed else {})
    assert result.node_count() <= limits.get(path.stem, original.node_count())


@for_each(REAL_TFLITE + TFLITE_WITHOUT_RUNTIME)
def test_empty_pipeline_loses_nothing(path, tmp_path):
    oracle.check_round_trip(path, tmp_path)


@for_each(TFLITE_WITHOUT_RUNTIME)
def test_model_without_a_runtime(path, tmp_path):
    optpipe(path, tmp_path / "out.tflite", "--verify-each")
    original, result = oracle.open_model(path), oracle.open_model(tmp_path / "out.tflite")
    assert (original.interface(), original.domains()) == (result.interface(), result.domains())
    oracle.check_nothing_lost(original, result)
    oracle.check_settled(result)

"""External data, and what a run may and may not do to the files around it."""

import os
import resource
import shutil
import subprocess

import onnx
import pytest
from onnx import TensorProto, helper

from command import OPTPIPE, optpipe
from onnx_models import NO_PASSES, assert_refused, holding, listing, model_of, ramp, value, written
from oracle_onnx import normalized


def external(name, location, offset=0, count=1024, **more):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[count], data_location=TensorProto.EXTERNAL)
    for key, text in {"location": location, "offset": offset, **more}.items():
        tensor.external_data.add(key=key, value=str(text))
    return tensor


def saved(path, location, start=0):
    """A model with one weight, which is in the file that it names."""
    (path.parent / location).write_bytes(ramp("w", start=start).raw_data)
    return written(holding(external("w", location)), path)


def content(path):
    return normalized(onnx.load(path))


def locations(path):
    weights = onnx.load(path, load_external_data=False).graph.initializer
    return [entry.value for weight in weights for entry in weight.external_data if entry.key == "location"]


def names(folder):
    return sorted(listing(folder))


@pytest.mark.parametrize(
    ("came_external", "mode", "expected"),
    [
        (False, "auto", []),
        (False, "always", ["out.onnx.data"]),
        (False, "reuse", []),
        (True, "auto", ["out.onnx.data"]),
        (True, "never", []),
        (True, "reuse", ["weights.bin"]),
    ],
)
def test_modes(came_external, mode, expected, tmp_path):
    source, target = tmp_path / "in.onnx", tmp_path / "out.onnx"
    if came_external:
        saved(source, "weights.bin")
    else:
        written(holding(ramp("w")), source)
    optpipe(source, target, *NO_PASSES, "--external-data", mode)
    assert locations(target) == expected
    assert content(target) == content(source)
    assert (tmp_path / "out.onnx.data").exists() == (expected == ["out.onnx.data"])


def test_reuse_needs_the_data_in_the_output_folder(tmp_path):
    (tmp_path / "other").mkdir()
    source, decoy = saved(tmp_path / "in.onnx", "w.bin"), saved(tmp_path / "other/out.onnx", "w.bin", start=5)
    assert_refused(source, decoy, "--external-data", "reuse", saying="cannot reuse", status=2)


def test_data_is_found_in_attributes_subgraphs_and_functions(tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/deep/w.bin").write_bytes(ramp("w", 4100).raw_data)
    parts = [external(f"w{i}", "deep/w.bin", 4096 * i, length=4096) for i in range(4)]
    body = helper.make_graph([], "body", [], [value("w0")], parts[:1])
    node = helper.make_node("F", ["x"], ["y"], domain="my", body=body, one=parts[1], many=parts[2:3])
    model = model_of([node], [external("small", "./deep/w.bin", 16384, 4, length=16)])
    constant = helper.make_node("Constant", [], ["r"], value=parts[3])
    model.functions.append(helper.make_function("my", "F", ["a"], ["r"], [constant], model.opset_import))
    source, target = written(model, tmp_path / "in/m.onnx"), tmp_path / "out.onnx"
    optpipe(source, target, *NO_PASSES)
    assert content(target) == content(source)
    assert (tmp_path / "out.onnx.data").stat().st_size == 16384


def test_tied_weights_are_written_once(tmp_path):
    (tmp_path / "w.bin").write_bytes(ramp("w").raw_data)
    source = written(holding(external("a", "w.bin"), external("b", "./w.bin")), tmp_path / "in.onnx")
    optpipe(source, tmp_path / "out.onnx", *NO_PASSES)
    assert content(tmp_path / "out.onnx") == content(source)
    assert (tmp_path / "out.onnx.data").stat().st_size == 4096


@pytest.mark.parametrize(
    ("location", "more", "cause"),
    [
        ("missing.bin", {}, "missing.bin' cannot be read: No such file"),
        ("../outside.bin", {}, "outside the model's folder"),
        ("folder/../../outside.bin", {}, "outside the model's folder"),
        ("{root}/outside.bin", {}, "outside the model's folder"),
        ("link.bin", {}, "a link out of the model's folder"),
        ("up/outside.bin", {}, "a link out of the model's folder"),
        ("folder", {}, "not a regular file"),
        ("pipe", {}, "not a regular file"),
        ("", {}, "names no data file"),
        ("w.bin", {"offset": 4}, "is cut off"),
        ("w.bin", {"offset": -4}, "offset '-4'"),
        ("w.bin", {"length": 1 << 64}, "length '"),
        ("w.bin", {"length": 8}, "its shape needs 4096"),
    ],
)
def test_bad_data_is_refused(location, more, cause, tmp_path):
    home = tmp_path / "home"
    (home / "folder").mkdir(parents=True)
    for path in home / "w.bin", tmp_path / "outside.bin":
        path.write_bytes(bytes(4096))
    (home / "link.bin").symlink_to("../outside.bin")
    (home / "up").symlink_to("..")
    os.mkfifo(home / "pipe")
    source = written(holding(external("w", location.format(root=tmp_path), **more)), home / "in.onnx")
    assert_refused(source, home / "out.onnx", saying=cause)


@pytest.fixture
def hub_model(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/1"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    saved(snapshot / "m.onnx", "m.onnx.data")
    for name, blob in ("m.onnx", "aa"), ("m.onnx.data", "bb"):
        (snapshot / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    return snapshot / "m.onnx"


def test_a_hub_cache_loads(hub_model, tmp_path):
    optpipe(hub_model, tmp_path / "out.onnx", *NO_PASSES)
    assert content(tmp_path / "out.onnx") == normalized(holding(ramp("w")))


@pytest.mark.parametrize("mode", ["auto", "never"])
def test_an_in_place_run_leaves_the_blobs_of_a_hub_cache(mode, hub_model, tmp_path):
    blobs = listing(tmp_path / "blobs")
    optpipe(hub_model, hub_model, *NO_PASSES, "--external-data", mode)
    assert listing(tmp_path / "blobs") == blobs
    assert content(hub_model) == normalized(holding(ramp("w")))


def test_in_place_runs_leave_one_data_file(tmp_path):
    path = saved(tmp_path / "m.onnx", "m.onnx.data")
    expected = content(path)
    for mode, data in ("auto", ["m.onnx.1.data"]), ("auto", ["m.onnx.data"]), ("reuse", ["m.onnx.data"]), ("never", []):
        optpipe(path, path, *NO_PASSES, "--external-data", mode)
        assert names(tmp_path) == ["m.onnx", *data]
        assert content(path) == expected


def test_data_that_may_be_shared_outlives_the_model(tmp_path):
    path = saved(tmp_path / "m.onnx", "shared.bin")
    optpipe(path, path, *NO_PASSES)
    assert names(tmp_path) == ["m.onnx", "m.onnx.data", "shared.bin"]

    os.link(path, tmp_path / "twin.onnx")
    optpipe(path, path, *NO_PASSES)
    assert locations(tmp_path / "twin.onnx") == ["m.onnx.data"]
    assert (tmp_path / "m.onnx.data").exists()


@pytest.mark.parametrize("out_names_it_too", [False, True])
def test_the_data_file_of_the_input_is_never_overwritten(out_names_it_too, tmp_path):
    source, target = saved(tmp_path / "in.onnx", "out.onnx.data"), tmp_path / "out.onnx"
    if out_names_it_too:
        shutil.copy(source, target)
    before = listing(tmp_path)["out.onnx.data"]
    optpipe(source, target, *NO_PASSES)
    assert listing(tmp_path)["out.onnx.data"] == before
    assert content(target) == content(source)


def test_the_output_may_not_be_the_data_file_of_the_input(tmp_path):
    assert_refused(saved(tmp_path / "in.onnx", "w.onnx"), tmp_path / "w.onnx", saying="input's data file", status=2)


def test_the_data_of_a_replaced_output_is_removed_last(tmp_path):
    source, target = saved(tmp_path / "in.onnx", "w.bin"), saved(tmp_path / "out.onnx", "out.onnx.data", start=5)
    optpipe(source, target, *NO_PASSES)
    assert names(tmp_path) == ["in.onnx", "out.onnx", "out.onnx.1.data", "w.bin"]
    assert content(target) == content(source)


def test_permissions_come_from_the_old_output_or_the_umask(tmp_path):
    source, target = saved(tmp_path / "in.onnx", "w.bin"), tmp_path / "out.onnx"
    subprocess.run([OPTPIPE, source, target, *NO_PASSES], umask=0o027, check=True)
    assert target.stat().st_mode & 0o777 == 0o640
    target.chmod(0o604)
    subprocess.run([OPTPIPE, source, target, *NO_PASSES], umask=0o027, check=True)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("out.*")] == [0o604, 0o604]


def test_a_link_to_a_model_is_written_through(tmp_path):
    source, link = written(holding(ramp("w")), tmp_path / "in.onnx"), tmp_path / "latest.onnx"
    link.symlink_to(written(b"old", tmp_path / "v1.onnx"))
    optpipe(source, link, *NO_PASSES)
    assert link.is_symlink()
    assert content(tmp_path / "v1.onnx") == content(source)


def test_an_output_that_cannot_be_made_is_refused(tmp_path):
    source = saved(tmp_path / "in.onnx", "w.bin")
    assert_refused(source, tmp_path / "nowhere/out.onnx", saying="No such file")
    (tmp_path / "out.onnx").mkdir()
    assert_refused(source, tmp_path / "out.onnx", saying="Is a directory")


def test_a_limit_on_file_size_leaves_everything_as_it_was(tmp_path):
    """The data file fits and the model does not."""
    model = holding(ramp("w"))
    model.doc_string = "x" * 20000
    source, target = written(model, tmp_path / "in.onnx"), saved(tmp_path / "out.onnx", "out.onnx.data")
    before = listing(tmp_path)
    done = subprocess.run(
        [OPTPIPE, source, target, *NO_PASSES, "--external-data", "always"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "out.onnx: cannot be written: File too large" in done.stderr
    assert listing(tmp_path) == before


def test_a_full_disk_leaves_the_old_output(tmp_path):
    source, disk = written(holding(ramp("w", 100000)), tmp_path / "in.onnx"), tmp_path / "disk"
    disk.mkdir()
    script = """mount -t tmpfs -o size=64k none "$2" || exit; echo mounted; echo old > "$2/out.onnx"
                "$0" "$1" "$2/out.onnx" --passes ""; echo $?; ls -A "$2"; cat "$2/out.onnx" """
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script, OPTPIPE, source, disk], capture_output=True, text=True)
    if not done.stdout:
        pytest.skip("this user may not mount a file system")
    assert done.stdout.split() == ["mounted", "1", "out.onnx", "old"]
    assert "out.onnx: cannot be written: No space left on device" in done.stderr


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


@pytest.fixture
def huge_model(tmp_path):
    """One file of just over 2 GiB, nearly all of it a hole."""
    size = (1 << 31) + 8
    tensor = (
        TensorProto(name="w", data_type=TensorProto.UINT8, dims=[size]).SerializeToString() + b"\x4a" + varint(size)
    )
    graph = helper.make_graph([], "g", [], [value("w", [size], TensorProto.UINT8)]).SerializeToString()
    graph += b"\x2a" + varint(len(tensor) + size) + tensor
    head = onnx.ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 21)]).SerializeToString()
    with open(tmp_path / "in.onnx", "wb") as file:
        file.write(head + b"\x3a" + varint(len(graph) + size) + graph + b"head")
        file.seek(size - 8, os.SEEK_CUR)
        file.write(b"tail")
    yield tmp_path / "in.onnx"
    shutil.rmtree(tmp_path)


def test_a_model_over_2_gib_gets_external_data_by_itself(huge_model, tmp_path):
    target = tmp_path / "out.onnx"
    assert_refused(huge_model, target, "--external-data", "never", saying="2 GiB", status=2)
    optpipe(huge_model, target, *NO_PASSES)
    assert locations(target) == ["out.onnx.data"]
    with open(tmp_path / "out.onnx.data", "rb") as data:
        assert data.read(4) == b"head"
        data.seek((1 << 31) + 4)
        assert data.read() == b"tail"

"""optpipe as it is installed, used from outside the checkout: C package, plugins and wheel."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from command import ROOT

EXAMPLE = ROOT / "examples/classifier.onnxtxt"
RUNTIME_OUTPUT = "MatMul\ntiny.ScaleRelu\ny = 13, 0\n"
JOBS = str(os.cpu_count())

# One worker, so that there is one installation.
pytestmark = pytest.mark.xdist_group("package")


def sh(*arguments, check=True, text=True, cwd="/", env=None, **options):
    env = os.environ | {name: str(value) for name, value in (env or {}).items()}
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=text, cwd=cwd, env=env, **options)
    assert not (check and done.returncode), (done.stdout, done.stderr)
    return done


def cmake_build(source, folder, *options):
    sh("cmake", "-S", source, "-B", folder, *options)
    sh("cmake", "--build", folder, "--parallel", JOBS)
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    sh("cmake", "--install", ROOT / "build", "--prefix", folder, "--strip")
    return folder


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("outside") / "examples")


@pytest.fixture(scope="module")
def plugin_build(prefix, examples):
    options = (f"-DCMAKE_PREFIX_PATH={prefix}", f"-DPython3_EXECUTABLE={sys.executable}")
    return cmake_build(examples / "plugin", examples / "plugin/build", *options)


def pkg_config(prefix, *arguments):
    folder = next(prefix.glob("lib*/**/pkgconfig"))
    return sh("pkg-config", *arguments, "optpipe", env={"PKG_CONFIG_PATH": folder}).stdout.split()


def check_examples(folder, is_static):
    assert sh(folder / "runtime").stdout == RUNTIME_OUTPUT
    assert ("liboptpipe" not in sh("ldd", folder / "runtime").stdout) == is_static
    model = onnx.parser.parse_model(EXAMPLE.read_text())
    result = onnx.load_from_string(sh(folder / "one_call", input=model.SerializeToString(), text=False).stdout)
    assert 0 < len(result.graph.node) < len(model.graph.node) / 2


@pytest.mark.parametrize("is_static", [False, True])
def test_examples_by_cmake(prefix, examples, tmp_path, is_static):
    cmake_build(examples, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DSTATIC={is_static}")
    check_examples(tmp_path, is_static)


@pytest.mark.parametrize("is_static", [False, True])
def test_examples_by_pkg_config(prefix, examples, tmp_path, is_static):
    flags = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{pkg_config(prefix, '--variable=libdir')[0]}"]
    if is_static:
        flags = pkg_config(prefix, "--cflags", "--libs", "--static")
        flags[flags.index("-loptpipe")] = "-l:liboptpipe.a"
    for name in ("one_call", "runtime"):
        sh("cc", "-std=c11", "-Wall", "-Werror", examples / f"{name}.c", *flags, "-o", tmp_path / name)
    check_examples(tmp_path, is_static)


@pytest.mark.parametrize("compiler", [("cc", "-xc", "-std=c11"), ("c++", "-xc++", "-std=c++17")], ids=["c", "c++"])
def test_each_header_compiles_alone(prefix, compiler):
    for header in (prefix / "include/optpipe").iterdir():
        flags = ("-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", f"-I{prefix}/include")
        sh(*compiler, *flags, "-", input=f"#include <optpipe/{header.name}>\n")


def test_a_pass_can_be_written_in_cpp(prefix, examples, tmp_path):
    source, plugin = examples / "plugin/example_pass.c", tmp_path / "plugin.so"
    sh("c++", "-xc++", "-std=c++20", "-shared", "-fPIC", f"-I{prefix}/include", source, "-o", plugin)
    assert "example-pass, version 1" in sh(prefix / "bin/optpipe", "passes", "--plugin", plugin).stdout


def test_the_libraries_are_small_and_keep_to_their_prefix(prefix):
    shared, static = (next(prefix.glob(f"lib*/**/liboptpipe.{kind}")) for kind in ("so", "a"))
    assert shared.stat().st_size < 1_500_000
    assert "[liboptpipe.so.0]" in sh("readelf", "-d", shared).stdout
    assert not re.search(r"igraph|stdc\+\+", sh("ldd", shared).stdout)
    for listing in (sh("nm", "-D", "--defined-only", shared), sh("nm", "-g", "--defined-only", static)):
        names = re.findall(r"^\w+ \w (\S+)$", listing.stdout, re.M)
        assert len(names) > 100
        assert [name for name in names if not name.startswith("optp_")] == []


def test_the_man_page_and_the_completion(prefix):
    page = (prefix / "share/man/man1/optpipe.1").read_text()
    assert r"\-\-freeze\-weights" in page and ".SS passes" in page
    script = (
        'source "$0"; COMP_WORDS=(optpipe "$2" "$3"); COMP_CWORD=2; _optpipe "$1" "$3" "$2"; echo "${COMPREPLY[@]}"'
    )
    completion = ("bash", "-c", script, prefix / "share/bash-completion/completions/optpipe", prefix / "bin/optpipe")
    assert sh(*completion, "in.onnx", "--free").stdout == "--freeze-weights\n"
    assert sh(*completion, "--skip", "fuse-conv-b").stdout == "fuse-conv-bn\n"


def test_the_plugin_passes_its_golden_file(plugin_build):
    assert "3 passed" in sh("ctest", "--test-dir", plugin_build, "--verbose").stdout


def test_a_plugin_for_another_api_is_refused(prefix, examples, tmp_path):
    source, plugin = examples / "plugin/example_pass.c", tmp_path / "future.so"
    sh("cc", "-shared", "-fPIC", "-DOPTP_API_VERSION=99", *pkg_config(prefix, "--cflags"), source, "-o", plugin)
    done = sh(prefix / "bin/optpipe", "passes", "--plugin", "future.so", cwd=tmp_path, check=False)
    assert done.returncode == 3
    assert "future.so: it was built for API version 99, and this optpipe has API version 1" in done.stderr
    assert sh(prefix / "bin/optpipe", "passes", "--plugin", EXAMPLE, check=False).returncode == 2


def test_the_tutorial_shows_the_example_as_it_is():
    tutorial = (ROOT / "docs/plugins.md").read_text()
    for language, name in (("c", "example_pass.c"), ("cmake", "CMakeLists.txt")):
        assert f"```{language}\n{(ROOT / 'examples/plugin' / name).read_text()}```" in tutorial


def test_the_debian_package(tmp_path):
    sh("cpack", "--config", ROOT / "build/CPackConfig.cmake", "-B", tmp_path)
    package = next(tmp_path.glob("optpipe_*.deb"))
    assert "./usr/bin/optpipe\n" in sh("dpkg", "--contents", package).stdout
    assert "libcjson1" in sh("dpkg", "--field", package, "Depends").stdout


def test_fetch_content_and_threads_under_the_sanitizer(tmp_path):
    commit = sh("git", "rev-parse", "HEAD", cwd=ROOT).stdout.strip()
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(host C)
        include(FetchContent)
        FetchContent_Declare(optpipe GIT_REPOSITORY "file://{ROOT}" GIT_TAG {commit})
        FetchContent_MakeAvailable(optpipe)
        add_executable(threads "{Path(__file__).with_name("threads.c")}")
        target_link_libraries(threads optpipe::optpipe)""")
    build = cmake_build(
        tmp_path, tmp_path / "build", "-DCMAKE_C_FLAGS=-fsanitize=thread -g1", "-DCMAKE_BUILD_TYPE=Debug"
    )
    # The sanitizer needs the address space laid out as it expects.
    done = sh("setarch", "-R", build / "threads", EXAMPLE)
    assert (done.stdout, done.stderr) == ("8 threads agree\n", "")


def test_the_wheel(plugin_build, tmp_path):
    sh(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "-w",
        tmp_path,
        ROOT,
        env={"CMAKE_BUILD_PARALLEL_LEVEL": JOBS},
    )
    sh(sys.executable, "-m", "venv", tmp_path / "fresh")
    programs = tmp_path / "fresh/bin"
    sh(programs / "pip", "install", "--no-index", *tmp_path.glob("optpipe-*.whl"))
    sh(programs / "optpipe", EXAMPLE, tmp_path / "by-command.onnx")
    sh(
        programs / "python",
        "-c",
        "import sys, optpipe; optpipe.optimize(*sys.argv[1:])",
        EXAMPLE,
        tmp_path / "by-call.onnx",
    )
    assert (tmp_path / "by-command.onnx").read_bytes() == (tmp_path / "by-call.onnx").read_bytes()

    installed = {
        "PYTHONPATH": next(tmp_path.glob("fresh/lib/*/site-packages")),
        "PLUGIN": plugin_build / "libexample_plugin.so",
    }
    sh(sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("binding_cases.py"), env=installed)

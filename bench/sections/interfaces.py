"""Every subcommand and format, the C API and the Python binding."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from command import OPTPIPE, ROOT
from judge import Row
from sections.inputs import SIZES, SMALL, Inputs
from sections.setup import Section, Setup
from sections.tables import cost, grouped, table

# In a task, IN/NAME is one of the input files, and OUT is an empty folder.
CONVERT = "--passes ''"
TASKS = {
    "Optimizing": {
        "`cp`": "cp --reflink=never IN/model.onnx OUT",
        "ONNX": "optpipe IN/model.onnx OUT/m.onnx",
        "TFLite": "optpipe IN/model.tflite OUT/m.tflite",
        "`--report`": "optpipe IN/model.onnx OUT/m.onnx --report OUT/report.json",
        "`--verify-each`": "optpipe IN/model.onnx OUT/m.onnx --verify-each",
        "`--explain`": "optpipe IN/model.onnx OUT/m.onnx --explain simplify-transposes",
        "`--dump-dir`": "optpipe IN/model.onnx OUT/m.onnx --dump-dir OUT/steps",
        "`--check`": "optpipe IN/model.onnx OUT/m.onnx --check",
        "C, `optp_optimize_file`": "call_api file IN/model.onnx OUT/m.onnx",
        "C, `optp_optimize`": "call_api buffer IN/model.onnx",
        "Python, a path": "call_binding path IN/model.onnx OUT/m.onnx",
        "Python, bytes": "call_binding bytes IN/model.onnx",
        "Python, a `ModelProto`": "call_binding proto IN/model.onnx",
    },
    "Converting": {
        "ONNX to ONNX": f"optpipe IN/model.onnx OUT/m.onnx {CONVERT}",
        "ONNX to text": f"optpipe IN/model.onnx OUT/m.onnxtxt {CONVERT}",
        "Text to ONNX": f"optpipe IN/model.onnxtxt OUT/m.onnx {CONVERT}",
        "ONNX to JSON": f"optpipe IN/model.onnx OUT/m.json {CONVERT}",
        "JSON to ONNX": f"optpipe IN/model.json OUT/m.onnx {CONVERT}",
        "TFLite to TFLite": f"optpipe IN/model.tflite OUT/m.tflite {CONVERT}",
        "TFLite to JSON": f"optpipe IN/model.tflite OUT/m.json {CONVERT}",
        "JSON to TFLite": f"optpipe IN/tflite.json OUT/m.tflite {CONVERT}",
    },
    "Other commands": {
        "`passes`": "optpipe passes",
        "`ops`": "optpipe ops",
        "`print`": "optpipe print IN/model.onnx",
        "`validate`": "optpipe validate IN/model.onnx",
        "`inspect`": "optpipe inspect IN/model.onnx",
        "`inspect --cuts`": "optpipe inspect --cuts IN/model.onnx",
        "`diff`": "optpipe diff IN/model.onnx IN/optimized.onnx",
        "`diff --weights`": "optpipe diff --weights IN/model.onnx IN/optimized.onnx",
        "`draw`, as DOT": "optpipe draw IN/model.onnx OUT/m.dot",
        "`draw`, as SVG": "optpipe draw IN/optimized.onnx OUT/m.svg",
        "`partition`": "optpipe partition IN/model.onnx OUT/parts --target embedded",
        "`check`": "optpipe check IN/model.onnx IN/optimized.onnx",
        "`bisect`, with no fault": "optpipe bisect IN/model.onnx",
    },
}


def make_programs(folder: Path) -> dict[str, list[str | Path]]:
    """The callers use the shared library that was built beside the command."""
    build, callers = Path(OPTPIPE).resolve().parent, ROOT / "bench/callers"
    library = build / "liboptpipe.so.0"
    flags = ["-O2", f"-I{ROOT}/include", f"-Wl,-rpath,{build}"]
    subprocess.run(["cc", *flags, callers / "call_api.c", library, "-o", folder / "call_api"], check=True)
    shutil.copy(library, shutil.copytree(ROOT / "python/optpipe", folder / "optpipe"))
    return {
        "optpipe": [OPTPIPE],
        "cp": ["cp"],
        "call_api": [folder / "call_api"],
        "call_binding": [sys.executable, shutil.copy(callers / "call_binding.py", folder)],
    }


def measure(setup: Setup) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        programs, out = make_programs(Path(scratch)), Path(scratch, "out")
        for size in SIZES:
            inputs = Inputs(setup, size, Path(tempfile.mkdtemp(dir=scratch)))
            for group, task, line in ((group, *task) for group, tasks in TASKS.items() for task in tasks.items()):
                if not setup.wants(name := f"{size}: {task}".replace("`", "")) or (size != SMALL and "IN/" not in line):
                    continue
                program, *words = shlex.split(line)
                argv = [inputs.file(w[3:]) if w.startswith("IN/") else w.replace("OUT", str(out)) for w in words]
                row = setup.time({"model": name}, [*programs[program], *argv], out)
                yield row | {"group": group, "task": task, "size": size}


def tables(rows: list[Row]) -> Iterator[str]:
    for group, own in grouped(rows, "group").items():
        cells = {(row["task"], row["size"]): row for row in own}
        lines = ([task, *(cost(cells.get((task, size))) for size in SIZES)] for task in grouped(own, "task"))
        yield table([group, *SIZES], lines)


SECTIONS = [Section("interfaces", "Commands, formats and bindings", measure, tables)]

"""The calls into liboptpipe. They release the GIL, and each has a context of its own."""

import ctypes
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Error(Exception):
    """A bad model, a bad option, or a file that cannot be read or written."""


class OutputsDiffer(Error):
    """The check found that the optimized model computes something else."""


class _View(ctypes.Structure):
    """Py_buffer, whose layout is part of Python's stable ABI."""

    _fields_ = (
        ("bytes", ctypes.c_void_p),
        ("owner", ctypes.c_void_p),
        ("size", ctypes.c_ssize_t),
        ("item_size", ctypes.c_ssize_t),
        ("read_only_and_rank", ctypes.c_int * 2),
        ("layout", ctypes.c_void_p * 5),
    )


_Context = _Job = _Model = ctypes.c_void_p
_Options = ctypes.POINTER(ctypes.c_char_p)
_Log = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)
_LOG_LEVELS = (logging.WARNING, logging.DEBUG, logging.WARNING)
_OUTPUTS_DIFFER = 5

# Global, so that plugins find its functions.
_c = ctypes.CDLL(str(Path(__file__).with_name("liboptpipe.so.0")), ctypes.RTLD_GLOBAL)
for _name, (_result, *_arguments) in {
    "optp_version": (ctypes.c_char_p,),
    "optp_context_create": (_Context, ctypes.c_void_p),
    "optp_context_free": (None, _Context),
    "optp_context_set_log": (None, _Context, _Log, ctypes.c_void_p),
    "optp_error": (ctypes.c_int, _Context),
    "optp_error_message": (ctypes.c_char_p, _Context),
    "optp_job_create": (_Job, _Context, _Options),
    "optp_job_run": (ctypes.c_bool, _Job, _Model),
    "optp_model_load_buffer": (_Model, _Context, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p),
    "optp_model_save_into": (ctypes.c_size_t, _Model, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t),
    "optp_optimize_file": (ctypes.c_bool, _Context, ctypes.c_char_p, ctypes.c_char_p, _Options),
}.items():
    getattr(_c, _name).restype = _result
    getattr(_c, _name).argtypes = _arguments


def _python_function(name: str, result: type | None, *arguments: type) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


# With these, the library reads the caller's own memory, and writes straight into the result.
_new_bytes = _python_function("PyBytes_FromStringAndSize", ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)
_get_view = _python_function("PyObject_GetBuffer", ctypes.c_int, ctypes.py_object, ctypes.POINTER(_View), ctypes.c_int)
_release_view = _python_function("PyBuffer_Release", None, ctypes.POINTER(_View))

VERSION: str = _c.optp_version().decode()


@_Log
def _log(_user: int, level: int, line: bytes) -> None:
    logging.getLogger("optpipe").log(_LOG_LEVELS[level], "%s", line.decode(errors="replace"))


@contextmanager
def _context() -> Iterator[int]:
    context = _c.optp_context_create(None)
    try:
        _c.optp_context_set_log(context, _log, None)
        yield context
        if status := _c.optp_error(context):
            message = _c.optp_error_message(context).decode(errors="replace")
            raise OutputsDiffer(message) if status == _OUTPUTS_DIFFER else Error(message)
    finally:
        _c.optp_context_free(context)


def _encoded(options: Sequence[str]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * (len(options) + 1))(*map(os.fsencode, options))


@contextmanager
def _viewed(data: bytes | bytearray | memoryview) -> Iterator[_View]:
    view = _View()
    _get_view(data, view, 0)
    try:
        yield view
    finally:
        _release_view(view)


def optimize_bytes(data: bytes | bytearray | memoryview, format: str, options: Sequence[str]) -> bytes:
    with _viewed(data) as view, _context() as context:
        job = _c.optp_job_create(context, _encoded(options))
        model = _c.optp_model_load_buffer(context, view.bytes, view.size, format.encode())
        _c.optp_job_run(job, model)
        result: bytes = _new_bytes(None, _c.optp_model_save_into(model, None, None, 0))
        _c.optp_context_set_log(context, _Log(), None)  # the writer has given its notices
        _c.optp_model_save_into(model, None, result, len(result))
    return result


def optimize_file(source: Path, target: Path, options: Sequence[str]) -> None:
    with _context() as context:
        _c.optp_optimize_file(context, bytes(source), bytes(target), _encoded(options))

"""The calls into liboptpipe. They release the GIL, and each has a context of its own."""

import ctypes
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class Error(Exception):
    """A bad model, a bad option, or a file that cannot be read or written."""


class OutputsDiffer(Error):
    """The check found that the optimized model computes something else."""


class _Buffer(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_void_p), ("size", ctypes.c_size_t))


_Context = ctypes.c_void_p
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
    "optp_optimize": (ctypes.c_bool, _Context, ctypes.c_char_p, ctypes.c_size_t, _Options, ctypes.POINTER(_Buffer)),
    "optp_optimize_file": (ctypes.c_bool, _Context, ctypes.c_char_p, ctypes.c_char_p, _Options),
    "optp_buffer_free": (None, _Context, ctypes.POINTER(_Buffer)),
}.items():
    getattr(_c, _name).restype = _result
    getattr(_c, _name).argtypes = _arguments

# ctypes.string_at stops at 2 GiB.
_copy_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)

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


def optimize_bytes(model: bytes, options: Sequence[str]) -> bytes:
    with _context() as context:
        buffer = _Buffer()
        _c.optp_optimize(context, model, len(model), _encoded(options), buffer)
        try:
            result: bytes = _copy_bytes(buffer.bytes, buffer.size)
        finally:
            _c.optp_buffer_free(context, buffer)
    return result


def optimize_file(source: Path, target: Path, options: Sequence[str]) -> None:
    with _context() as context:
        _c.optp_optimize_file(context, bytes(source), bytes(target), _encoded(options))

"""The motifs, a module for each family. Importing one registers its motifs."""

from . import attention, composite, control_flow, elementwise, layout, movement, quantized, shapes, weights  # noqa: F401
from .registry import FAMILIES, grow

__all__ = ["FAMILIES", "grow"]

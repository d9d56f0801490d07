"""Converts a third-party model, with one image input and a mask output, to this package's ONNX interface."""

from convert.importing.importer import import_module, import_onnx

__all__ = ["import_module", "import_onnx"]

"""Model files. A model is read by its content, and written by its name."""

from tallygram.model.formats.reading import read_model
from tallygram.model.formats.writing import check_model_output, write_model

__all__ = ["check_model_output", "read_model", "write_model"]

"""Users' files: inputs that may be compressed, and outputs that appear whole or not at all."""

from tallygram.runtime.files.inputs import (
    InputFile,
    OpenFile,
    guard_standard_output,
    input_files,
    open_input,
    stamp_of,
)
from tallygram.runtime.files.kinds import (
    ARPA_HEADER,
    COMPRESSIONS,
    KENLM_MAGIC,
    NATIVE_MAGIC,
    PathLike,
    compression,
    display_name,
    extension,
    format_by_name,
    identity,
    model_format,
    url_of,
)
from tallygram.runtime.files.outputs import (
    check_output,
    is_standard_output,
    local_copy,
    open_output,
)

__all__ = [
    "ARPA_HEADER",
    "COMPRESSIONS",
    "KENLM_MAGIC",
    "NATIVE_MAGIC",
    "InputFile",
    "OpenFile",
    "PathLike",
    "check_output",
    "compression",
    "display_name",
    "extension",
    "format_by_name",
    "guard_standard_output",
    "identity",
    "input_files",
    "is_standard_output",
    "local_copy",
    "model_format",
    "open_input",
    "open_output",
    "stamp_of",
    "url_of",
]

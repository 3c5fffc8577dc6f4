"""What stands behind `stretto.data`: sources that pyarrow decodes, and their epochs."""

from stretto._shared.versions import require_recent

try:
    import numpy  # noqa: F401
    import pyarrow  # noqa: F401
except ImportError as error:
    raise ImportError(f"stretto.data needs {error.name}. Run: pip install numpy pyarrow") from None

require_recent("pyarrow")

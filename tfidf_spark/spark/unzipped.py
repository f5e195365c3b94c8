"""Spark puts its zipped sources first on the path, and every process then compiles them again, for about a second."""

import sys
from pathlib import Path


def prefer_installed_pyspark() -> None:
    """Where pip installed this very Spark for this interpreter, import the compiled copy that lies around the zip."""
    if "pyspark" in sys.modules:
        return
    for entry in [Path(entry) for entry in sys.path if entry.endswith("/pyspark/python/lib/pyspark.zip")]:
        home = entry.parents[2]
        if str(home.parent) in sys.path:
            sys.path[:] = [other for other in sys.path if Path(other).parent not in (entry.parent, home / "jars")]

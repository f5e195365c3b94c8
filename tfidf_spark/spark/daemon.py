"""Spark's Python daemon for local mode, on the installed pyspark.

Spark puts its zipped sources first on the path, and every worker then compiles them again, for about a second.
"""

import os
import runpy
import sys

if __name__ == "__main__":
    sys.path[:] = [
        entry for entry in sys.path if not (entry.endswith((".zip", ".jar")) and f"{os.sep}pyspark{os.sep}" in entry)
    ]
    runpy.run_module("pyspark.daemon", run_name="__main__")

"""Spark's Python daemon for local mode, on the installed pyspark.

Spark puts its zipped sources first on the path, and every worker then compiles them again, for about a second.
"""

import gc
import os
import runpy
import sys


def _freeze_libraries(phase: str, details: dict[str, int]) -> None:
    if phase == "start" and details["generation"] == 2:
        gc.callbacks.remove(_freeze_libraries)
        gc.freeze()


if __name__ == "__main__":
    sys.path[:] = [
        entry for entry in sys.path if not (entry.endswith((".zip", ".jar")) and f"{os.sep}pyspark{os.sep}" in entry)
    ]
    # Spark collects garbage after every task, and a pass over Numba's objects takes a tenth of a second.
    gc.set_threshold(200_000)
    gc.callbacks.append(_freeze_libraries)
    runpy.run_module("pyspark.daemon", run_name="__main__")

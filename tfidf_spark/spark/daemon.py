"""Spark's Python daemon for local mode, set up so that workers start and collect garbage sooner."""

import gc
import runpy

from tfidf_spark.spark.unzipped import prefer_installed_pyspark


def _freeze_libraries(phase: str, details: dict[str, int]) -> None:
    if phase == "start" and details["generation"] == 2:
        gc.callbacks.remove(_freeze_libraries)
        gc.freeze()


if __name__ == "__main__":
    prefer_installed_pyspark()
    # Spark collects garbage after every task, and a pass over Numba's objects takes a tenth of a second.
    gc.set_threshold(200_000)
    gc.callbacks.append(_freeze_libraries)
    runpy.run_module("pyspark.daemon", run_name="__main__")

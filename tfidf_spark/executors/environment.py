"""Settings for the processes that run our tasks. A variable that the user has set wins."""

import ctypes
import gc
import os

_MALLOPT_PARAMETERS = {"MALLOC_TRIM_THRESHOLD_": -1, "MALLOC_MMAP_THRESHOLD_": -3}
WORKER_ENVIRONMENT = {
    # Freed memory is kept for the next batch; handing it back and faulting it in again costs a tenth of the time.
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MIMALLOC_PURGE_DELAY": "1000",
    "OPENBLAS_NUM_THREADS": "1",  # we call no BLAS, and its idle threads spin at import
}


def tune_own_process() -> None:
    """For the command line. glibc reads its variables only when a process starts, so it is told directly."""
    library = ctypes.CDLL(None)
    for name, parameter in _MALLOPT_PARAMETERS.items():
        if name not in os.environ and hasattr(library, "gnu_get_libc_version"):
            library.mallopt(parameter, int(WORKER_ENVIRONMENT[name]))
    os.environ.update(WORKER_ENVIRONMENT | dict(os.environ))


def freeze_libraries() -> None:
    """Spark collects garbage after every task, and a pass over the libraries' objects takes a tenth of a second."""
    if not gc.get_freeze_count():
        gc.freeze()

"""Variables for the processes that are ours alone. What the user has set wins."""

WORKER_ENVIRONMENT = {
    # Freed memory is kept for the next batch; handing it back and faulting it in again costs a tenth of the time.
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MIMALLOC_PURGE_DELAY": "1000",
    "OPENBLAS_NUM_THREADS": "1",  # we call no BLAS, and its idle threads spin at import
}

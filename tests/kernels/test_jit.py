"""Numba's cache, on a copy of the package."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

FIND = "from tfidf_spark.kernels.term_table import TermTable; from tfidf_spark.kernels.spans import from_strings; "
FIND += "print(TermTable().add(from_strings(['ab', 'ac', 'ab'])).tolist())"


# Permissions would not stop root.
READ_ONLY = """
import os, sys
def refuse(event, arguments):
    if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise OSError(30, "Read-only file system")
sys.addaudithook(refuse)
"""


def run(folder, code, **variables):
    environment = os.environ | {"PYTHONPATH": f"{folder}:{ROOT}", "NUMBA_CACHE_DIR": str(folder / "cache")} | variables
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_change_to_inlined_code_in_another_file_is_seen(tmp_path):
    shutil.copytree(ROOT / "tfidf_spark", tmp_path / "tfidf_spark", ignore=shutil.ignore_patterns("__pycache__"))
    assert run(tmp_path, FIND) == "[0, 1, 0]"
    (hashing,) = tmp_path.rglob("kernels/hashing.py")
    hashing.write_text(hashing.read_text().replace("np.uint64(4 * count)", "np.uint64(4 * min(count, 1))"))
    assert run(tmp_path, FIND) == "[0, 0, 0]"


@pytest.mark.parametrize(
    "removal",
    [
        "c = numba.core.caching.Cache; c.load_overload = c._load_overload; del c._load_overload",
        "import numba.core.ccallback; del numba.core.caching.FunctionCache",
        "del numba.core.cpu._options_mixin._nrt, numba.core.cpu._options_mixin.no_cfunc_wrapper",
    ],
)
def test_kernels_run_without_numbas_private_names(tmp_path, removal):
    assert run(tmp_path, f"import numba.core.caching, numba.core.cpu\n{removal}\n{FIND}") == "[0, 1, 0]"


def test_warmed_kernels_are_used_where_nothing_can_be_written(tmp_path):
    shutil.copytree(ROOT / "tfidf_spark", tmp_path / "tfidf_spark", ignore=shutil.ignore_patterns("__pycache__"))
    compiles = (
        "from tfidf_spark.kernels.term_table import _number_terms as f; print(sum(f.stats.cache_misses.values()))"
    )
    assert run(tmp_path, f"{FIND}\n{compiles}", NUMBA_CACHE_DIR="") == "[0, 1, 0]\n1"
    assert run(tmp_path, f"{READ_ONLY}\n{FIND}\n{compiles}", NUMBA_CACHE_DIR="") == "[0, 1, 0]\n0"


def test_kernels_from_a_zip_run_without_a_home(tmp_path):
    archive = shutil.make_archive(tmp_path / "code", "zip", ROOT, "tfidf_spark")
    code = f"{FIND}\nimport tfidf_spark; print(tfidf_spark.__path__[0])"
    closed = {"PYTHONPATH": archive, "NUMBA_CACHE_DIR": "", "HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    assert run(tmp_path, code, **closed) == f"[0, 1, 0]\n{archive}/tfidf_spark"

"""Numba's cache, on a copy of the package."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

FIND = "from tfidf_spark.kernels.term_table import TermTable; from tfidf_spark.kernels.spans import from_strings; "
FIND += "print(TermTable().add(from_strings(['ab', 'ac', 'ab'])).tolist())"


def run(folder, code):
    environment = os.environ | {"PYTHONPATH": f"{folder}:{ROOT}", "NUMBA_CACHE_DIR": str(folder / "cache")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_change_to_inlined_code_in_another_file_is_seen(tmp_path):
    shutil.copytree(ROOT / "tfidf_spark", tmp_path / "tfidf_spark", ignore=shutil.ignore_patterns("__pycache__"))
    assert run(tmp_path, FIND) == "[0, 1, 0]"
    (hashing,) = tmp_path.rglob("hashing.py")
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

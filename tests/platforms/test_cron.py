import fcntl
import json
import sys

import pytest

from tests.support import EXAMPLE, ROOT, write_parquet
from tests.system.processes import run

pytestmark = pytest.mark.platforms


def test_the_crontab_line(tmp_path):
    *_, line = (ROOT / "conf/crontab").read_text().splitlines()[-1].split(maxsplit=5)
    assert "%" not in line  # which cron would read as a new line
    (tmp_path / ".venv").symlink_to(sys.prefix)

    def night():
        command = line.replace("/opt/tfidf-spark", str(tmp_path)).replace("/data/", f"{tmp_path}/")
        return run("env", "-i", "PATH=/usr/bin:/bin", "sh", "-c", command)

    failed = night()
    assert (failed.status, "articles does not exist" in failed.stdout) == (2, True)
    write_parquet(tmp_path / "articles/a.parquet", EXAMPLE)
    assert night() == (0, "", "")
    logs = [(tmp_path / name).read_text() for name in ("last-run.json", "last-run.log")]
    assert json.loads(logs[0])["documents"] == 3
    with open(tmp_path / "index.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert night() == (75, "The last run is still going.\n", "")
    assert [(tmp_path / name).read_text() for name in ("last-run.json", "last-run.log")] == logs

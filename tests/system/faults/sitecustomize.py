"""Makes something happen when a driver or worker touches a certain file. On the PYTHONPATH of fault tests only.

FAULT is "ACTION EVENT|EVENT PATTERN": the action is taken before an audit event whose arguments match the pattern.
"""

import contextlib
import os
import re
import sys
import time
from pathlib import Path


def _is_first(name):
    with contextlib.suppress(FileExistsError):
        Path(os.environ["FAULT_FOLDER"], name).touch(exist_ok=False)
        return True
    return False


def _act(action):
    signals = Path(os.environ["FAULT_FOLDER"])
    if action == "pause" or (action == "pause-once" and _is_first("paused")):
        (signals / f"waiting-{os.getpid()}").touch()
        deadline = time.monotonic() + 120
        while not (signals / "resume").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
    elif action == "fail" or (action == "fail-once" and _is_first("failed")):
        _is_first("failed")
        raise OSError(5, "Input/output error")


def _hook(event, arguments):
    if event in _EVENT.split("|") and re.search(_PATTERN, str(arguments)):
        _act(_ACTION)


if "FAULT" in os.environ:
    _ACTION, _EVENT, _PATTERN = os.environ["FAULT"].split()
    sys.addaudithook(_hook)

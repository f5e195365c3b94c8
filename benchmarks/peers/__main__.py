"""python -m benchmarks.peers MODULE.FUNCTION INPUT OUTPUT [OPTIONS AS JSON]"""

import importlib
import json
import sys

name, source, output, *options = sys.argv[1:]
module, function = name.split(".")
peer = getattr(importlib.import_module(f"benchmarks.peers.{module}"), function)
peer(source, output, **json.loads(options[0] if options else "{}"))

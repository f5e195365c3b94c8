"""install_conda.py FOLDER PACKAGE...: install programs from conda-forge, without conda."""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def main(folder: str, *wanted: str) -> None:
    packages = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    await install(packages, Path(folder).resolve(), show_progress=False)


asyncio.run(main(*sys.argv[1:]))

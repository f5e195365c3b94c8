"""Install conda-forge's OpenJDK into the running virtual environment. See `make java`."""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def main() -> None:
    prefix, link = Path(sys.prefix, "java"), Path(sys.prefix, "bin/java")
    packages = await solve(["conda-forge"], ["openjdk 17.*"], virtual_packages=VirtualPackage.detect())
    await install(packages, prefix, show_progress=False)
    link.unlink(missing_ok=True)
    link.symlink_to(prefix / "lib/jvm/bin/java")


asyncio.run(main())

"""What we are measured against. Each peer is a whole process, from files with an id and a text to Parquet."""

from pathlib import Path


def files_of(corpus: str | Path) -> list[str]:
    return sorted(map(str, Path(corpus).glob("[!_.]*"))) if Path(corpus).is_dir() else [str(corpus)]

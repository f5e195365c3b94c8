"""The libraries that decide a text's terms. Another version of one gives other terms, so a model records them."""

import sys
import unicodedata
from collections.abc import Mapping
from functools import cache

from tfidf_spark.errors import UserError, missing_extra
from tfidf_spark.settings import Settings

Libraries = Mapping[str, str]  # the version of each package

SEGMENTER_PACKAGES = {
    "ko": ("kiwipiepy", "kiwipiepy_model"),
    "zh": ("rjieba",),
    "ja": ("sudachipy", "sudachidict_core"),
}


def installed_libraries(settings: Settings) -> Libraries:
    packages = [*SEGMENTER_PACKAGES.get(settings.tokenizer or "", ()), *(["PyStemmer"] if settings.stemmer else [])]
    versions = {package: version for package in packages if (version := _version(package))}
    if settings.stemmer and "PyStemmer" not in versions:
        raise UserError("--stemmer needs PyStemmer. Run `pip install PyStemmer` on the driver and on every executor.")
    if len(versions) < len(packages):
        raise missing_extra(f"--tokenizer {settings.tokenizer}", str(settings.tokenizer))
    return versions


def mismatches(recorded: Libraries) -> list[str]:
    return [package for package, version in recorded.items() if _version(package) not in (None, version)]


def require_libraries(recorded: Libraries) -> None:
    """Refuse other versions. A missing library passes here, as a driver may never analyze text."""
    if differing := mismatches(recorded):
        made, found = (", ".join(f"{name} {get(name)}" for name in differing) for get in (recorded.get, _version))
        pins = " ".join(f"{name}=={recorded[name]}" for name in differing)
        raise UserError(
            f"The model's terms come from {made}, but {sys.executable} has {found}, which may give other terms. "
            f"Run `pip install {pins}` on the driver and on every executor. Or fit again: for an index, "
            "run `tfidf-spark index` with --no-freeze, where all machines have the same version."
        )


def stamp_of(libraries: Libraries) -> str:
    """As a manifest records them, with this Python's version of Unicode."""
    return ", ".join(
        f"{name} {version}" for name, version in {"Unicode": unicodedata.unidata_version, **libraries}.items()
    )


def libraries_in(stamp: str) -> Libraries:
    return dict(entry.split(" ", 1) for entry in stamp.split(", ")[1:])


def is_current(stamp: str) -> bool:
    """Whether this process makes the same terms as the one that left the stamp."""
    return stamp == stamp_of(libraries_in(stamp)) and not mismatches(libraries_in(stamp))


@cache
def _version(package: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None

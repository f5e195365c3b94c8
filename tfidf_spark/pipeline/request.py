"""What a build was asked to do, and the options that are in force for it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tfidf_spark.errors import DamagedFileError, TfidfError, UserError
from tfidf_spark.settings import MODEL_GROUPS, Settings, option_label
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.version import WORD_LISTS, Version
from tfidf_spark.text.libraries import installed_libraries, libraries_in, require_libraries


@dataclass(frozen=True)
class BuildRequest:
    """The index remembers the options, and nothing else of this."""

    inputs: Any  # paths or a frame; no paths for a table of Spark's catalog
    output: str | os.PathLike[str]
    options: Mapping[str, Any] = field(default_factory=dict)
    replace_options: bool = False  # start from the defaults, not from what the index remembers
    full: bool = False
    purge: bool = False
    allow_shrink: bool = False


def open_base(repository: Repository, request: BuildRequest) -> Version | None:
    """The version that the build starts from."""
    if not (manifest := repository.latest()):
        repository.require_empty()
        return None
    base = Version(repository.folder, manifest)
    try:
        _ = base.settings
    except DamagedFileError as error:
        for name in WORD_LISTS:
            if manifest.settings.get(name) is not None and name not in request.options and not request.replace_options:
                raise TfidfError(
                    f"The index file {error.args[0]} is damaged. Give {option_label(name)} again."
                ) from None
        return replace(base, word_lists_lost=True)
    return base


def resolve_settings(base: Version | None, request: BuildRequest) -> Settings:
    remembered = base.settings if base else Settings()
    start = Settings(freeze=remembered.freeze) if request.replace_options else remembered
    from_table = isinstance(request.inputs, Sequence) and not request.inputs
    settings = (start if from_table else replace(start, table=None)).override(request.options)
    installed_libraries(settings)  # names a missing extra
    if base and settings.freeze:
        if changed := settings.differences(remembered, *MODEL_GROUPS):
            raise UserError(
                f"The model is frozen, so {option_label(changed[0])} cannot change. "
                "Give --no-freeze (freeze=False) to fit again; that renumbers the columns."
            )
        require_libraries(libraries_in(base.manifest.analysis_stamp))
    return settings

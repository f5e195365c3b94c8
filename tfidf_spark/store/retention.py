"""Delete what no kept version needs."""

import re
from dataclasses import replace

from tfidf_spark.errors import DamagedFileError
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.repository import RUN, Repository, manifest_name
from tfidf_spark.store.version import Version

_OUR_FILE = re.compile(
    rf"{RUN}/(started|word_lists\.json|(segments|inputs)\.parquet|(vectors|vocabulary|changes)/part-\d+\.parquet"
    r"|segments/[0-9a-f]{32}\.\w+\.arrow|postings/\w+-\d+\.arrow|tmp/([0-9a-f]{32}\.tmp|started|\d{8}\.json))"
)


def versions_to_keep(base: Manifest | None, keep_versions: int) -> list[int]:
    return [*(base.kept_versions if base else []), base.version + 1 if base else 1][-keep_versions:]


def clean_up(repository: Repository, latest: Manifest) -> None:
    """Only runs whose number is committed are touched: any other may still win.

    A later version keeps only what this one keeps and what runs with higher numbers wrote, so a slow clean-up is safe.
    """
    folder, needed = repository.folder, set[str]()
    spared_up_to = 0
    for number in latest.kept_versions:
        try:
            manifest = repository.manifest(number)
            needed |= {file.name for file in Version(folder, manifest).stored_files()}
            needed |= folder.files(f"{manifest.data}/postings").keys()
        except DamagedFileError:  # what this version needs is unknown, but all of it has its number or a lower one
            spared_up_to = number
    folder.delete(
        [
            name
            for name in folder.files("runs")
            if (ours := _OUR_FILE.fullmatch(name))
            and spared_up_to < int(ours[1]) <= latest.version
            and name not in needed
        ]
    )
    folder.delete_empty_folders([f"runs/{name}" for name in folder.children("runs") if _is_decided(name, latest)])
    if latest.action == "purge":
        _forget_inputs(repository, latest)


def _is_decided(run: str, latest: Manifest) -> bool:
    ours = re.fullmatch(RUN, f"runs/{run}")
    return bool(ours and int(ours[1]) <= latest.version)


def _forget_inputs(repository: Repository, latest: Manifest) -> None:
    """A path can be a document's id. The manifest is replaced, not deleted, so that its number stays taken."""
    for number in range(1, latest.version):
        try:
            manifest = repository.manifest(number)
        except (DamagedFileError, FileNotFoundError):
            repository.folder.write(manifest_name(number), b"", f"{latest.run}/tmp")
            continue
        if manifest.inputs:
            repository.folder.write(manifest_name(number), replace(manifest, inputs=[]).encode(), f"{latest.run}/tmp")

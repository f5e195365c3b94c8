"""The names of an index's files. docs/format.md says what they hold."""

import re
import uuid
from collections.abc import Collection

MANIFESTS, RUNS, CURRENT = "manifests", "runs", "current"

# In a run's folder.
STARTED, SCRATCH = "started", "tmp"
VECTORS, VOCABULARY, CHANGES, POSTINGS = "vectors", "vocabulary", "changes", "postings"
NO_CHANGES = "no_changes"
SEGMENT_LIST, INPUT_LIST, WORD_LISTS = "segments.parquet", "inputs.parquet", "word_lists.json"

_MANIFEST = r"manifests/(\d{8})\.json"
_RUN = r"runs/(\d{8})-[0-9a-f]{12}"
_RUN_FILE = re.compile(
    rf"(?:{_RUN}|current)/(started|word_lists\.json|(segments|inputs)\.parquet"
    r"|(vectors|vocabulary|(no_)?changes)/part-\d+\.parquet|segments/[0-9a-f]{32}\.\w+\.arrow|postings/\w+-\d+\.arrow"
    r"|tmp/([0-9a-f]{32}\.tmp|started|\d{8}\.json))"
)


def manifest_file(version: int) -> str:
    return f"{MANIFESTS}/{version:08d}.json"


def version_of_manifest(name: str) -> int | None:
    return int(found[1]) if (found := re.fullmatch(_MANIFEST, name)) else None


def new_run(version: int) -> str:
    return f"{RUNS}/{version:08d}-{uuid.uuid4().hex[:12]}"


def version_of_run(name: str) -> int | None:
    """For a run's folder, or anything in it."""
    return int(found[1]) if (found := re.match(rf"{_RUN}(/|$)", name)) else None


def is_run_file(name: str) -> bool:
    """Whether a run writes files of this name. A copy that followed the link has them under `current` too."""
    return bool(_RUN_FILE.fullmatch(name))


def table_part(table: str, number: int = 0) -> str:
    return f"{table}/part-{number:06d}.parquet"


def new_segment() -> dict[str, str]:
    """Its three files. The names are new each time, as two attempts of one task may run at once."""
    stem = f"segments/{uuid.uuid4().hex}"
    return {file: f"{stem}.{file}.arrow" for file in ("counts", "dictionary", "rows")}


def new_dead_rows() -> str:
    return f"segments/{uuid.uuid4().hex}.dead.arrow"


def new_scratch_file() -> str:
    return f"{SCRATCH}/{uuid.uuid4().hex}.tmp"


def postings_file(scoring: str, checksum: int) -> str:
    """The manifest is final by the time that postings are built, so the checksum goes into the name."""
    return f"{POSTINGS}/{scoring}-{checksum}.arrow"


def checksum_of_postings(name: str, scoring: str) -> int | None:
    return int(found[1]) if (found := re.search(rf"/{POSTINGS}/{scoring}-(\d+)\.arrow$", name)) else None


def output_part(command: str, number: int) -> str:
    """A file of another command's output folder. The name is also what marks it as that command's."""
    return f"tfidf-{command}-{number:06d}.parquet"


def command_of_output(name: str) -> str | None:
    return found[1] if (found := re.fullmatch(r"tfidf-([a-z]+)-\d{6,}\.parquet", name)) else None


def written_by_us(paths: Collection[str]) -> set[str]:
    """Of the paths below a folder, those that belong to an index or an output in a folder further down."""
    links = tuple(f"{found[1]}/{CURRENT}/" for path in paths if (found := re.fullmatch(rf"(.+)/{_MANIFEST}", path)))
    in_index = re.compile(rf"/({_RUN}/|{_MANIFEST}$)")
    return {
        path
        for path in paths
        if "/" in path
        and (path.startswith(links) or in_index.search(path) or command_of_output(path.rpartition("/")[2]))
    }

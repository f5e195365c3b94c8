"""HDFS, through fsspec. Unlike an object, a file is visible while it is written, so it is renamed into place."""

import uuid
from typing import ClassVar

from tfidf_spark.storage.object_store import ObjectStore, connect


class Hdfs(ObjectStore):
    find_options: ClassVar[dict[str, str]] = {"on_error": "raise"}

    def sizes(self, folder: str) -> dict[str, int]:
        return super().sizes(folder) if self.exists(folder) else {}

    def upload(self, local: str, location: str, scratch: str) -> None:
        filesystem, path = connect(location)
        staged = connect(f"{scratch}/{uuid.uuid4().hex}.tmp")[1]
        filesystem.put_file(local, staged)
        filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
        filesystem.mv(staged, path)

    def create(self, location: str, content: bytes, scratch: str) -> None:
        """HDFS refuses to move a file into a folder that holds one of that name."""
        filesystem, path = connect(location)
        parent, _, name = path.rpartition("/")
        self.write(f"{scratch}/{name}", content, scratch)
        filesystem.makedirs(parent, exist_ok=True)
        try:
            filesystem.mv(connect(f"{scratch}/{name}")[1], parent)
        except OSError as error:
            raise FileExistsError(location) if self.exists(location) else error from None

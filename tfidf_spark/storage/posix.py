"""A POSIX file system. A rename publishes a file, and a hard link creates one exclusively."""

import contextlib
import ctypes
import errno
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa

from tfidf_spark.errors import UserError
from tfidf_spark.progress import task_waiting
from tfidf_spark.storage.interface import FileInfo, Storage

# How mounts say that they have no hard links, or no more for this file.
_NO_LINK = {errno.ENOSYS, errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EMLINK, errno.EXDEV}
_AT_FDCWD, _RENAME_NOREPLACE = -100, 1


class Posix(Storage):
    def stat(self, location: str) -> FileInfo | None:
        status = os.stat(location)
        if stat.S_ISDIR(status.st_mode):
            return None
        return _describe(location, status, os.path.realpath(location))

    def children(self, folder: str) -> list[str]:
        try:
            return os.listdir(folder)
        except FileNotFoundError:
            return []

    def walk(self, folder: str) -> Iterator[FileInfo]:
        return _walk(folder, (os.path.realpath(folder),))

    def sizes(self, folder: str) -> dict[str, int]:
        sizes: dict[str, int] = {}
        with contextlib.suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    sizes |= self.sizes(entry.path)
                else:
                    with contextlib.suppress(FileNotFoundError):
                        sizes[entry.path] = entry.stat(follow_symlinks=False).st_size
        return sizes

    def read(self, location: str) -> pa.Buffer:
        with pa.memory_map(location) as file:
            return file.read_buffer()

    def open(self, location: str) -> IO[bytes]:
        return open(location, "rb")

    def open_arrow(self, location: str) -> pa.NativeFile:
        return pa.OSFile(location)

    @contextlib.contextmanager
    def publish(self, location: str, scratch: str) -> Iterator[str]:
        with _temporary(scratch) as temporary:
            if os.path.exists(location):
                Path(temporary).touch(0o600)
                copy_permissions(location, temporary)
            yield temporary
            _sync(temporary)
            _move_in(os.replace, temporary, location)

    def create(self, location: str, content: bytes, scratch: str) -> None:
        with _temporary(scratch) as temporary:
            Path(temporary).write_bytes(content)
            _sync(temporary)
            _move_in(_link_or_rename, temporary, location)

    def copy(self, source: str, location: str, scratch: str) -> None:
        try:
            _move_in(os.link, source, location)
        except OSError as error:
            if error.errno not in _NO_LINK:
                raise
            with self.publish(location, scratch) as path:
                shutil.copy(source, path)

    def delete(self, location: str) -> None:
        Path(location).unlink(missing_ok=True)

    def delete_tree(self, folder: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)

    def delete_empty_folders(self, folder: str) -> None:
        for parent, _, _ in os.walk(folder, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(parent)


def copy_permissions(source: str, target: str) -> None:
    """The owner, group, mode and access control lists, so that a replacement is open to nobody new."""
    status = os.stat(source)
    mode = stat.S_IMODE(status.st_mode)
    with contextlib.suppress(PermissionError):  # only root can give a file away
        os.chown(target, status.st_uid, -1)
    try:
        os.chown(target, -1, status.st_gid)
    except PermissionError:
        mode &= ~stat.S_IRWXG | mode << 3  # another group gets no more than everybody did
    shutil.copystat(source, target)
    os.chmod(target, mode)
    os.utime(target)


def _walk(folder: str, real_ancestors: tuple[str, ...]) -> Iterator[FileInfo]:
    with os.scandir(folder) as entries:
        listed = [entry for entry in entries if not entry.name.startswith(".")]
    for entry in listed:
        real = os.path.realpath(entry.path) if entry.is_symlink() else os.path.join(real_ancestors[-1], entry.name)
        if not entry.is_dir():
            yield _describe(entry.path, entry.stat(), real)
        elif real not in real_ancestors:  # a link may lead back up
            yield from _walk(entry.path, (*real_ancestors, real))


def _describe(location: str, status: os.stat_result, real_location: str) -> FileInfo:
    fingerprint = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return FileInfo(location, status.st_size, fingerprint, real_location, stat.S_ISREG(status.st_mode))


@contextlib.contextmanager
def _temporary(scratch: str) -> Iterator[str]:
    os.makedirs(scratch, exist_ok=True)
    path = f"{scratch}/{uuid.uuid4().hex}.tmp"
    try:
        yield path
    finally:
        Path(path).unlink(missing_ok=True)


def _move_in(operation: Callable[[str, str], None], source: str, location: str) -> None:
    parent = os.path.dirname(location)
    os.makedirs(parent, exist_ok=True)
    operation(source, location)
    _sync(parent)


def _link_or_rename(source: str, location: str) -> None:
    """Both refuse a name that is taken, and show the file whole. Opening with O_EXCL would show it empty at first."""
    try:
        os.link(source, location)
    except OSError as error:
        if error.errno not in _NO_LINK:
            raise
        code = _rename_without_replacing(source, location)
        if code in (errno.EINVAL, *_NO_LINK):
            raise UserError(
                f"The file system of {os.path.dirname(location)} has neither hard links nor a rename that refuses to "
                "overwrite, so two runs could corrupt the index. Use another disk or, if this is a mounted bucket, "
                "the bucket's own URI (s3://, gs:// or abfs://)."
            ) from None
        if code:
            raise OSError(code, os.strerror(code), location) from None


def _rename_without_replacing(source: str, location: str) -> int:
    """Returns the error number, or 0. Python has no name for this call of Linux."""
    if not (rename := getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)):
        return errno.ENOSYS
    failed = rename(_AT_FDCWD, os.fsencode(source), _AT_FDCWD, os.fsencode(location), _RENAME_NOREPLACE)
    return ctypes.get_errno() if failed else 0


def _sync(path: str) -> None:
    """Without this, a power cut could leave a manifest that names files which never reached the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with task_waiting():
            os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)

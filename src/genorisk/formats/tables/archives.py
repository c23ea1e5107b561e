"""A ZIP of several tables."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from genorisk.errors import InputError

_NO_TABLE = re.compile(
    r"(?i)(^|/)(__MACOSX/|\.|readme|licen[cs]e)|\.(md|md5|pdf|docx?|html|png|ya?ml|json|log|tbi|csi)$"
)


def tables_in(path: Path) -> Iterator[Path]:
    """Each table in a ZIP, as a path that can be opened until the next is asked for. Any other file is itself."""
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        yield path
        return
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is cut off or damaged ({error}). Download it again.") from None
    with archive:
        members = [item for item in archive.infolist() if not item.is_dir() and not _NO_TABLE.search(item.filename)]
        if not members or any(item.flag_bits & 1 for item in members):
            raise InputError(f"{path} must hold tables, without a password. Unzip it, and name the file to read.")
        if len(archive.infolist()) == 1:
            yield path
            return
        for item in members:
            yield cast(Path, zipfile.Path(archive, item.filename))

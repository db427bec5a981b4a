"""Outputs of a single file. Each holds its own checksum in a comment, which shows who wrote it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from farroom.writing import legacy
from farroom.writing.atomic import replacing
from farroom.writing.guard import checksum, refuse_foreign, writing

_SIGNATURE = re.compile(rb"(?<=farroom sha256:)[0-9a-f]{64}")
_BLANK = b"0" * 64
_COMMENT = b"farroom sha256:" + _BLANK


@dataclass(frozen=True)
class SignedFormat:
    with_comment: Callable[[bytes], bytes]
    is_legacy: Callable[[bytes], bool]
    """Whether content without a checksum is what farroom 0.3.0 wrote in this format."""

    def check(self, path: Path) -> None:
        """Raise InputError if `write` would. Call it before work that takes long."""
        with writing():
            if not _is_stream(path):
                refuse_foreign([path], self._is_own)

    def write(self, path: Path, content: bytes) -> None:
        self.check(path)
        blank = self.with_comment(content)
        before, _, after = blank.rpartition(_BLANK)
        signed = before + checksum(blank).encode() + after
        with writing():
            if _is_stream(path) or (path.exists() and not path.stat().st_size):
                path.write_bytes(signed)  # Its maker, such as a CI runner, may hold it open.
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(signed)

    def _is_own(self, path: Path) -> bool:
        content = path.read_bytes()
        if signature := _SIGNATURE.search(content):
            return checksum(_SIGNATURE.sub(_BLANK, content)).encode() == signature[0]
        return not content or self.is_legacy(content)


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout or a pipe, which hold nothing to lose."""
    return path.is_char_device() or path.is_fifo()


def _with_markup_comment(text: bytes) -> bytes:
    return text + b"\n<!-- " + _COMMENT + b" -->\n"


def _with_gif_comment(gif: bytes) -> bytes:
    """A comment extension (GIF89a, section 24) goes before the file's one-byte trailer."""
    return gif[:-1] + b"\x21\xfe" + bytes([len(_COMMENT)]) + _COMMENT + b"\x00" + gif[-1:]


MARKDOWN = SignedFormat(_with_markup_comment, legacy.is_markdown_verdict)
JUNIT = SignedFormat(_with_markup_comment, legacy.is_junit_verdict)
GIF = SignedFormat(_with_gif_comment, legacy.is_video)
TOML = SignedFormat(lambda text: text + b"\n# " + _COMMENT + b"\n", lambda content: False)

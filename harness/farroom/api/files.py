"""A setting that names a user's file."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationInfo, model_serializer, model_validator

from farroom.api.config import Config

MOST_BYTES = 16_000_000


class TextFile(Config):
    """Written as a path from the suite file's folder. Results are compared by its content."""

    path: str
    text: str = Field(repr=False)

    @model_validator(mode="before")
    @classmethod
    def _read(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, str):
            raise ValueError("it should be the path of a text file")
        path = Path((info.context or {}).get("folder", ""), given).resolve()
        try:
            if path.stat().st_size > MOST_BYTES:
                raise ValueError(f"{path} has more than {MOST_BYTES:,} bytes")
            return {"path": str(path), "text": path.read_text(encoding="utf-8-sig")}
        except OSError as error:
            raise ValueError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None

    @model_serializer
    def _as_path(self) -> str:
        return self.path

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

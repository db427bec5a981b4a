"""Whether stored trials are still the results of today's code and suite file.

It reads source files and imports none of them, so `check` and `export` do not load torch.
"""

import importlib.metadata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from farroom.errors import InputError, listed
from farroom.planning.modules import file_digest, module_digest, module_file
from farroom.planning.releases import is_built_in, release
from farroom.planning.suite_file import pair_digest, read_toml
from farroom.results import store
from farroom.results.records import Location, Pair, TrialRecord
from farroom.results.sources import RunFolder, Source


def with_outdated_marked(source: Source) -> list[TrialRecord]:
    """The source's records, with `outdated` set wherever the code has changed or is gone."""
    current = CurrentCode(source.path)
    if isinstance(source, RunFolder):
        manifest = store.read_manifest(source.path)
        found = {
            (pair.record.task, pair.record.agent): current.change_in(pair, manifest.code_folder)
            for pair in manifest.pairs
        }
    else:
        last = {(record.task, record.agent): record for record in source.records}
        found = {key: current.change_in_exported(record) for key, record in last.items()}
    return [
        record.model_copy(update={"outdated": record.outdated or found[record.task, record.agent]})
        for record in source.records
    ]


class CurrentCode:
    """The files as they are now, each read once, as seen from a run folder or an export."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._digests = cache(_digests)
        self._imported = cache(module_file)
        self._suite = cache(read_toml)

    def change_in(self, pair: Pair, code_folder: str | None) -> str | None:
        """What has changed since a run folder's trials of this task and agent, if anything."""

        def files(module: str) -> list[Path | None]:
            if is_built_in(module):
                return [self._imported(module)]
            if (place := pair.files.get(module)) is None:  # 0.3.0 kept only one folder.
                beside = code_folder and module_file(module, [self._folder / code_folder])
                return [beside or self._imported(module)]
            # A file that the import path led to must agree with the one that it leads to now.
            return [self._found(place), None if place.beside_suite else self._imported(module)]

        record = pair.record
        changes = self._code_changes(record.sources.items(), files)
        for library, then in record.libraries.items():
            if (now := _version(library)) != then:
                changes.append(f"{library} went from {then} to {now or 'not installed'}")
        if pair.suite_file and (file := self._found(pair.suite_file)):
            now = None
            with suppress(InputError):
                now = pair_digest(self._suite(file), record.task, pair.agent_table)
            if now != pair.suite_digest:
                changes.append(f"its settings in {file.name} changed")
        return "; ".join(changes) or None

    def change_in_exported(self, record: TrialRecord) -> str | None:
        """What has changed since an exported trial. Another release of farroom is no change."""

        def files(module: str) -> list[Path | None]:
            return [
                module_file(module, [Path.cwd(), self._folder.parent]) or self._imported(module)
            ]

        def released(module: str) -> bool:
            file = self._imported(module)
            return file is None or release().modules.get(module) in self._digests(file)

        own = [
            (module, then)
            for module, then in record.sources.items()
            if not (is_built_in(module) and released(module))
        ]
        return "; ".join(self._code_changes(own, files)) or None

    def _code_changes(
        self, sources: Iterable[tuple[str, str]], files: Callable[[str], list[Path | None]]
    ) -> list[str]:
        changed, gone = [], []
        for module, then in sources:
            present = [file for file in files(module) if file]
            if not present:
                gone.append(module)
            elif any(then not in self._digests(file) for file in present):
                changed.append(module)
        found = ((changed, "changed"), (gone, "went missing"))
        return [f"the source of {listed(names, 4)} {verb}" for names, verb in found if names]

    def _found(self, place: Location) -> Path | None:
        paths = (self._folder / place.relative, Path(place.absolute))
        return next((path for path in paths if path.is_file()), None)


def _digests(file: Path) -> tuple[str, str]:
    """The digests of a file's code and of its bytes. farroom 0.3.0 stored the second."""
    return module_digest(file), file_digest(file.read_bytes())


@cache
def _version(library: str) -> str | None:
    try:
        return importlib.metadata.version(library)
    except importlib.metadata.PackageNotFoundError:
        return None

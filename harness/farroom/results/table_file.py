"""The one reader of CSV files, as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from farroom.errors import InputError

DELIMITERS = ",;\t|"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
"""A spreadsheet runs a cell that starts with one of these. An apostrophe in front keeps it text."""

_GROUP_SPACES = re.compile(r"(?<=\d)[ \u00a0\u202f'\u2019](?=\d{3}(?!\d))")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = {
    point: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?"
    )
    for point, group in (".,", ",.")
}


@dataclass(frozen=True)
class Table:
    """A file's cells as text. Each method converts a column, or names the lines that are wrong."""

    path: Path
    delimiter: str
    columns: dict[str, list[str]]
    """By header, in lower case and with underscores for spaces."""
    lines: list[int]
    """The line of the file on which each row starts."""
    header: Sequence[str] = ()
    spelling: Mapping[str, str] = field(default_factory=dict)
    """Each header as the file has it."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def refuse(self, problems: Sequence[tuple[int, str]]) -> None:
        """Raise one error for (row, what is wrong) pairs, if there are any."""
        if problems:
            told = [f"{self.path}, line {self.lines[row]}: {what}" for row, what in problems[:20]]
            if len(problems) > len(told):
                told.append(f"and {len(problems) - len(told)} more lines")
            raise InputError("\n".join(told))

    def optional_texts(self, column: str) -> list[str]:
        cells = self.columns.get(column, [""] * len(self))
        return [c[1:] if c[:1] == "'" and c[1:].startswith(FORMULA_STARTS) else c for c in cells]

    def texts(self, column: str) -> list[str]:
        cells = self.optional_texts(column)
        self.refuse([(row, f"{column} is empty") for row, cell in enumerate(cells) if not cell])
        return cells

    def optional_numbers(self, column: str) -> list[float | None]:
        """Finite numbers, with None for an empty cell or an absent column."""
        written = self.optional_texts(column)
        cells = [_GROUP_SPACES.sub("", cell).replace("\u2212", "-") for cell in written]
        point = self._decimal_mark(column, cells)
        group = "," if point == "." else "."
        numbers: list[float | None] = []
        problems = []
        for row, cell in enumerate(cells):
            readable = _NUMBER[point].fullmatch(cell)
            number = float(cell.replace(group, "").replace(point, ".")) if readable else math.nan
            if cell and not math.isfinite(number):
                problems.append((row, f"{column} is {written[row]!r}; expected a finite number"))
            numbers.append(number if cell else None)
        self.refuse(problems)
        return numbers

    def numbers(self, column: str) -> list[float]:
        self.texts(column)
        return [number for number in self.optional_numbers(column) if number is not None]

    def optional_integers(self, column: str) -> list[int | None]:
        numbers = self.optional_numbers(column)
        self.refuse(
            [
                (row, f"{column} is {self.columns[column][row]!r}; expected a whole number")
                for row, number in enumerate(numbers)
                if number is not None and not number.is_integer()
            ]
        )
        cells = self.optional_texts(column)
        return [  # A float cannot hold a 64-bit seed, so plain digits are read as they stand.
            None if number is None else int(cell if cell.isdigit() else number)
            for cell, number in zip(cells, numbers, strict=True)
        ]

    def integers(self, column: str) -> list[int]:
        self.texts(column)
        return [number for number in self.optional_integers(column) if number is not None]

    def _decimal_mark(self, column: str, cells: list[str]) -> str:
        """The decimal mark that the column's numbers imply, or else the delimiter's usual one."""
        proof: dict[str, int] = {}
        for row, cell in enumerate(cells):
            fits = [point for point, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
            if len(fits) == 1:
                proof.setdefault(fits[0], row)
        if len(proof) == 2:
            first, second = sorted(proof.values())
            other = f"line {self.lines[first]} has {cells[first]!r}"
            self.refuse([(second, f"{column} is {cells[second]!r}, but {other}; use one style")])
        if proof:
            return next(iter(proof))
        usual = "," if self.delimiter == ";" else "."
        for row, cell in enumerate(cells):
            if _EITHER_WAY.fullmatch(cell) and usual not in cell:
                whole, fraction = re.sub("[.,]", "", cell), re.sub("[.,]", usual, cell)
                fix = f"write {whole} for thousands or {fraction} for a fraction"
                self.refuse([(row, f"{column} is {cell!r}, which is ambiguous; {fix}")])
        return usual


def read_table(path: Path | str, required: Sequence[str]) -> Table:
    """Read the rows under the first line that names every `required` column.

    Titles above that line, blank rows and further columns are allowed.
    """
    path = Path(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    delimiter, header_line, spelt = _find_header(path, text, required)
    header = list(map(_column_name, spelt))
    rows = [
        (line, cells)
        for line, cells in _rows(path, text, delimiter, header_line)
        if line > header_line
    ]
    if not rows:
        raise InputError(f"{path}: no rows under the header on line {header_line}")
    for name in required:
        if header.count(name) > 1:
            raise InputError(f"{path}, line {header_line}: two columns are called {name}")
    columns = {
        name: [cells[index] if index < len(cells) else "" for _, cells in rows]
        for index, name in enumerate(header)
        if name and header.index(name) == index
    }
    spelling = {name: cell.strip() for name, cell in zip(header, spelt, strict=True)}
    table = Table(path, delimiter, columns, [line for line, _ in rows], header, spelling)
    width = max(index for index, name in enumerate(header) if name) + 1
    overflow = f"more cells than the header's {width}; quote any cell that holds {delimiter!r}"
    table.refuse([(row, overflow) for row, (_, cells) in enumerate(rows) if any(cells[width:])])
    return table


def _column_name(cell: str) -> str:
    return "_".join(cell.lstrip("#").lower().split())


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    nearest: list[str] = []
    for number, line in enumerate(text.split("\n", 100)[:100], start=1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            header = [_column_name(cell) for cell in cells]
            if set(required) <= set(header):
                return delimiter, number, cells
            if len(set(required) & set(header)) > len(set(required) & set(nearest)):
                nearest = header
    wanted = f"expected a header with {', '.join(required)}"
    if not nearest:
        raise InputError(f"{path}: {wanted}, and found {'none' if text.strip() else 'no text'}")
    missing = ", ".join(name for name in required if name not in nearest)
    raise InputError(f"{path}: no column {missing}; {wanted}, and found {', '.join(nearest)}")


def _rows(path: Path, text: str, delimiter: str, first: int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, from line `first` on, with the line on which it starts."""
    body = io.StringIO(text.split("\n", first - 1)[-1])
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: broken quoting ({error})") from None

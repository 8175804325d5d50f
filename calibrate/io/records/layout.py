"""Finding the table in lines of text: its separator, its rows of data and its header."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import groupby, pairwise, takewhile
from statistics import multimode

from calibrate.io.records.dates import TIME_OF_DAY, is_date
from calibrate.io.records.numerals import decimal_marks, is_blank
from calibrate.io.records.table import flat_names
from calibrate.io.records.time_columns import time_roles

SHEET_ERROR = re.compile(r"#(?:N/A|[A-Z/0]+[!?])")
_COMMENT_MARKS = ("#", "%", "!", "//")
FILLER = ' \t,;|"'  # all that an empty row may hold
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_ROWS = 60
_ALIGNED_CELL = re.compile(r"-?\d*\.\d+(?=-)|\S+")
_TIME_NAME = re.compile(r"date|time|datetime|timestamp|year|step|start", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|.*[/%$\N{DEGREE SIGN}].*")
_MINUTES = re.compile(r":\d\d")
_FEWEST_ACROSS = 4
_LEADING_DIGIT = re.compile(r'(?:^|[\s,;|"])[-+]?\d')


def is_datum(text: str) -> bool:
    return bool(decimal_marks(text)) or is_date(text)


def _is_entry(text: str) -> bool:
    return is_datum(text) or is_blank(text)


def with_tabs(line: str, separator: str) -> str:
    """A line without quotes, and with tabs between its cells and nowhere else."""
    if separator == " " and _MINUTES.search(line):
        line = re.sub(rf"(?<=\d) +(?={TIME_OF_DAY})", "T", line)
    if '"' in line:  # A line at a time, so that a stray quote cannot swallow the rows after it.
        line = line.strip() if separator == " " else line
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return "\t".join(cell.replace("\t", " ") for cell in cells)
    if separator == " ":
        return "\t".join(line.split())
    return line if separator == "\t" else line.replace("\t", " ").replace(separator, "\t")


def split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in with_tabs(line, separator).split("\t")]


def sample(lines: Sequence[str], separator: str) -> list[list[str]]:
    """The cells of some lines, from the first to near the last."""
    return [split(line, separator) for line in lines[:: len(lines) // _SAMPLE_ROWS + 1]]


def find_separator(lines: Sequence[str]) -> str:
    """The separator that yields a time and a value on the most lines."""

    def rows_of_data(separator: str) -> int:
        return sum(
            any(map(is_datum, row)) and sum(map(_is_entry, row)) > 1
            for row in sample(lines, separator)
        )

    counts = {separator: rows_of_data(separator) for separator in _SEPARATORS}
    if not (most := max(counts.values())):
        return max(_SEPARATORS, key=lambda separator: sum(separator in line for line in lines))
    return next(separator for separator, count in counts.items() if count > most / 2)


def spaced_out(lines: list[str]) -> list[str]:
    """Lines in which numbers of fixed width no longer touch, and cells of spaces say NaN.

    The fullest row shows where each cell ends. A shorter row is cut there if it lines up with it.
    """
    fullest = max(
        lines[:: len(lines) // _SAMPLE_ROWS + 1],
        key=lambda line: sum(map(is_datum, _ALIGNED_CELL.findall(line))),
        default="",
    )
    ends = [cell.end() for cell in _ALIGNED_CELL.finditer(fullest)]

    def spaced(line: str) -> str:
        if len(words := line.split()) >= len(ends):
            return line
        own = [word.end() for word in re.finditer(r"\S+", line)]
        cells = [line[a:b].strip() for a, b in pairwise([0, *ends]) if a < own[-1]]
        whole = {word for word in words if is_datum(word)}  # which must not be cut in two
        fits = set(own) <= set(ends) and cells[0] and whole <= set(cells)
        sound = any(map(is_datum, cells)) and all(_is_entry(c) or c in words for c in cells)
        return " ".join(cell or "NaN" for cell in cells) if fits and sound else line

    return list(map(spaced, lines))


def data_columns(rows: Sequence[list[str]]) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    rows = [row for row in rows if any(map(is_datum, row))]
    votes: Counter[int] = Counter()
    for row in rows:
        cells = {column: cell for column, cell in enumerate(row) if not is_blank(cell)}
        votes.update({column: 1 if is_datum(cell) else -1 for column, cell in cells.items()})
    width = max(multimode(map(len, rows)), default=0)
    return [column for column in range(width) if votes[column] > 0]


def find_body(lines: Sequence[str], separator: str) -> range:
    """The lines from the first to the last that begin with a time."""
    if not (columns := data_columns(sample(lines, separator))):
        return range(0)

    middle = split(lines[len(lines) // 2], separator)
    dated = [c for c, cell in enumerate(middle) if is_date(cell) and not decimal_marks(cell)]
    key = next((column for column in columns if column in dated), columns[0])
    others = [column for column in columns if column != key]

    def timed(row: list[str]) -> bool:
        return len(row) > key and is_datum(row[key])

    def filled(row: list[str]) -> bool:
        cells = [row[column] for column in others if column < len(row)]
        return 2 * sum(map(_is_entry, cells)) >= len(others)

    def belongs(number: int) -> bool:
        """A mistyped time must be reported, not taken for a title or a footer."""
        row = split(lines[number], separator)
        mistyped = re.match(r"\w?\d", "".join(row[key : key + 1])) and filled(row)
        beside = [lines[each] for each in (number - 1, number + 1) if 0 <= each < len(lines)]
        same_series = key and any(split(line, separator)[:key] == row[:key] for line in beside)
        suspect = mistyped or (same_series and any(row[:key]) and filled(row))
        # A title may begin with a number, as "30 mb zonal wind" does.
        wordy = separator == " " and not dated and sum(map(str.isalpha, row)) > 2
        prose = wordy and not filled(row) and len(row) != len(middle)
        return (timed(row) and not prose) or bool(suspect and any(map(is_datum, row)))

    def lacks_time(number: int) -> bool:
        """Whether a line right below a header has a row's numbers, and a flaw for its time."""
        row, above = split(lines[number], separator), split(lines[number - 1], separator)
        if not (number and others and len(row) == len(above) > max(columns)):
            return False
        return all(is_datum(row[c]) and above[c] and not is_datum(above[c]) for c in others)

    rows = (split(line, separator) for line in lines)
    start = next((number for number, row in enumerate(rows) if timed(row) and filled(row)), None)
    if start is None:
        return range(0)
    while start and (belongs(start - 1) or lacks_time(start - 1)):
        start -= 1
    return range(start, next(filter(belongs, reversed(range(len(lines))))) + 1)


def header_names(line: str, separator: str) -> list[str]:
    text = line.lstrip("#%!/ ") if is_comment(line) else line
    aligned = separator in " \t" and "\t" not in text
    return split(text, ("," if "," in text else " ") if aligned else separator)


def find_header(
    above: Sequence[str], separator: str, rows: list[list[str]], wanted: Collection[str] = ()
) -> int | None:
    """Which line above the data names its columns, past any units or comments between.

    A line that has the `wanted` names comes first.
    """
    columns, asked = data_columns(rows), {name.casefold() for name in wanted}
    candidates = []
    for number in [n for n, line in enumerate(above) if line.strip(FILLER)][-100:]:
        commented, names = is_comment(above[number]), header_names(above[number], separator)
        timed = [bool(_TIME_NAME.fullmatch(name)) for name in names]
        named = [names[column] for column in columns if column < len(names) and names[column]]
        if commented and len(names) != len(rows[0]):
            continue
        if separator == " " and len(names) > max(map(len, rows)):
            continue
        # A header with too few names is kept, so that the rows are refused for having too many.
        if 2 * len(named) >= len(columns) and (len(names) > max(columns, default=0) or timed[0]):
            merits = (
                not commented,
                len(named) >= len(columns) - 1,
                len(asked.intersection(map(str.casefold, names))),
                any(timed),
                2 * sum(bool(_UNIT.fullmatch(name)) for name in named) < len(named),
                len(set(named)) == len(named),
            )
            candidates.append((merits, number))
    return max(candidates)[1] if candidates else None


def joined_header(above: Sequence[str], number: int, separator: str) -> list[str]:
    """The names on a line. If they repeat, a line beside it may tell them apart."""
    names, last = (header_names(above[each], separator) for each in (number, -1))
    if len(last) == len(names) and not any(last[1:]) and time_roles(last):
        names[0] = last[0]  # pandas gives the name of the index a line of its own
    if len(set(filter(None, names[1:]))) == len(list(filter(None, names[1:]))):
        return names
    for upper in number - 1, number:
        if upper < 0 or upper + 1 >= len(above):
            continue
        top, bottom = (header_names(line, separator)[1:] for line in above[upper : upper + 2])
        if len(top) == len(bottom) and top[0] and all(bottom):
            # A merged cell leaves blanks to its right.
            for column in range(1, len(top)):
                top[column] = top[column] or top[column - 1]
            if len(set(joined := flat_names([top, bottom]))) == len(joined):
                return [names[0], *joined]
    return names


def times_across(names: Sequence[str]) -> range:
    """The columns that are named by dates or by years in a row, if the time runs across."""

    def run(belongs: Callable[[str], object]) -> range:
        start = next((column for column, name in enumerate(names) if belongs(name)), len(names))
        return range(start, start + len(list(takewhile(belongs, names[start:]))))

    columns = run(lambda name: is_date(name) and not decimal_marks(name))
    if len(columns) < _FEWEST_ACROSS:
        columns = run(re.compile(r"(1[6-9]|2[01])\d\d").fullmatch)
        if any(int(names[b]) - int(names[a]) != 1 for a, b in pairwise(columns)):
            return range(0)
    others = [*names[: columns.start], *names[columns.stop :]]
    if len(columns) < _FEWEST_ACROSS or any(map(is_datum, others)) or time_roles(others):
        return range(0)
    return columns


def find_time_header(lines: Sequence[str], separator: str) -> int | None:
    """Which of the first lines names its columns by their times."""
    found = (n for n, line in enumerate(lines[:20]) if times_across(split(line, separator)))
    return next(found, None)


def find_second_header(lines: Sequence[str], separator: str, header: list[str]) -> int | None:
    """Which line, after some rows, heads another table. Joined files only repeat their header."""

    def is_text(line: str) -> bool:
        return not _LEADING_DIGIT.search(line) and not any(map(is_datum, split(line, separator)))

    stop = 0
    for textual, group in groupby(lines, is_text):
        text = list(group)
        start, stop = stop, stop + len(text)
        if textual and start and any(split(line, separator) != header for line in text):
            rows = sample(lines[stop : stop + 5], separator)
            found = find_header(text, separator, rows) if data_columns(rows) else None
            # A lone line that names no time is more likely a flawed row.
            if found is not None and (text[1:] or time_roles(header_names(text[0], separator))):
                return start + found
    return None


def is_comment(line: str) -> bool:
    text = line.lstrip(' "')
    return text.startswith(_COMMENT_MARKS) and not SHEET_ERROR.match(text)

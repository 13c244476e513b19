"""Telling samples from the other columns of a table that follows no standard."""

import re
from collections.abc import Iterable

from microarray.core.errors import InputError, listed, note
from microarray.io.options import MISSING, NoTableError, Options
from microarray.io.table import titles
from microarray.io.table.body import TableColumns
from microarray.io.table.numbers import is_number, is_whole
from microarray.io.table.rows import Row, padded

ANNOTATION_OPTION = "--annotation (in Python, annotations=)"

_CALLS = frozenset({"P", "A", "M", "Present", "Absent", "Marginal"})
_DECIMAL = re.compile(r"\W?-?\d*[.,]\d\w*\S?|-?\d+%")
_LEAST_ROWS_TO_JUDGE = 5
_QUANTITIES = (
    r"avg.?(?:beta|signal)|intensity|signal.?(?:a|b|red|grn)|(?:un)?methylated.?signal|"
    r"(?:(?:expected|raw|read|normali[sz]ed|norm|est|posterior.?mean).?)?counts?|numreads|"
    r"(?:pme.?)?(?:tpm|fpkm)|fpkm.?uq|rpkm|cpm|scaled.?estimate|eff(?:ective)?.?length|length|"
    r"abundance|coverage|isopct|lfq.?intensity|ibaq|raw|normali[sz]ed"
)
# GenomeStudio's own result, beside the signals that it is made from.
_MAIN_QUANTITY = re.compile(r"avg.?(beta|signal)", re.IGNORECASE)
_QUANTITY_OPTION = "--quantitation (in Python, quantitation=)"


def choose_layout(
    header: list[str], head: list[Row], options: Options, quantity: dict[int, str]
) -> TableColumns:
    """Sort the columns by their titles and their first cells, and refuse to guess.

    `quantity` has the samples' columns and names, where each sample has several.
    """
    if unknown := [t for t in (*options.annotations, *options.keep_columns) if t not in header]:
        raise InputError(f"No column is called {listed(unknown)}. There are {listed(header, 12)}.")
    table = [padded(row.cells(), len(header)) for row in head]
    columns = [
        [row[i] for row in table if row[i] not in options.missing] for i in range(len(header))
    ]
    header, strays = _without_strays(header, columns, len(head))
    columns = [[] if i in strays else cells for i, cells in enumerate(columns)]
    name = _name_column(header, columns, options)
    statistics = set() if options.transposed else titles.statistics(header)
    samples = {sample.casefold() for sample in quantity.values()}
    in_sheet = options.named_in_sheet(header)
    certain = in_sheet | set(options.keep_columns)
    numbers, texts, set_aside = [], [name], []
    for index, (title, cells) in enumerate(zip(header, columns, strict=False)):
        if index == name or index in strays or (index < name and _numbers_the_rows(title, cells)):
            continue
        has_values, has_calls = _holds_values(title, cells), cells and _CALLS.issuperset(cells)
        if title in options.annotations:
            texts.append(index)
        elif index in quantity:
            numbers.append(index)
        elif samples and samples & _parts(title) and not titles.is_annotation(title):
            continue
        elif title in certain and not has_calls:
            numbers.append(index)
        elif has_calls and (numbers or titles.is_companion(title)):
            continue
        elif quantity or title in statistics or _is_no_sample(title, options) or not has_values:
            texts += [] if numbers and titles.is_companion(title) else [index]
            set_aside += [title] if title and cells and has_values else []
        else:
            numbers.append(index)
    certain |= {header[i] for i in quantity}
    _check_is_no_result([header[i] for i in numbers], statistics, certain)
    reason, suspects = _doubtful(header, numbers, columns)
    doubtful = [i for i in suspects if header[i] not in certain]
    if doubtful and len(in_sheet) < len(numbers) / 2:
        raise _cannot_tell(header, doubtful, reason)
    numbers = sorted(set(numbers) - set(doubtful))
    texts += doubtful
    set_aside += [header[i] for i in doubtful]
    _check_samples(header, numbers, columns, set_aside)
    shapes = {titles.shape(header[i]) for i in numbers}
    for i in texts[1:]:  # S3 between S2 and S4 is a sample, whatever was typed in it.
        is_text = columns[i] and not _holds_values("", columns[i])
        if is_text and titles.shape(header[i]) in shapes and header[i] not in options.annotations:
            reason = f"it is named like one, but holds text such as {columns[i][0][:40]!r}"
            raise _cannot_tell(header, [i], reason)
    advice = f" If the column is not a sample, name it with {ANNOTATION_OPTION}."
    return TableColumns(header, numbers, texts, advice, is_standard=False)


def check_annotation(title: str, cells: list[str], options: Options) -> None:
    """Refuse a column that began as text or empty, and turned out to hold measurements."""
    if title in options.annotations or _is_no_sample(title, options):
        return
    if options.sheet_columns and (
        titles.is_spread(title) or all(map(is_whole, set(cells) - MISSING))
    ):
        return  # it was set aside as a column that the sample sheet does not name
    if _has_measurements(cells):
        text = next((cell for cell in cells if cell not in MISSING and not is_number(cell)), None)
        raise InputError(
            (f"Column {title!r}" if title else "A column without a title")
            + (f" holds both numbers and text such as {text!r}" if text else " holds numbers")
            + f". If it is a sample, correct it; if not, name it with {ANNOTATION_OPTION}."
        )


def _without_strays(
    header: list[str], columns: list[list[str]], n_rows: int
) -> tuple[list[str], list[int]]:
    """The header without remarks set off from it, and the untitled columns of a cell or two."""
    for end in range(2, len(header)):
        is_beyond = not header[end] and not columns[end]
        if is_beyond and all(len(cells) < len(columns[end - 1]) / 10 for cells in columns[end:]):
            note(f"To the right of the header, {listed(filter(None, header[end:]))} was left out.")
            header = header[:end]
            break
    strays = [i for i, t in enumerate(header) if not t and 0 < len(columns[i]) < n_rows / 10]
    for i in strays[:1]:
        cells = listed(columns[i], 3)
        note(f"Column {i + 1} has no title and hardly a cell ({cells}), and was left out.")
    return header, strays


def _check_is_no_result(samples: list[str], statistics: set[str], certain: set[str]) -> None:
    """What is left of a tool's full table of results is no more than a statistic or two."""
    least = 4 if len(statistics) > 3 else 1
    if statistics and len(samples) < least and not certain.intersection(samples):
        rest = (
            f" If {listed(samples)} are samples, name them with --keep-column." if samples else ""
        )
        raise NoTableError(
            f"It is a table of results ({listed(sorted(statistics), 8)}) and has no samples. Give "
            f"the matrix that was tested, with a column for each sample.{rest}"
        )


def _name_column(header: list[str], columns: list[list[str]], options: Options) -> int:
    first = next((i for i, cells in enumerate(columns) if cells or header[i]), 0)
    title, cells = header[first], columns[first]
    if titles.is_name(title) and title not in options.annotations:
        return first
    titled = [i for i, title in enumerate(header) if titles.is_name(title)]
    worded = [i for i, cells in enumerate(columns) if cells and not _holds_values("", cells)]
    is_category = len(set(cells)) < len(cells) / 2 or titles.is_annotation(title)
    if is_category or title in options.annotations:
        # As NanoString's CodeClass, or a chromosome, before the names.
        for other in titled + worded:
            is_free = other != first and header[other] not in options.annotations
            is_varied = len(set(columns[other])) >= max(len(set(cells)), len(cells) / 2)
            is_fit = other in titled or not titles.is_annotation(header[other])
            if is_free and is_varied and is_fit:
                return other
    if titles.is_description(title):
        return first + 1 if first + 1 in titled + worded else first
    if first in worded or title in options.annotations:
        return first
    if _numbers_the_rows(title, cells) and first + 1 in worded + titled:
        return first + 1
    if not title:
        return first
    like_next = titles.shape(title) in map(titles.shape, header[first + 1 : first + 2])
    is_sample = like_next or title in options.named_in_sheet(header) | set(options.keep_columns)
    if not is_sample and all(is_whole(cell) and cell[0] != "-" for cell in cells):
        return first
    if titled or worded:
        return (titled or worded)[0]
    raise InputError(
        f"No column names the genes: the first, {title!r}, holds values ({listed(cells[:2])}). "
        "Add a first column of names or, if these are the names, give it the title 'gene'."
    )


def _is_no_sample(title: str, options: Options) -> bool:
    if options.transposed:
        return titles.is_label(title) or titles.is_sample(title)
    return titles.is_annotation(title) or titles.is_companion(title)


def _holds_values(title: str, cells: list[str]) -> bool:
    """A typo, or even many, must not make an annotation of a sample."""
    if not cells:
        return bool(title)
    return sum(map(is_number, cells)) >= len(cells) / 2 or (
        bool(title) and _has_measurements(cells)
    )


def _has_measurements(cells: Iterable[str]) -> bool:
    """Whether decimal numbers are more than a stray among the different things in a column."""
    kinds = set(cells) - MISSING
    return sum(_DECIMAL.fullmatch(cell) is not None for cell in kinds) > len(kinds) / 5 or (
        sum(map(is_number, kinds)) > 0.9 * len(kinds)
    )


def _doubtful(
    header: list[str], numbers: list[int], columns: list[list[str]]
) -> tuple[str, list[int]]:
    """Columns of numbers that are unlike the samples, and how."""
    spreads = [i for i in numbers if titles.is_spread(header[i])]
    if len(spreads) * 2 == len(numbers):
        return "its title is that of a standard deviation or error", spreads
    long = [i for i in numbers if len(columns[i]) >= _LEAST_ROWS_TO_JUDGE]
    whole = [i for i in long if all(map(is_whole, columns[i]))]
    if not whole:
        return "", []
    decimal = [i for i in long if sum(map(is_whole, columns[i])) < len(columns[i]) / 2]
    if decimal and len(decimal) >= len(whole):
        return "unlike the samples, it holds only whole numbers", whole
    counting = [i for i in whole if len(columns[i]) >= 20 and _is_numbering(columns[i])]
    return "it numbers the rows", counting if len(counting) == 1 and len(numbers) > 2 else []


def _numbers_the_rows(title: str, cells: list[str]) -> bool:
    """As R's and pandas's row numbers do, when they are saved by mistake."""
    return title.casefold() in ("", "#", "x", "no", "no.", "unnamed: 0") and _is_numbering(cells)


def _is_numbering(cells: list[str]) -> bool:
    return any(cells == [str(n + start) for n in range(len(cells))] for start in (0, 1))


def _cannot_tell(header: list[str], doubtful: list[int], reason: str) -> InputError:
    title = header[doubtful[0]]
    more = f" The same goes for {listed(header[i] for i in doubtful[1:])}." if doubtful[1:] else ""
    return InputError(
        f"Column {doubtful[0] + 1}, {title!r}, could be a sample or an annotation: {reason}.{more} "
        f"If it is not a sample, pass --annotation {title!r} (in Python, annotations=[{title!r}]); "
        "if it is one, --keep-column (keep_columns=)."
    )


def _check_samples(
    header: list[str], numbers: list[int], columns: list[list[str]], set_aside: list[str]
) -> None:
    if not any(columns[i] for i in numbers) and not (numbers and len(columns[0]) > 20):
        raise NoTableError(
            f"No column holds a sample's values. The columns are {listed(header, 12)}; name any "
            "that is a sample with --keep-column (in Python, keep_columns=)."
        )
    if untitled := [i + 1 for i in numbers if not header[i]]:
        raise InputError(f"Column {untitled[0]} holds numbers but has no name in the header.")
    if set_aside:
        note(
            f"These columns were not taken for samples: {listed(dict.fromkeys(set_aside))}"
            ". To keep one, name it with --keep-column (in Python, keep_columns=)."
        )


def choose_quantity(header: list[str], options: Options) -> dict[int, str]:
    """Of ``S1_TPM``, ``S1_FPKM`` and so on, one quantity's columns with their samples' names."""
    wanted = options.quantitation
    quantities = _by_quantity(header, _QUANTITIES, options)
    if wanted is not None:
        key = wanted.casefold()
        columns = quantities.get(key) or _by_quantity(header, re.escape(wanted), options).get(key)
        if not columns:
            choices = _spelt(header, quantities) if quantities else listed(header, 12)
            raise InputError(f"No sample has a column of {wanted!r}. There are {choices}.")
        names = {name.casefold() for name in columns.values()}
        for other in quantities.values():
            lacking = [name for name in other.values() if name.casefold() not in names]
            if 0 < len(lacking) < len(other):
                raise InputError(f"There is no {wanted!r} for {listed(lacking)}.")
        return columns
    parted = [header[i] for columns in quantities.values() for i in columns]
    is_named_whole = set(parted) <= options.named_in_sheet(header) | set(options.keep_columns)
    if main := [name for name in quantities if _MAIN_QUANTITY.fullmatch(name)]:
        columns = quantities[main[0]]
        if options.named_in_sheet([header[i] for i in columns]):
            columns = {i: header[i] for i in columns}
        if len(quantities) > 1:
            note(
                f"Of each sample's {_spelt(header, quantities)}, "
                f"{_spelt(header, {main[0]: quantities[main[0]]})} was read. Choose another with "
                f"{_QUANTITY_OPTION}."
            )
        return columns
    samples = [name for columns in quantities.values() for name in set(columns.values())]
    if len({name.casefold() for name in samples}) < len(samples) and not is_named_whole:
        raise InputError(
            f"Each sample has several columns: {_spelt(header, quantities)}. Choose the one to "
            f"read with {_QUANTITY_OPTION}."
        )
    if len(quantities) == 1 and options.named_in_sheet(samples) == set(samples):
        return {} if is_named_whole else next(iter(quantities.values()))
    return {}


def _parts(title: str) -> set[str]:
    """What could be a sample's name in a title: all that stands before or after a separator."""
    title = title.casefold()
    cuts = re.finditer(r"[-_.:|\s(\[]+", title)
    return {part for cut in cuts for part in (title[: cut.start()], title[cut.end() :])}


def _by_quantity(header: list[str], pattern: str, options: Options) -> dict[str, dict[int, str]]:
    """For each quantity that stands after or before a name, its columns and their samples."""
    forms = (
        rf"(?P<sample>.+?)[-_.:|\s(\[]+(?P<quantity>{pattern})[)\]]?",
        rf"(?P<quantity>{pattern})[-_.:|\s]+(?P<sample>.+)",
    )
    readings: list[dict[str, dict[int, str]]] = [{}, {}]
    for found, form in zip(readings, forms, strict=True):
        for index, title in enumerate(header):
            is_free = index and title not in options.annotations and not titles.is_annotation(title)
            if is_free and (match := re.fullmatch(form, title, re.IGNORECASE)):
                found.setdefault(match["quantity"].casefold(), {})[index] = match["sample"]
    return max(readings, key=lambda found: sum(map(len, found.values())))


def _spelt(header: list[str], quantities: dict[str, dict[int, str]]) -> str:
    """The quantities as the file writes them."""
    places = [(header[min(columns)], name) for name, columns in quantities.items()]
    return listed((t[t.casefold().rfind(name) :][: len(name)] for t, name in places), 12)

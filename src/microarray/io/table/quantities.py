"""Tables with several columns for each sample, such as ``S1_TPM`` and ``S1_FPKM``."""

import re

from microarray.core.errors import InputError, listed, note
from microarray.io.options import Options
from microarray.io.table import titles

_KNOWN = (
    r"avg.?(?:beta|signal)|intensity|signal.?(?:a|b|red|grn)|(?:un)?methylated.?signal|"
    r"(?:(?:expected|raw|read|normali[sz]ed|norm|est|posterior.?mean).?)?counts?|numreads|"
    r"(?:pme.?)?(?:tpm|fpkm)|fpkm.?uq|rpkm|cpm|scaled.?estimate|eff(?:ective)?.?length|length|"
    r"abundance|coverage|isopct|lfq.?intensity|ibaq|raw|normali[sz]ed"
)
# GenomeStudio's own result, beside the signals that it is made from.
_MAIN = re.compile(r"avg.?(beta|signal)", re.IGNORECASE)
_OPTION = "--quantitation (in Python, quantitation=)"


def choose_quantity(header: list[str], options: Options) -> dict[int, str]:
    """The columns of one quantity, with their samples' names; none for plain titles."""
    wanted = options.quantitation
    quantities = _by_quantity(header, _KNOWN, options)
    if wanted is not None:
        key = wanted.casefold()
        columns = quantities.get(key) or _by_quantity(header, re.escape(wanted), options).get(key)
        if not columns:
            choices = _spelt(header, quantities) if quantities else listed(header, 12)
            raise InputError(f"No sample has a column of {wanted!r}. There are {choices}.")
        return _complete(columns, quantities, wanted)
    parted = [header[i] for columns in quantities.values() for i in columns]
    is_named_whole = set(parted) <= options.named_in_sheet(header) | set(options.keep_columns)
    if main := [name for name in quantities if _MAIN.fullmatch(name)]:
        columns = quantities[main[0]]
        if options.named_in_sheet([header[i] for i in columns]):
            columns = {i: header[i] for i in columns}
        if len(quantities) > 1:
            note(
                f"Of each sample's {_spelt(header, quantities)}, "
                f"{_spelt(header, {main[0]: quantities[main[0]]})} was read. Choose another with "
                f"{_OPTION}."
            )
        return columns
    samples = [name for columns in quantities.values() for name in set(columns.values())]
    if len({name.casefold() for name in samples}) < len(samples) and not is_named_whole:
        raise InputError(
            f"Each sample has several columns: {_spelt(header, quantities)}. Choose the one to "
            f"read with {_OPTION}."
        )
    if len(quantities) == 1 and options.named_in_sheet(samples) == set(samples):
        return {} if is_named_whole else next(iter(quantities.values()))
    return {}


def parts(title: str) -> set[str]:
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


def _complete(
    columns: dict[int, str], quantities: dict[str, dict[int, str]], wanted: str
) -> dict[int, str]:
    names = {name.casefold() for name in columns.values()}
    for other in quantities.values():
        lacking = [name for name in other.values() if name.casefold() not in names]
        if 0 < len(lacking) < len(other):
            raise InputError(f"There is no {wanted!r} for {listed(lacking)}.")
    return columns


def _spelt(header: list[str], quantities: dict[str, dict[int, str]]) -> str:
    """The quantities as the file writes them."""
    places = [(header[min(columns)], name) for name, columns in quantities.items()]
    return listed((t[t.casefold().rfind(name) :][: len(name)] for t, name in places), 12)

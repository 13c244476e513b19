"""Which way up each array's ratio goes, by what its sample sheet says was in each dye."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from microarray.core.errors import InputError, listed, note
from microarray.io import dye_swaps
from microarray.io.annotations import sample_table
from microarray.io.options import Found

_TURNED = "Each log ratio was taken as the sample over its reference, whichever dye that had."


def oriented(found: Found, statement: str) -> tuple[Found, str]:
    """Ratios of Cy5 over Cy3 as test over reference, and a sentence for the methods."""
    columns = dict(found.sample_columns)
    red, green = (
        [title for title in columns if re.search(rf"(?<![a-z])cy[-_ ]?{n}(?!\d)", title, re.I)]
        for n in (5, 3)
    )
    if not (red and green):
        if dye_swaps.TEST_DYE not in columns:  # an SDRF's swaps are turned with a group in view
            said = f"log2 ratios, Cy5/Cy3. {dye_swaps.statement('turn')}\n{statement}"
            return replace(found, processing=said), ""
        is_green = [dye_swaps.is_green(dye) for dye in columns[dye_swaps.TEST_DYE]]
        return replace(found, values=np.where(is_green, -1, 1) * found.values), _TURNED
    if len(red) > 1 or len(green) > 1:
        red, green = ([t for t in titles if len(t) == 3] for titles in (red, green))
        if not len(red) == len(green) == 1:
            raise InputError("Several columns name a dye. Title those of the samples Cy3 and Cy5.")
    cells, n = columns[red[0]] + columns[green[0]], len(found.samples)
    alike = sample_table([("Cy3 or Cy5", cells)], pd.RangeIndex(2 * n)).iloc[:, 0]  # one spelling
    names = ["" if pd.isna(name) else str(name) for name in alike]
    pairs = list(zip(names[:n], names[n:], strict=True))
    known = [i for i, pair in enumerate(pairs) if all(pair)]
    materials = [pairs[i] for i in known]
    if not (materials and set.intersection(*({a.casefold(), b.casefold()} for a, b in materials))):
        raise InputError(
            f"No sample is on every array ({listed(sorted({*sum(materials, ())}))}), so this is "
            "neither a direct comparison nor a common reference. Loops and mixed designs are not "
            "analysed. Without the columns Cy3 and Cy5, the values are read as log2(Cy5/Cy3)."
        )
    swapped = np.zeros(len(pairs), bool)
    swapped[known] = dye_swaps.reference_first(materials, statement)
    tests, references = [""] * len(pairs), [""] * len(pairs)
    for i in known:
        tests[i], references[i] = pairs[i][::-1] if swapped[i] else pairs[i]
    added = [("target", tests), ("target_ch2", references)]
    replaced = {"target", "target_ch2", "dye_swap"}
    if 0 < swapped.sum() < len(known):
        # As groups, the dyes' columns would now measure the dyes' bias.
        replaced |= {*red, *green}
        added.append(("dye_swap", np.where(swapped, "yes", "no").tolist()))
        note(
            f"The arrays {listed(np.array(found.samples)[swapped])} are dye swaps. Every ratio is "
            f"now over {references[known[0]]!r}. Compare with --group target, which replaces "
            f"{green[0]!r} and {red[0]!r}."
        )
    kept = [column for column in found.sample_columns if column[0] not in replaced]
    values = np.where(swapped, -1, 1) * found.values
    return replace(found, values=values, sample_columns=added + kept), _TURNED

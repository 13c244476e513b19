"""The long parts of Affymetrix's files: a text scan's cells, and a layout's probes.

Nothing in a file is trusted: each read is checked against the file's end, and each write against
the room made for it. A fault raises ValueError.
"""

import numpy as np

from libc.float cimport FLT_MAX
from libc.math cimport pow
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memchr, memcmp, strlen

cdef enum:
    MOST_DIGITS = 9
    NAME_BYTES = 64
    # No cell's line, binary record or block of cells is shorter.
    LEAST_RECORD = 12

cdef struct Text:
    const uint8_t* at
    const uint8_t* end

cdef struct Probes:
    int32_t* cells  # x, y and block of each perfect match
    int64_t* names  # start and end of each block's name
    Py_ssize_t n_cells, n_blocks, room


cdef inline void skip_blanks(Text* text) noexcept nogil:
    while text.at < text.end and (text.at[0] == c' ' or text.at[0] == c'\t'):
        text.at += 1


cdef inline bint at_digit(const Text* text) noexcept nogil:
    return text.at < text.end and c'0' <= text.at[0] <= c'9'


cdef inline bint take(Text* text, const char* word) noexcept nogil:
    cdef Py_ssize_t n = strlen(word)
    if text.end - text.at < n or memcmp(text.at, word, n) != 0:
        return False
    text.at += n
    return True


cdef inline Text take_until(Text* text, uint8_t mark) noexcept nogil:
    """What stands before the next `mark`, or all the rest. The mark is used up too."""
    cdef Text part = text[0]
    cdef const uint8_t* found = <const uint8_t*>memchr(text.at, mark, text.end - text.at)
    if found == NULL:
        text.at = text.end
    else:
        part.end, text.at = found, found + 1
    return part


cdef inline int32_t take_count(Text* text) noexcept nogil:
    """A whole number, or -1."""
    cdef int32_t count = 0, digits = 0
    skip_blanks(text)
    while at_digit(text):
        if digits == MOST_DIGITS:
            return -1
        count = 10 * count + (text.at[0] - c'0')
        digits += 1
        text.at += 1
    return count if digits else -1


cdef inline double take_decimal(Text* text) noexcept nogil:
    """A number without a sign, or -1. Unlike strtod it needs no final zero, and has no locale."""
    cdef double digits = 0, unit = 1
    cdef int32_t power
    cdef bint is_small
    skip_blanks(text)
    if not at_digit(text):
        return -1
    while at_digit(text):
        digits = 10 * digits + (text.at[0] - c'0')
        text.at += 1
    if take(text, "."):
        while at_digit(text):
            digits, unit = 10 * digits + (text.at[0] - c'0'), 10 * unit
            text.at += 1
    if take(text, "e") or take(text, "E"):
        is_small = not take(text, "+") and take(text, "-")
        power = take_count(text)
        if power < 0:
            return -1
        unit *= pow(10, power if is_small else -power)
    return digits / unit


cdef Py_ssize_t read_cells(
    Text* text, int32_t cols, int32_t rows, int32_t* places, float* means, Py_ssize_t room
) noexcept nogil:
    """Return the number of sound lines, and leave `text` at the first other."""
    cdef Py_ssize_t n
    cdef int32_t x, y
    cdef double mean
    cdef Text line
    for n in range(room):
        line = text[0]
        x = take_count(&line)
        y = take_count(&line)
        mean = take_decimal(&line)
        if not (0 <= x < cols and 0 <= y < rows and 0 <= mean <= FLT_MAX):
            return n
        if line.at == line.end or line.at[0] > c' ':
            return n
        places[n], means[n] = y * cols + x, <float>mean
        take_until(&line, c'\n')
        text[0] = line
    return room


def text_cells(const uint8_t[::1] data not None, int32_t cols, int32_t rows):
    """Read lines of x, y and intensity, up to the first that is none on a chip of this size.

    Returns
    -------
    places : int32
        Each cell's, row by row.
    intensities : float32
    end : int
        Where reading stopped.
    """
    if cols < 1 or rows < 1 or <int64_t>cols * rows > INT32_MAX:
        raise ValueError(f"no chip has {cols} × {rows} cells")
    cdef Py_ssize_t n, room = data.shape[0] // len("0 0 0\n") + 1
    places, intensities = np.empty(room, np.int32), np.empty(room, np.float32)
    cdef int32_t[::1] place = places
    cdef float[::1] mean = intensities
    cdef Text text = Text(&data[0], &data[0] + data.shape[0])
    with nogil:
        n = read_cells(&text, cols, rows, &place[0], &mean[0], room)
    return places[:n].copy(), intensities[:n].copy(), text.at - &data[0]


cdef bint is_perfect_match(uint8_t probe, uint8_t target) noexcept nogil:
    cdef uint8_t low = min(probe | 32, target | 32), high = max(probe | 32, target | 32)
    return (low == c'a' and high == c't') or (low == c'c' and high == c'g')


cdef inline bint add_block(Probes* probes, int64_t start, int64_t end) noexcept nogil:
    if probes.n_blocks == probes.room:
        return False
    probes.names[2 * probes.n_blocks] = start
    probes.names[2 * probes.n_blocks + 1] = end
    probes.n_blocks += 1
    return True


cdef inline bint add_cell(Probes* probes, int32_t x, int32_t y) noexcept nogil:
    if probes.n_cells == probes.room:
        return False
    cdef int32_t* cell = probes.cells + 3 * probes.n_cells
    cell[0], cell[1], cell[2] = x, y, <int32_t>(probes.n_blocks - 1)
    probes.n_cells += 1
    return True


cdef bint read_text_block(Text* text, const uint8_t* origin, Probes* probes) noexcept nogil:
    """From below ``[UnitN_BlockM]`` to its last cell."""
    cdef Text line, field, name = Text(origin, origin)
    cdef int32_t x, y, n_cells = -1
    cdef Py_ssize_t _, column, probe_column = 0, target_column = 0
    cdef uint8_t probe
    while True:
        if text.at == text.end:
            return False
        line = take_until(text, c'\n')
        if take(&line, "Name="):
            name = line
        elif take(&line, "NumCells="):
            n_cells = take_count(&line)
        elif take(&line, "CellHeader=X\tY\t"):
            break
    column = 0
    while line.at < line.end:
        field = take_until(&line, c'\t')
        column += 1
        if take(&field, "PBASE"):
            probe_column = column
        elif take(&field, "TBASE"):
            target_column = column
    if n_cells < 0 or not 0 < probe_column < target_column:
        return False
    if not add_block(probes, name.at - origin, name.end - origin):
        return False
    for _ in range(n_cells):
        line = take_until(text, c'\n')
        if not take(&line, "Cell") or take_count(&line) < 0 or not take(&line, "="):
            return False
        x = take_count(&line)
        y = take_count(&line)
        column, probe = 0, 0
        while line.at < line.end and column < target_column:
            column += line.at[0] == c'\t'
            line.at += 1
            if column == probe_column and probe == 0 and line.at < line.end:
                probe = line.at[0]
        if x < 0 or y < 0 or line.at == line.end:
            return False
        if is_perfect_match(probe, line.at[0]) and not add_cell(probes, x, y):
            return False
    return True


cdef Py_ssize_t read_text_units(Text text, Probes* probes) noexcept nogil:
    """Return the number of whole units, up to the first fault."""
    cdef const uint8_t* origin = text.at
    cdef Py_ssize_t n_units = 0, blocks_due = 0
    cdef Text line
    while text.at < text.end:
        line = take_until(&text, c'\n')
        if take(&line, "NumberBlocks="):
            if blocks_due:
                break
            blocks_due = take_count(&line)
            n_units += blocks_due == 0
        elif take(&line, "[Unit") and take_count(&line) >= 0 and take(&line, "_Block"):
            if blocks_due < 1 or not read_text_block(&text, origin, probes):
                break
            blocks_due -= 1
            n_units += blocks_due == 0
    return n_units


cdef inline int64_t unsigned_at(const uint8_t* at, int size) noexcept nogil:
    cdef int64_t number = 0
    cdef int i
    for i in range(size):
        number |= <int64_t>at[i] << 8 * i
    return number


cdef Py_ssize_t read_binary_units(
    const uint8_t* data, int64_t size, int64_t table, Py_ssize_t n_units, int version,
    Probes* probes,
) noexcept nogil:
    """Return the number of whole units, up to the first fault. `table` has their positions."""
    cdef int64_t block_bytes = 82 + 4 * (version >= 2) + 2 * (version >= 3)
    cdef int64_t cell_bytes = 14 + 4 * (version >= 2)
    cdef int64_t at, n_blocks, n_cells, _, unread = size
    cdef Py_ssize_t unit
    for unit in range(n_units):
        at = unsigned_at(data + table + 4 * unit, 4) + 20
        if at > size:
            return unit
        n_blocks = unsigned_at(data + at - 13, 4)
        while n_blocks > 0:
            if at + block_bytes > size or not add_block(probes, at + 18, at + 18 + NAME_BYTES):
                return unit
            n_cells = unsigned_at(data + at + 4, 4)
            at += block_bytes
            # Units that share their bytes could make the work quadratic.
            unread -= block_bytes + n_cells * cell_bytes
            if unread < 0 or at + n_cells * cell_bytes > size:
                return unit
            for _ in range(n_cells):
                if is_perfect_match(data[at + 12], data[at + 13]) and not add_cell(
                    probes,
                    <int32_t>unsigned_at(data + at + 4, 2),
                    <int32_t>unsigned_at(data + at + 6, 2),
                ):
                    return unit
                at += cell_bytes
            n_blocks -= 1
    return n_units


def layout_probes(bytes data not None, Py_ssize_t n_units, int version=0, Py_ssize_t table=0):
    """The perfect-match probes of a CDF that says it has `n_units`.

    `version` is 0 for text. In a binary file, the units' positions are listed from `table` on.

    Returns
    -------
    cells : int32, probes × 3
        x, y and the number of the block.
    names : list of str
        Each block's.
    """
    cdef Py_ssize_t found, size = len(data), room = size // LEAST_RECORD + 1
    if not 0 < n_units <= size // 4 or table < 0 or table > size - 4 * n_units:
        raise ValueError(f"it is too short for {n_units:,} units")
    # Pages that are never written take no memory.
    cells, spans = np.empty((room, 3), np.int32), np.empty((room, 2), np.int64)
    cdef int32_t[:, ::1] cell_view = cells
    cdef int64_t[:, ::1] span_view = spans
    cdef Probes probes = Probes(&cell_view[0, 0], &span_view[0, 0], 0, 0, room)
    cdef const uint8_t* start = data
    with nogil:
        if version == 0:
            found = read_text_units(Text(start, start + size), &probes)
        else:
            found = read_binary_units(start, size, table, n_units, version, &probes)
    if found != n_units:
        raise ValueError(f"it should have {n_units:,} units, but {found:,} can be read")
    names = [
        data[first:last].partition(b"\0")[0].strip().decode("latin-1")
        for first, last in spans[: probes.n_blocks].tolist()
    ]
    return cells[: probes.n_cells].copy(), names

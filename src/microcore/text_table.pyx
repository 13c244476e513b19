"""Lines of delimited text to a matrix and back, with each number rounded correctly.

Short numbers take one exact division (Clinger 1990), and long ones one product of integers
(Lemire 2021). Writing takes the same product. Python gets the few that this can't decide.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.math cimport INFINITY, NAN, fabs, signbit
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

cdef extern from "Python.h":
    const bint PY_LITTLE_ENDIAN

cdef enum:
    MOST_POWER = 280  # With 19 digits, no double is then subnormal or infinite.
    MOST_EXACT_POWER = 22
    SKIPPED = -1
    NUMBER = -2

# 10^q lies in [leading, leading + 1) × 2^(binary − 63), at index q + MOST_POWER.
cdef uint64_t[2 * MOST_POWER + 1] LEADING
cdef int[2 * MOST_POWER + 1] BINARY
cdef double[MOST_EXACT_POWER + 1] EXACT
cdef uint64_t[18] TENS


cdef fill_powers():
    cdef object ten = 10, one = 1
    for q in range(-MOST_POWER, MOST_POWER + 1):
        scaled = (one << 1100) * ten ** max(q, 0) // ten ** max(-q, 0)
        LEADING[q + MOST_POWER] = scaled >> (scaled.bit_length() - 64)
        BINARY[q + MOST_POWER] = scaled.bit_length() - 1101
    for q in range(MOST_EXACT_POWER + 1):
        EXACT[q] = ten**q
    for q in range(18):
        TENS[q] = ten**q


fill_powers()


cdef inline uint64_t high_half(uint64_t a, uint64_t b) noexcept nogil:
    cdef uint64_t low = 0xFFFFFFFFU
    cdef uint64_t first = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32)
    cdef uint64_t second = (a & low) * (b >> 32) + (first & low)
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32)


cdef inline double rounded(uint64_t digits, Py_ssize_t power, bint is_cut) noexcept nogil:
    """digits × 10^power, or −1 if in doubt. With `is_cut`, more digits follow the 19."""
    cdef double value
    cdef uint64_t bits, high, rest
    cdef int shift, short_by
    if digits >> 53 == 0 and -MOST_EXACT_POWER <= power <= MOST_EXACT_POWER:
        value = <long long>digits
        return value / EXACT[-power] if power < 0 else value * EXACT[power]
    if digits == 0:
        return 0
    if not -MOST_POWER <= power <= MOST_POWER:
        return -1
    # The exponent of a double counts the leading zeros. The mask keeps it from rounding up.
    value = digits & ~(digits >> 32)
    memcpy(&bits, &value, 8)
    shift = 1086 - <int>(bits >> 52)
    high = high_half(digits << shift, LEADING[power + MOST_POWER])
    short_by = 1 - <int>(high >> 63)
    high <<= short_by
    # The true product is under 4 above `high`, or under 36 with digits cut off.
    rest = high & 2047
    if rest <= 1024 < rest + (36 if is_cut else 4):
        return -1
    bits = <uint64_t>(BINARY[power + MOST_POWER] + 1086 - shift - short_by) << 52
    bits += (high >> 11) + (rest >> 10)
    memcpy(&value, &bits, 8)
    return value


cdef inline bint is_digit(char letter) noexcept nogil:
    return <uint8_t>(letter - 48) < 10


cdef inline int eight_digits(const char* at, uint64_t* digits) noexcept nogil:
    """Append the digits among the next 8 bytes, and count them: no branch hangs on their number."""
    cdef uint64_t ones = 0x0101010101010101ULL, word
    memcpy(&word, at, 8)
    word ^= 48 * ones
    cdef uint64_t others = ((word + 118 * ones) | word) & 128 * ones
    cdef int count = <int>(((((others - 1) & ~others) >> 7) & ones) * ones >> 56)
    word = word << (32 - 4 * count) << (32 - 4 * count)
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFULL
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFULL
    digits[0] = digits[0] * TENS[count] + ((word * 10000 + (word >> 32)) & 0xFFFFFFFFULL)
    return count


cdef inline const char* plain_number(
    const char* at, const char* end, char mark, double* out
) except? NULL:
    """Read ±digits.digitsE±digits and return where it ends; NULL if it is no finite number."""
    cdef bint negative = at[0] == b"-", is_cut = False, falls
    cdef uint64_t digits = 0, full = 1000000000000000000ULL
    cdef Py_ssize_t power = 0, exponent = 0, count = 8
    at += negative | (at[0] == b"+")
    cdef const char* start = at
    if not (is_digit(at[0]) or (at[0] == mark and is_digit(at[1]))):
        return NULL
    while is_digit(at[0]):
        if digits < full:
            digits = 10 * digits + (at[0] - 48)
        else:
            power, is_cut = power + 1, True
        at += 1
    if at[0] == mark:
        at += 1
        while PY_LITTLE_ENDIAN and count == 8 and end - at >= 8 and digits < full // 10000000:
            count = eight_digits(at, &digits)
            at, power = at + count, power - count
        while is_digit(at[0]) and digits < full:
            digits, power, at = 10 * digits + (at[0] - 48), power - 1, at + 1
        while is_digit(at[0]):
            at, is_cut = at + 1, True
    if at[0] | 32 == b"e":
        falls = at[1] == b"-"
        at += 1 + (falls or at[1] == b"+")
        if not is_digit(at[0]):
            return NULL
        while is_digit(at[0]) and exponent < 100000:
            exponent = 10 * exponent + (at[0] - 48)
            at += 1
        power += -exponent if falls else exponent
    cdef double size = rounded(digits, power, is_cut)
    if size < 0:
        size = by_python(start, at)
    out[0] = size * (1 - 2 * negative)
    return at if size < INFINITY else NULL


cdef double by_python(const char* start, const char* stop) except -1:
    return float(start[: stop - start].replace(b",", b"."))


cdef inline const char* cell_end(const char* at, const char* end, char separator) noexcept nogil:
    while at < end and at[0] != separator:
        at += 1
    return at


cdef char separator_code(str separator) except -1:
    if separator is None or len(separator) != 1 or separator not in "\t,;|\x1f":
        raise ValueError(f"{separator!r} can't be a separator")
    return ord(separator)


@cython.final
cdef class Table:
    """Table(values, width, numbers, texts, mark, missing): a matrix that is filled line by line.

    Parameters
    ----------
    values : doubles of shape (most_rows, len(numbers)), in C order
    width : int
        The cells in a line.
    numbers, texts : lists of whole numbers
        Which of a line's cells are numbers, in rising order, and which are kept as text.
    mark : {".", ","}
        The decimal mark.
    missing : set of str
        Cells that mean NaN.

    Attributes
    ----------
    n_rows : int
    last_line : int
        The number of the last line that `add_plain` added, or 0.
    texts : a list of cells for each of `texts`
    """

    cdef readonly Py_ssize_t n_rows, last_line
    cdef readonly tuple texts
    cdef double[:, ::1] values
    cdef const Py_ssize_t[::1] roles  # by cell: SKIPPED, NUMBER, or its place in `texts`
    cdef list row_texts
    cdef frozenset missing
    cdef char mark

    def __cinit__(
        self, double[:, ::1] values not None, Py_ssize_t width, numbers, texts, str mark, missing
    ):
        numbers, texts = list(numbers), list(texts)
        cells = np.array(numbers + texts, np.intp)
        if values.shape[1] != len(numbers) or numbers != sorted(numbers) or mark not in (".", ","):
            raise ValueError("numbers must rise and fit values, and mark must be . or ,")
        if len(np.unique(cells)) < len(cells) or not 0 <= cells.min() <= cells.max() < width:
            raise ValueError(f"numbers and texts must be different cells among {width}")
        roles = np.full(width, SKIPPED, np.intp)
        roles[cells] = [NUMBER] * len(numbers) + list(range(len(texts)))
        self.values, self.roles = values, roles
        self.mark, self.missing = ord(mark), frozenset(missing)
        self.texts, self.row_texts = tuple([[] for _ in texts]), [""] * len(texts)

    def add(self, str line not None, str separator):
        """Add a line that is cut at each separator.

        Returns (column, text) for each of its numbers that is not plain, and is left to the caller.
        """
        others = []
        if self.n_rows == self.values.shape[0]:
            raise ValueError("the table is full")
        if self.read(line, separator_code(separator), False, others) == NULL:
            raise ValueError("the line has too few cells")
        self.keep()
        return others

    def add_plain(self, numbered_lines, str separator, bint quoted, Py_ssize_t spare):
        """Add lines from an iterator of (number, line) while they are plain, and there is room.

        A plain line starts with a letter or a digit, and has `spare` empty cells after the
        table's. Its numbers are plain or missing. With `quoted`, quotes may stand
        around a text, and nowhere else. Returns the item that was not added, or None at the end.
        """
        cdef char code = separator_code(separator)
        cdef Py_ssize_t k, size
        cdef const char* start
        cdef const char* rest
        for item in numbered_lines:
            number, line = item
            if self.n_rows == self.values.shape[0] or spare < 0:
                return item
            rest = self.read(line, code, quoted, None)
            for k in range(spare):
                rest = rest + 1 if rest and rest[0] == code else NULL
            start = PyUnicode_AsUTF8AndSize(line, &size)
            if rest != start + size:
                return item
            self.keep()
            self.last_line = number
            PyErr_CheckSignals()

    cdef keep(self):
        cdef Py_ssize_t k
        for k in range(len(self.texts)):
            (<list>self.texts[k]).append(self.row_texts[k])
        self.n_rows += 1

    cdef const char* read(self, line, char separator, bint quoted, list others) except? NULL:
        """Where the table's last cell ends. Without `others`, NULL if the line is not plain."""
        cdef Py_ssize_t size, cell, role, column = 0
        cdef const char* at = PyUnicode_AsUTF8AndSize(line, &size)  # A zero ends it, and each scan.
        cdef const char* end = at + size
        cdef const char* stop
        cdef char mark = self.mark if self.mark != separator else 48
        cdef char first = at[quoted and at[0] == b'"']
        cdef double* values = &self.values[self.n_rows, 0]
        cdef bint has_quotes
        if others is None and not (is_digit(first) or b"a" <= first | 32 <= b"z"):
            return NULL
        for cell in range(self.roles.shape[0]):
            if cell:
                if at == end:
                    return NULL
                at += 1
            role = self.roles[cell]
            if role == NUMBER:
                while at[0] == 32:
                    at += 1
                stop = plain_number(at, end, mark, values + column)
                while stop and stop[0] == 32:
                    stop += 1
                if not stop or (stop[0] != separator and stop != end):
                    stop, values[column] = cell_end(at, end, separator), NAN
                    text = PyUnicode_DecodeUTF8(at, stop - at, NULL)
                    if text not in self.missing:
                        if others is None:
                            return NULL
                        others.append((column, text))
                at, column = stop, column + 1
                continue
            has_quotes = quoted and at[0] == b'"'
            at += has_quotes
            stop = cell_end(at, end, 34 if has_quotes else separator)
            if has_quotes and (stop == end or (stop[1] != separator and stop + 1 != end)):
                return NULL
            if others is None and not is_plain_text(at, stop, quoted):
                return NULL
            if role != SKIPPED:
                self.row_texts[role] = PyUnicode_DecodeUTF8(at, stop - at, NULL)
            at = stop + has_quotes
        return at


cdef inline bint is_plain_text(const char* at, const char* stop, bint quoted) noexcept nogil:
    while at < stop and <uint8_t>at[0] >= 32 and not (quoted and at[0] == b'"'):
        at += 1
    return at == stop


cdef inline bint decimal_digits(double size, int count, uint64_t* digits, int* power) noexcept nogil:
    """Round to digits × 10^power, where `digits` has `count` of them. False if in doubt."""
    cdef uint64_t bits, high, half, rest
    memcpy(&bits, &size, 8)
    cdef int shift, binary = <int>(bits >> 52) - 1023
    if not -800 < binary < 800:
        return False
    # The floor of binary × log10(2) is the decimal exponent, or 1 less.
    power[0] = ((binary * 78913 + (300 << 18)) >> 18) - 300 - count + 1
    while True:
        high = high_half(bits << 11 | 1ULL << 63, LEADING[MOST_POWER - power[0]])
        shift = 62 - binary - BINARY[MOST_POWER - power[0]]
        if high >> shift < TENS[count]:
            break
        power[0] += 1
    # The true product is under 2 above `high`.
    half = 1ULL << (shift - 1)
    rest = high & (half - 1 + half)
    digits[0] = (high >> shift) + (rest > half)
    if digits[0] == TENS[count]:
        digits[0], power[0] = TENS[count - 1], power[0] + 1
    return not half - 1 <= rest <= half


cdef inline int shortest_digits(double size, uint64_t* digits, int* power) noexcept nogil:
    """As `decimal_digits`, with the count that gives `size` again, from 15. 0 if in doubt."""
    cdef uint64_t bits
    cdef int count
    cdef double again
    memcpy(&bits, &size, 8)
    for count in range(15, 17):
        if not decimal_digits(size, count, digits, power):
            return 0
        again = rounded(digits[0], power[0], False)
        if again == size:
            return count
        # At a power of 2 the spacing changes, so digits that are not the nearest may do.
        if again < 0 or bits << 12 == 0:
            return 0
    return 17 if decimal_digits(size, 17, digits, power) else 0


cdef inline char* put_number(char* at, double value, int precision) except NULL:
    """Write as ``%g`` does or, with a precision of 0, as `repr` does. Returns the end."""
    cdef uint64_t digits = 0
    cdef int k, power = 0, count = precision
    cdef char[17] letters
    cdef double size = fabs(value)
    if signbit(value):
        at[0], at = b"-", at + 1
    if size == 0:
        count = 1
    elif precision == 0:
        count = shortest_digits(size, &digits, &power)
    elif not decimal_digits(size, count, &digits, &power):
        count = 0
    if count == 0:
        return put_by_python(at, size, precision)
    cdef int exponent = power + count - 1
    while count > 4 and digits % 10000 == 0:
        digits, count = digits // 10000, count - 4
    while count > 1 and digits % 10 == 0:
        digits, count = digits // 10, count - 1
    for k in range(count - 1, -1, -1):
        letters[k], digits = <char>(48 + digits % 10), digits // 10
    cdef bint is_plain = -4 <= exponent < (precision or 16)
    cdef int n_whole = exponent + 1 if is_plain else 1
    if n_whole <= 0:
        memcpy(at, b"0.000", 5)
        at += 2 - n_whole
    for k in range(max(count, n_whole)):
        if k and k == n_whole:
            at[0], at = b".", at + 1
        at[0], at = letters[k] if k < count else 48, at + 1
    if is_plain:
        return at
    at[0], at[1], at = b"e", 45 if exponent < 0 else 43, at + 2
    exponent = abs(exponent)
    if exponent >= 100:
        at[0], at = <char>(48 + exponent // 100), at + 1
    at[0], at[1] = <char>(48 + exponent // 10 % 10), <char>(48 + exponent % 10)
    return at + 2


cdef char* put_by_python(char* at, double size, int precision) except NULL:
    text = format(size, f".{precision}g") if precision else repr(size).removesuffix(".0")
    cdef bytes letters = text.encode()
    memcpy(at, <const char*>letters, len(letters))
    return at + len(letters)


def number_lines(const double[:, :] values not None, str separator, str missing, int digits=0):
    """Each row of `values` as a line of text, without its end.

    Parameters
    ----------
    values : doubles of shape (rows, columns)
    separator : str
    missing : str
        What stands for NaN.
    digits : int
        From 1 to 17 significant digits, as ``%g`` gives them. With 0, the shortest text that gives
        the same double again: `repr`'s, without ``.0``.

    Returns
    -------
    list of str
    """
    cdef char code = separator_code(separator)
    if missing is None or not 0 <= digits <= 17:
        raise ValueError("missing must be text, and digits from 0 to 17")
    cdef bytes absent = missing.encode()
    cdef Py_ssize_t row, column, n_absent = len(absent)
    cdef const char* absent_letters = absent
    cdef uint8_t[::1] room = np.empty((values.shape[1] + 1) * (32 + n_absent), np.uint8)
    cdef char* start = <char*>&room[0]
    cdef char* at
    lines = []
    for row in range(values.shape[0]):
        at = start
        for column in range(values.shape[1]):
            if column:
                at[0], at = code, at + 1
            if values[row, column] == values[row, column]:
                at = put_number(at, values[row, column], digits)
            else:
                memcpy(at, absent_letters, n_absent)
                at += n_absent
        lines.append(PyUnicode_DecodeUTF8(start, at - start, NULL))
    return lines

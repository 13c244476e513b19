static TARGET void NAMED(add_row)(double *RESTRICT to, const double *RESTRICT from, ptrdiff_t n) {
    ptrdiff_t i = 0;
    for (; i < n && (uintptr_t)(to + i) % sizeof(VEC); i++) to[i] += from[i];
    for (; i + LANES <= n; i += LANES) V_STORE(to + i, V_ADD(V_LOAD(to + i), V_LOAD(from + i)));
    for (; i < n; i++) to[i] += from[i];
}

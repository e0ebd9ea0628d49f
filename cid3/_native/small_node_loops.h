/* The loops of small_nodes.h, which includes this file once for each width of vector. */
#define reals CID3_NAMED(cid3_reals)
#define integers CID3_NAMED(cid3_integers)
typedef double reals CID3_VECTOR;
typedef uint64_t integers CID3_VECTOR;

/* The merit of the rows that add up to `sum`, times their number. */
CID3_LOOP reals CID3_NAMED(cid3_merit)(const cid3_packed_rows *rows, integers sum, const int impurity) {
    reals merit = {0};
    if (impurity == CID3_VARIANCE) { /* Vectors have no signed shift, so the sum is made positive for it. */
        merit = CID3_REAL(((sum + (1ull << 56)) >> CID3_FIELD_BITS) - (1ull << (56 - CID3_FIELD_BITS)));
        return merit * merit;
    }
    for (int k = 1; k <= rows->n_classes; k++) {
        const integers count = sum >> CID3_FIELD_BITS * k & CID3_FIELD;
        if (impurity == CID3_GINI) merit += CID3_REAL(count) * CID3_REAL(count);
        else for (int f = 0; f < CID3_WIDTH; f++) CID3_AT(merit, f) += rows->terms[CID3_AT(count, f)];
    }
    if (impurity == CID3_GINI) return merit;
    for (int f = 0; f < CID3_WIDTH; f++) CID3_AT(merit, f) -= rows->terms[CID3_AT(sum, f) & CID3_FIELD];
    return merit * CID3_REAL(sum & CID3_FIELD);
}

/* Bounds one vector of features, from the `first`. A few rows at a time, the pivots, are compared with all. */
CID3_LOOP void CID3_NAMED(cid3_bound_vector)(const cid3_packed_rows *rows, int first, const int is_cut,
                                             const int impurity) {
    const double n = rows->n_rows, least = rows->least_side;
    const double least_product = 2 * least <= n ? least * (n - least) : n * n;
    reals merit = {0}, values = {0}, own[CID3_PIVOTS];
    integers sizes = {0};
    const reals none = merit - 1e200;
    if (is_cut) merit = none;
    for (int i = 0; i < rows->n_rows; i += CID3_PIVOTS) {
        integers sums[CID3_PIVOTS] = {0};
#pragma GCC unroll 4
        for (int p = 0; p < CID3_PIVOTS; p++) own[p] = *(const reals *)(rows->ranks[i + p] + first);
        for (int j = 0; j < rows->n_rows; j++) {
            const reals other = *(const reals *)(rows->ranks[j] + first);
            for (int p = 0; p < CID3_PIVOTS; p++)
                sums[p] += CID3_WHERE(is_cut ? other > own[p] : other == own[p]) & rows->packed[j];
        }
#pragma GCC unroll 4
        for (int p = 0; p < CID3_PIVOTS; p++) {
            if (i + p == rows->n_rows) break;
            const reals size = CID3_REAL(sums[p] & CID3_FIELD), side = CID3_NAMED(cid3_merit)(rows, sums[p], impurity);
            if (!is_cut) {
                const reals share = 1 / size;
                merit += side * share * share, values += share, sizes |= CID3_WHERE(size > n - least);
                continue;
            }
            const reals product = size * (n - size);
            const reals both = impurity == CID3_VARIANCE ? side * n :
                side * (n - size) + CID3_NAMED(cid3_merit)(rows, rows->all - sums[p], impurity) * size;
            const reals cut = CID3_CHOOSE(CID3_WHERE(product >= least_product), both / product, none);
            *(reals *)(rows->cut_merits + (i + p) * rows->n_cut + first) = cut;
            merit = CID3_CHOOSE(CID3_WHERE(cut > merit), cut, merit);
            if (!rows->cuts_pay) continue;
            const integers bit = 1ull << (sums[p] & CID3_FIELD);
            values += CID3_REAL(CID3_WHERE((sizes & bit) == 0) & 1), sizes |= bit;
        }
    }
    if (!is_cut) merit = CID3_CHOOSE(sizes, none, merit); /* One category leaves too few rows for a second group. */
    *(reals *)(rows->merits + first) = merit, *(reals *)(rows->n_values + first) = values;
}

CID3_LOOP void CID3_NAMED(cid3_bound_by)(const cid3_packed_rows rows, const int impurity) {
    for (int f = 0; f < rows.n_cut; f += CID3_WIDTH) CID3_NAMED(cid3_bound_vector)(&rows, f, 1, impurity);
    for (int f = rows.n_cut; f < rows.n_features; f += CID3_WIDTH) CID3_NAMED(cid3_bound_vector)(&rows, f, 0, impurity);
}

CID3_LOOP void CID3_NAMED(cid3_bound)(const cid3_packed_rows *rows) {
    if (rows->impurity == CID3_VARIANCE) CID3_NAMED(cid3_bound_by)(*rows, CID3_VARIANCE);
    else if (rows->impurity == CID3_GINI) CID3_NAMED(cid3_bound_by)(*rows, CID3_GINI);
    else CID3_NAMED(cid3_bound_by)(*rows, CID3_ENTROPY);
}

#undef reals
#undef integers
#undef CID3_WIDTH
#undef CID3_NAMED
#undef CID3_LOOP

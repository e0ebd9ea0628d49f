/* Finds what each feature can gain in a node of a few rows, by comparing every pair of rows, and with no table.
 *
 * A row is packed into an integer, such that adding integers adds up a row of a count table. The lowest field counts
 * rows. The others count each class or, for a numeric target, hold the deviation from the mean in fixed point.
 * Adding the rows that rank above a row gives one side of a cut; adding those that rank the same gives its category.
 *
 * A set of rows has a merit, which rises by as much as its impurity times its weight falls: the squared sum of its
 * deviations, or of each class's count, over its size; or minus its entropy times its size. */
#ifndef CID3_SMALL_NODES_H
#define CID3_SMALL_NODES_H

#include "platform.h"

enum { CID3_FIELD_BITS = 5, CID3_FIELD = 31, CID3_PIVOTS = 4 };
enum { CID3_ENTROPY, CID3_GINI, CID3_VARIANCE }; /* as in `Impurity` */

typedef struct {
    const double *const *ranks; /* by row and feature; CID3_PIVOTS - 1 more rows may be read */
    const uint64_t *packed;
    uint64_t all;
    int n_rows, n_cut, n_features, n_classes, impurity, cuts_pay, least_side;
    const double *terms;        /* n log2 n */
    double *merits, *n_values;  /* to be filled, by feature */
    double *cut_merits;         /* by row and cut feature: of the cut just above that row, where it is admissible */
} cid3_packed_rows;

/* The loops are written once, for vectors that hold one number for each of CID3_WIDTH features. */
#if CID3_GNU_C
#define CID3_VECTOR __attribute__((vector_size(8 * CID3_WIDTH), aligned(8), may_alias))
#define CID3_WHERE(comparison) ((integers)(comparison))
#define CID3_REAL(x) ((reals)((x) + 0x4338000000000000) - 0x1.8p52) /* for signed integers below 2^51 */
#define CID3_CHOOSE(where, a, b) ((reals)((integers)(b) ^ (((integers)(a) ^ (integers)(b)) & (where))))
#define CID3_AT(vector, f) (vector)[f]
#else
#define CID3_VECTOR
#define CID3_WHERE(comparison) (0 - (uint64_t)(comparison))
#define CID3_REAL(x) ((double)(int64_t)(x))
#define CID3_CHOOSE(where, a, b) ((where) ? (a) : (b))
#define CID3_AT(vector, f) (vector)
#endif

#define CID3_WIDTH (CID3_GNU_C ? 2 : 1)
#define CID3_NAMED(name) name##_portable
#define CID3_LOOP CID3_ALWAYS_INLINE
#include "small_node_loops.h"

#if CID3_X86_64 && CID3_GNU_C
#define CID3_WIDTH 4
#define CID3_NAMED(name) name##_avx2
#define CID3_LOOP CID3_INLINE
#include "small_node_loops.h"
CID3_AVX2 void cid3_bound_in_avx2(const cid3_packed_rows *rows) { cid3_bound_avx2(rows); }
#else
#define cid3_bound_in_avx2 cid3_bound_portable
#endif

/* The first `n_cut` features get the merit of their best cut, and the others that of a branch for each value, which no
 * two groups exceed; or -1e200 if no split is admissible. Both kinds come in multiples of four. Features that are cut
 * count their values only if `cuts_pay`. */
#define cid3_bound(vector, rows) ((vector) ? cid3_bound_in_avx2(rows) : cid3_bound_portable(rows))

#endif

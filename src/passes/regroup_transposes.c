// Drops a reshape beside a Transpose that stands between two, if the axes that the reshape merges
// or parts move as one. The Transpose can then move them in their other form.
#include "optpipe/pass.h"

// Runtimes transpose more axes than this slowly.
enum { MAX_RANK = 6 };

// Axes of two shapes, cut into blocks that hold as many elements in both.
typedef struct {
    int count;
    int of_axis[OPTP_MAX_RANK];   // in the first shape; -1 for a unit axis, which may go anywhere
    int start[OPTP_MAX_RANK + 1]; // in the second
} blocks;

static blocks find_blocks(const optp_value *from, const optp_value *to)
{
    blocks b = {0};
    bool is_open = false;
    for (int i = 0; i < optp_rank(from); i++) {
        b.of_axis[i] = optp_dim_is(optp_length(from, i), 1) ? -1 : b.count;
        is_open |= b.of_axis[i] >= 0;
        optp_dim size = optp_dim_product(optp_value_type(from)->dims, i + 1);
        for (int j = b.start[b.count] + 1; is_open && j <= optp_rank(to); j++) {
            if (optp_dim_equal(size, optp_dim_product(optp_value_type(to)->dims, j))) {
                b.start[++b.count] = j;
                is_open = false;
            }
        }
    }
    b.count += is_open;
    b.start[b.count] = optp_rank(to);
    return b;
}

// Finds the permutation of `to` that moves its elements as `perm` moves those of `from`.
static bool carry_over(const optp_value *from, const int64_t *perm, const optp_value *to,
                       int64_t *carried)
{
    if (optp_rank(to) < 1 || optp_rank(to) > MAX_RANK ||
        optp_dim_is(optp_type_count(optp_value_type(from)), 0))
        return false;
    blocks b = find_blocks(from, to);
    int rank = 0;
    unsigned moved = 0;
    int64_t last = -1;
    for (int i = 0; i < optp_rank(from); i++) {
        int block = b.of_axis[perm[i]];
        if (block < 0)
            continue;
        bool starts = !(moved >> block & 1);
        if (!starts && (b.of_axis[last] != block || perm[i] < last))
            return false;
        for (int axis = b.start[block]; starts && axis < b.start[block + 1]; axis++)
            carried[rank++] = axis;
        moved |= 1U << block;
        last = perm[i];
    }
    return rank == optp_rank(to);
}

#define TRANSPOSED "moved = Transpose(middle:reshape(x, ...), ...);"
#define RESHAPED "Reshape|Flatten|Squeeze|Unsqueeze(moved, ...)"

OPTP_RULE(transpose_before_reshapes, TRANSPOSED RESHAPED, x, middle, moved)
{
    int64_t perm[OPTP_MAX_RANK], carried[OPTP_MAX_RANK];
    int rank = optp_read_perm(optp_value_producer(m.moved), perm);
    if (rank < 1 || rank != optp_rank(m.middle) || !carry_over(m.middle, perm, m.x, carried))
        return optp_decline(rw, "the axes that the first reshape changes do not move as one");
    optp_let_ints(rw, "perm", optp_rank(m.x), carried);
    return optp_emit_reshaped(rw, optp_build(rw, "Transpose(x, perm=perm)"));
}

static void invert(int rank, const int64_t *perm, int64_t *inverse)
{
    for (int i = 0; i < rank; i++)
        inverse[perm[i]] = i;
}

OPTP_RULE(transpose_after_reshapes, TRANSPOSED RESHAPED, root, x, moved)
{
    int64_t perm[OPTP_MAX_RANK], back[OPTP_MAX_RANK], carried[OPTP_MAX_RANK];
    int rank = optp_read_perm(optp_value_producer(m.moved), perm);
    invert(rank, perm, back);
    if (rank < 1 || rank != optp_rank(m.moved) || !carry_over(m.moved, back, m.root, carried))
        return optp_decline(rw, "the axes that the last reshape changes did not move as one");
    optp_dim dims[OPTP_MAX_RANK];
    for (int i = 0; i < optp_rank(m.root); i++)
        dims[i] = optp_length(m.root, carried[i]);
    invert(optp_rank(m.root), carried, perm);
    optp_let(rw, "x", optp_reshape(rw, m.x, optp_rank(m.root), dims));
    optp_let_ints(rw, "perm", optp_rank(m.root), perm);
    return optp_emit(rw, "Transpose(x, perm=perm)");
}

OPTP_PASS(regroup_transposes, .name = "regroup-transposes", .version = 1,
          .description = "Moves a Transpose from between two reshapes, so that they merge.",
          .ops = "Transpose 1-25, Reshape 5-25, Flatten 1-25, Squeeze 1-25, Unsqueeze 1-25",
          .rules = OPTP_RULES(&transpose_before_reshapes, &transpose_after_reshapes),
          .flags = OPTP_KEEPS_BITS);

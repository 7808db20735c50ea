// Walking and copying tensors through strides: what broadcasts, slices and transposes come down to.
#ifndef OPS_STRIDED_H
#define OPS_STRIDED_H

#include "optpipe/tensor.h"

enum {
    MAX_WALK_RANK = 2 * OPTP_MAX_RANK, // every axis may be split in two
    MAX_WALK_LAYOUTS = 4,
};

// Where each index of a shape lies among a tensor's elements. Strides may be zero or negative.
typedef struct {
    int64_t first;
    int64_t strides[MAX_WALK_RANK];
} strided_layout;

// Row-major.
strided_layout dense_layout(int rank, const int64_t *dims);

// A row-major shape as seen from one of `result_rank` that it broadcasts to.
strided_layout broadcast_layout(int rank, const int64_t *dims, int result_rank);

// A row-major shape as seen with its axes in the order `perm`, which gives it the dims `moved`.
strided_layout transposed_layout(int rank, const int64_t *dims, const int64_t *perm,
                                 int64_t *moved);

// Where `layout` puts the element of a shape that is number `index` in row-major order.
int64_t layout_offset(const strided_layout *layout, int rank, const int64_t *dims, int64_t index);

// Goes over a shape in row-major order, in runs that are as long as the layouts allow:
//
//   for (strided_walk w = walk_start(rank, dims, 2, layouts); walk_next(&w);)
//       for (int64_t i = 0; i < w.length; i++)
//           use(a[w.at[0] + i * w.step[0]], b[w.at[1] + i * w.step[1]]);
typedef struct {
    int64_t length;
    int64_t at[MAX_WALK_LAYOUTS], step[MAX_WALK_LAYOUTS];

    // The rest is the walk's own.
    int rank, layout_count;
    bool started;
    int64_t dims[MAX_WALK_RANK], index[MAX_WALK_RANK];
    int64_t strides[MAX_WALK_RANK][MAX_WALK_LAYOUTS];
} strided_walk;

strided_walk walk_start(int rank, const int64_t *dims, int layout_count,
                        const strided_layout *layouts);
bool walk_next(strided_walk *walk);

// Copies the elements of a shape between tensors of one dtype, whichever it is. The caller sees to
// it that both layouts stay within their tensors.
void copy_strided(optp_tensor *to, const strided_layout *to_layout, const optp_tensor *from,
                  const strided_layout *from_layout, int rank, const int64_t *dims);

// Fills `to` with `from`, which broadcasts to its shape.
void copy_broadcast(optp_tensor *to, const optp_tensor *from);

// Fills `to` with `from`, taken as having the shape `dims`, with its axes in the order `perm`.
void copy_transposed(optp_tensor *to, const optp_tensor *from, int rank, const int64_t *dims,
                     const int64_t *perm);

#endif

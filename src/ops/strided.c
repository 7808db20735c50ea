// Walks over strided layouts, and copies between them by element width.
#include "ops/strided.h"

#include <string.h>

// A transpose reads this many rows of its source side by side, so that they stay in cache.
enum { BAND = 32 };

strided_layout dense_layout(int rank, const int64_t *dims)
{
    strided_layout layout = {0};
    for (int axis = 0; axis < rank; axis++)
        if (dims[axis] == 0)
            return layout; // the product of an empty shape's other dims may overflow
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        layout.strides[axis] = stride;
        stride *= dims[axis];
    }
    return layout;
}

strided_layout broadcast_layout(int rank, const int64_t *dims, int result_rank)
{
    strided_layout dense = dense_layout(rank, dims), layout = {0};
    for (int axis = 0; axis < rank; axis++)
        if (dims[axis] != 1)
            layout.strides[result_rank - rank + axis] = dense.strides[axis];
    return layout;
}

int64_t layout_offset(const strided_layout *layout, int rank, const int64_t *dims, int64_t index)
{
    int64_t offset = layout->first;
    for (int axis = rank - 1; axis >= 0; axis--) {
        offset += index % dims[axis] * layout->strides[axis];
        index /= dims[axis];
    }
    return offset;
}

// Whether, in every layout, `axis` is the inner part of the walk's last axis.
static bool continues_last_axis(const strided_walk *walk, const strided_layout *layouts, int axis,
                                int64_t length)
{
    if (walk->rank == 0)
        return false;
    for (int k = 0; k < walk->layout_count; k++)
        if (walk->strides[walk->rank - 1][k] != layouts[k].strides[axis] * length)
            return false;
    return true;
}

strided_walk walk_start(int rank, const int64_t *dims, int layout_count,
                        const strided_layout *layouts)
{
    strided_walk walk = {.layout_count = layout_count};
    for (int axis = 0; axis < rank; axis++)
        if (dims[axis] == 0)
            return walk;
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] == 1)
            continue;
        if (continues_last_axis(&walk, layouts, axis, dims[axis]))
            walk.dims[walk.rank - 1] *= dims[axis];
        else
            walk.dims[walk.rank++] = dims[axis];
        for (int k = 0; k < layout_count; k++)
            walk.strides[walk.rank - 1][k] = layouts[k].strides[axis];
    }
    walk.length = walk.rank > 0 ? walk.dims[--walk.rank] : 1;
    for (int k = 0; k < layout_count; k++) {
        walk.at[k] = layouts[k].first;
        walk.step[k] = walk.strides[walk.rank][k];
    }
    return walk;
}

bool walk_next(strided_walk *walk)
{
    if (!walk->started) {
        walk->started = true;
        return walk->length > 0;
    }
    for (int axis = walk->rank - 1; axis >= 0; axis--) {
        bool wraps = ++walk->index[axis] == walk->dims[axis];
        int64_t move = wraps ? 1 - walk->dims[axis] : 1;
        for (int k = 0; k < walk->layout_count; k++)
            walk->at[k] += move * walk->strides[axis][k];
        if (!wraps)
            return true;
        walk->index[axis] = 0;
    }
    return false;
}

static inline void copy_each(char *to, int64_t to_step, const char *from, int64_t from_step,
                             int64_t count, int64_t width)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step * width, from + i * from_step * width, (size_t)width);
}

// With a constant width, each memcpy becomes one move.
static void copy_run(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int64_t width)
{
    if (to_step == 1 && from_step == 1)
        memcpy(to, from, (size_t)(count * width));
    else if (width == 1)
        copy_each(to, to_step, from, from_step, count, 1);
    else if (width == 2)
        copy_each(to, to_step, from, from_step, count, 2);
    else if (width == 4)
        copy_each(to, to_step, from, from_step, count, 4);
    else if (width == 8)
        copy_each(to, to_step, from, from_step, count, 8);
    else
        copy_each(to, to_step, from, from_step, count, width);
}

// An outer axis of a copy's walk, along which the source is contiguous.
typedef struct {
    int64_t count, to_stride;
} copy_rows;

// Where runs hop through the source, takes out of the walk the axis along which it is contiguous.
static copy_rows take_contiguous_axis(strided_walk *walk)
{
    for (int axis = 0; axis < walk->rank && walk->step[1] > 1; axis++) {
        if (walk->strides[axis][1] == 1) {
            copy_rows rows = {walk->dims[axis], walk->strides[axis][0]};
            walk->dims[axis] = 1;
            return rows;
        }
    }
    return (copy_rows){1, 0};
}

static int64_t at_most(int64_t number, int64_t limit)
{
    return number < limit ? number : limit;
}

typedef uint32_t quad __attribute__((vector_size(16), aligned(1), may_alias));

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad){__VA_ARGS__})
#endif

// Four rows of four 32-bit elements become columns, in vector registers. Strides are in bytes.
static inline void turn_square(char *to, int64_t to_stride, const char *from, int64_t from_stride)
{
    quad a = *(const quad *)from, b = *(const quad *)(from + from_stride);
    quad c = *(const quad *)(from + 2 * from_stride), d = *(const quad *)(from + 3 * from_stride);
    quad ab = SHUFFLE(a, b, 0, 4, 1, 5), ab_late = SHUFFLE(a, b, 2, 6, 3, 7);
    quad cd = SHUFFLE(c, d, 0, 4, 1, 5), cd_late = SHUFFLE(c, d, 2, 6, 3, 7);
    *(quad *)to = SHUFFLE(ab, cd, 0, 1, 4, 5);
    *(quad *)(to + to_stride) = SHUFFLE(ab, cd, 2, 3, 6, 7);
    *(quad *)(to + 2 * to_stride) = SHUFFLE(ab_late, cd_late, 0, 1, 4, 5);
    *(quad *)(to + 3 * to_stride) = SHUFFLE(ab_late, cd_late, 2, 3, 6, 7);
}

// `length` elements of each run.
static void copy_band(char *to, const char *from, const strided_walk *walk, copy_rows rows,
                      int64_t length, int64_t width)
{
    int64_t row = 0, to_step = walk->step[0], from_step = walk->step[1];
    for (; width == 4 && to_step == 1 && length % 4 == 0 && row + 4 <= rows.count; row += 4)
        for (int64_t i = 0; i < length; i += 4)
            turn_square(to + (row * rows.to_stride + i) * 4, rows.to_stride * 4,
                        from + (row + i * from_step) * 4, from_step * 4);
    for (; row < rows.count; row++)
        copy_run(to + row * rows.to_stride * width, to_step, from + row * width, from_step, length,
                 width);
}

static void copy_bands(char *to, const char *from, const strided_walk *walk, copy_rows rows,
                       int64_t width)
{
    int64_t span = rows.count > 1 ? BAND : walk->length;
    for (int64_t left = 0; left < walk->length; left += span)
        copy_band(to + (walk->at[0] + left * walk->step[0]) * width,
                  from + (walk->at[1] + left * walk->step[1]) * width, walk, rows,
                  at_most(span, walk->length - left), width);
}

static void copy_packed(optp_tensor *to, const optp_tensor *from, strided_walk *walk)
{
    int64_t piece = walk->step[0] == 1 && walk->step[1] == 1 ? walk->length : 1;
    while (walk_next(walk))
        for (int64_t i = 0; i < walk->length; i += piece)
            optp_copy_elements(to, walk->at[0] + i * walk->step[0], from,
                               walk->at[1] + i * walk->step[1], piece);
}

void copy_strided(optp_tensor *to, const strided_layout *to_layout, const optp_tensor *from,
                  const strided_layout *from_layout, int rank, const int64_t *dims)
{
    strided_walk walk = walk_start(rank, dims, 2, (strided_layout[]){*to_layout, *from_layout});
    if (walk.length == 0)
        return;
    int bits = optp_dtype_bits(from->dtype);
    if (bits == 0 || bits % 8 != 0) {
        copy_packed(to, from, &walk);
        return;
    }
    char *to_bytes = optp_tensor_data(to);
    const char *from_bytes = optp_tensor_bytes(from);
    copy_rows rows = take_contiguous_axis(&walk);
    while (walk_next(&walk))
        copy_bands(to_bytes, from_bytes, &walk, rows, bits / 8);
}

void copy_broadcast(optp_tensor *to, const optp_tensor *from)
{
    strided_layout to_layout = dense_layout(to->rank, to->dims);
    strided_layout from_layout = broadcast_layout(from->rank, from->dims, to->rank);
    copy_strided(to, &to_layout, from, &from_layout, to->rank, to->dims);
}

strided_layout transposed_layout(int rank, const int64_t *dims, const int64_t *perm, int64_t *moved)
{
    strided_layout dense = dense_layout(rank, dims), layout = {0};
    for (int axis = 0; axis < rank; axis++) {
        moved[axis] = dims[perm[axis]];
        layout.strides[axis] = dense.strides[perm[axis]];
    }
    return layout;
}

void copy_transposed(optp_tensor *to, const optp_tensor *from, int rank, const int64_t *dims,
                     const int64_t *perm)
{
    int64_t moved[MAX_WALK_RANK] = {0};
    strided_layout from_layout = transposed_layout(rank, dims, perm, moved);
    strided_layout to_layout = dense_layout(rank, moved);
    copy_strided(to, &to_layout, from, &from_layout, rank, moved);
}

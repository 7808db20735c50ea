// Joins and cuts along an axis.
#include "ops/pieces.h"

#include <string.h>

#include "ops/strided.h"

void copy_along(optp_tensor *to, int64_t to_first, const optp_tensor *from, int64_t from_first,
                int64_t length, int axis)
{
    if (to->count == 0 || from->count == 0)
        return;
    axis_view view = view_around(to, axis);
    int64_t inner = view.inner;
    strided_layout to_layout = {to_first * inner, {view.length * inner, 1}};
    strided_layout from_layout = {from_first * inner, {from->dims[axis] * inner, 1}};
    copy_strided(to, &to_layout, from, &from_layout, 2, (int64_t[]){view.outer, length * inner});
}

void copy_layers(optp_tensor *to, const optp_tensor *from, axis_view view, const int64_t *places,
                 int64_t count)
{
    for (int64_t outer = 0; count > 0 && outer < view.outer; outer++)
        for (int64_t i = 0; i < count; i++)
            optp_copy_elements(to, (outer * count + i) * view.inner, from,
                               (outer * view.length + places[i]) * view.inner, view.inner);
}

void check_piece(optp_call *call, const optp_tensor *whole, const optp_tensor *piece, int axis)
{
    if (piece->rank != whole->rank)
        optp_give_up(call, "the ranks differ");
    for (int i = 0; i < whole->rank; i++)
        if (i != axis && piece->dims[i] != whole->dims[i])
            optp_give_up(call, "the shapes differ");
}

static void copy_dims(optp_call *call, int64_t *dims, const optp_tensor *tensor)
{
    if (tensor->rank >= OPTP_MAX_RANK || tensor->dtype == OPTP_NESTED)
        optp_give_up(call, "the operand cannot be cut or joined");
    for (int i = 0; i < tensor->rank; i++)
        dims[i] = tensor->dims[i];
}

const optp_tensor *cut_piece(optp_call *call, const optp_tensor *whole, int axis, int64_t first,
                             int64_t length)
{
    int64_t dims[OPTP_MAX_RANK];
    copy_dims(call, dims, whole);
    dims[axis] = length;
    optp_tensor *piece = new_tensor(call, whole->dtype, whole->rank, dims);
    copy_along(piece, 0, whole, first, length, axis);
    return piece;
}

const optp_tensor *cut_layer(optp_call *call, const optp_tensor *whole, int axis, int64_t place)
{
    const optp_tensor *piece = cut_piece(call, whole, axis, place, 1);
    int64_t dims[OPTP_MAX_RANK];
    for (int i = 0; i + 1 < whole->rank; i++)
        dims[i] = whole->dims[i + (i >= axis)];
    return optp_tensor_reshaped(optp_call_arena(call), piece, whole->rank - 1, dims);
}

static const optp_tensor *with_unit_axis(optp_call *call, const optp_tensor *tensor, int64_t axis)
{
    int64_t dims[OPTP_MAX_RANK];
    copy_dims(call, dims, tensor);
    int at = optp_axis(call, axis, tensor->rank + 1);
    memmove(dims + at + 1, dims + at, (size_t)(tensor->rank - at) * sizeof *dims);
    dims[at] = 1;
    return optp_tensor_reshaped(optp_call_arena(call), tensor, tensor->rank + 1, dims);
}

const optp_tensor *join_pieces(optp_call *call, const optp_tensor *const *pieces, int64_t count,
                               int64_t axis, bool new_axis)
{
    if (count == 0)
        optp_give_up(call, "there is nothing to join");
    const optp_tensor **parts = OPTP_TEMPORARY(call, const optp_tensor *, count);
    for (int64_t i = 0; i < count; i++)
        parts[i] = new_axis ? with_unit_axis(call, pieces[i], axis) : pieces[i];

    int64_t dims[OPTP_MAX_RANK];
    copy_dims(call, dims, parts[0]);
    int along = optp_axis(call, axis, parts[0]->rank);
    for (int64_t i = 1; i < count; i++) {
        check_piece(call, parts[0], parts[i], along);
        if (__builtin_add_overflow(dims[along], parts[i]->dims[along], &dims[along]))
            optp_give_up(call, "the result is too long");
    }
    optp_tensor *whole = new_tensor(call, parts[0]->dtype, parts[0]->rank, dims);
    for (int64_t i = 0, first = 0; i < count; first += parts[i++]->dims[along])
        copy_along(whole, first, tensor_as(call, parts[i], whole->dtype), 0, parts[i]->dims[along],
                   along);
    return whole;
}

const optp_tensor **set_nested_output(optp_call *call, int index, int64_t count)
{
    optp_tensor *nested = new_tensor(call, OPTP_NESTED, 1, &count);
    optp_set_output(call, index, nested);
    return optp_tensor_data(nested);
}

const optp_tensor *const *nested_items(optp_call *call, const optp_tensor *nested)
{
    if (nested->dtype != OPTP_NESTED)
        optp_give_up(call, "the operand has no items");
    return optp_tensor_bytes(nested);
}

// The constants of a rewrite. Arithmetic on them is done wide, and narrowed once where it lands.
#include <math.h>

#include "optpipe/infer.h"
#include "rewrite/rewriter.h"

// A larger result is the last step on a weight, and is narrowed as it is computed.
enum { MAX_WIDE_ELEMENTS = 1 << 14 };

optp_value *loose_create(optp_rewriter *rw, const optp_tensor *tensor, optp_dtype nominal)
{
    if (!tensor)
        return NULL;
    loose_constant *loose = OPTP_NEW(rw->scratch, loose_constant, 1);
    loose->value = (optp_value){.label.name = "",
                                .tensor = tensor,
                                .type = optp_type_of_tensor(rw->scratch, tensor),
                                .id = -1};
    loose->nominal = nominal;
    return &loose->value;
}

optp_value *optp_constant(optp_rewriter *rw, const optp_tensor *tensor)
{
    return tensor ? loose_create(rw, tensor, tensor->dtype) : NULL;
}

static optp_dtype nominal_dtype(const optp_value *constant)
{
    return as_loose(constant) ? as_loose(constant)->nominal : constant->tensor->dtype;
}

// Each must keep its worth beside the largest, which an overflow or an underflow would not.
static bool floats_survived(const optp_tensor *wide, const optp_tensor *narrow)
{
    double largest = 0, error = 0;
    for (int64_t i = 0; i < wide->count; i++) {
        double before = optp_float_at(wide, i), after = optp_float_at(narrow, i);
        if (isfinite(before) != isfinite(after))
            return false;
        if (isfinite(before)) {
            largest = fmax(largest, fabs(before));
            error = fmax(error, fabs(after - before));
        }
    }
    return error <= largest * (narrow->dtype == OPTP_BFLOAT16  ? 0x1p-8
                               : narrow->dtype == OPTP_FLOAT16 ? 0x1p-11
                                                               : 0x1p-23);
}

const optp_tensor *constant_narrowed(optp_rewriter *rw, const optp_value *constant,
                                     optp_dtype dtype)
{
    const optp_tensor *tensor = constant->tensor;
    if (!dtype)
        dtype = nominal_dtype(constant);
    if (!dtype)
        dtype = tensor->dtype == OPTP_DOUBLE ? OPTP_FLOAT : tensor->dtype;
    if (dtype == tensor->dtype)
        return tensor;
    const optp_tensor *narrow = optp_tensor_converted(rw->scratch, tensor, dtype);
    if (!(optp_dtype_is_float(dtype) ? floats_survived(tensor, narrow)
                                     : same_elements(tensor, narrow)))
        optp_decline(rw, "a constant does not fit its dtype");
    return narrow;
}

optp_value *settle(optp_rewriter *rw, optp_value *value, optp_dtype dtype)
{
    loose_constant *loose = as_loose(value);
    if (!loose || rw->edits.declined)
        return value;
    const optp_tensor *tensor = constant_narrowed(rw, value, dtype);
    if (loose->weight && loose->weight->tensor->dtype == tensor->dtype)
        return loose->weight;
    // Its elements move to the model only at the commit.
    loose->weight = value_create(staging_region(rw), value->label.name);
    loose->weight->tensor = tensor;
    loose->weight->type = optp_type_of_tensor(rw->scratch, tensor);
    return loose->weight;
}

// The operand that a result is most like: the largest that has a dtype of its own.
static const optp_value *principal(const placed_call *call, const char *variable)
{
    const optp_value *best = NULL;
    for (int i = 0; i < call->operand_count; i++) {
        const optp_value *operand = call->operands[i];
        if (!operand || signature_input(call->op->signature, i)->variable != variable)
            continue;
        if (!best || !nominal_dtype(best) ||
            (nominal_dtype(operand) && operand->tensor->count > best->tensor->count))
            best = operand;
    }
    return best;
}

// The dtype that an operand must be given, to agree with the others of its type variable.
static optp_dtype common_dtype(const placed_call *call, int index, bool mixes_floats)
{
    const op_port *port = signature_input(call->op->signature, index);
    optp_dtype own = call->operands[index]->tensor->dtype, common = own;
    if (type_set_only(port->types))
        return type_set_only(port->types);
    for (int i = 0; port->variable && i < call->operand_count; i++) {
        if (!call->operands[i] ||
            signature_input(call->op->signature, i)->variable != port->variable)
            continue;
        optp_dtype other = call->operands[i]->tensor->dtype;
        if (other != common)
            common = optp_dtype_is_float(other) || optp_dtype_is_float(common) ? OPTP_DOUBLE
                                                                               : OPTP_INT64;
    }
    return mixes_floats && optp_dtype_is_float(own) ? own : common;
}

static bool operands_are_finite(const placed_call *call)
{
    for (int i = 0; i < call->operand_count; i++)
        if (call->operands[i] && !optp_tensor_is_finite(call->operands[i]->tensor))
            return false;
    return true;
}

// Two small constants can broadcast to a huge one, which the commit would only decline.
static optp_budget budget_for(const placed_call *call)
{
    optp_budget budget = optp_fold_budget();
    double bytes = 32 << 20;
    for (int i = 0; i < call->operand_count; i++)
        if (call->operands[i])
            bytes += 32 * (double)call->operands[i]->tensor->count;
    budget.bytes = fmin(budget.bytes, bytes);
    return budget;
}

optp_value *fold_call(optp_rewriter *rw, const placed_call *call)
{
    const char *variable = call->op->signature->outputs[0].variable;
    const optp_value *like = variable ? principal(call, variable) : NULL;
    bool computes = like && !(call->op->traits & (OPTP_MOVES_DATA | OPTP_RESHAPES));

    model_mark before = model_here(rw->model);
    optp_node *node = node_create(staging_region(rw), call->op, call->operand_count, 1);
    node_add_result(node, 0, "");
    set_attributes(rw, node, call);
    for (int i = 0; i < call->operand_count; i++)
        if (call->operands[i])
            node_set_operand(
                node, i,
                optp_constant(rw, optp_tensor_converted(rw->scratch, call->operands[i]->tensor,
                                                        common_dtype(call, i, computes))));

    optp_evaluator evaluator = {
        .arena = rw->scratch, .budget = budget_for(call), .may_defer = true};
    if (computes) {
        bool wide =
            like->tensor->count <= MAX_WIDE_ELEMENTS || !optp_dtype_is_float(nominal_dtype(like));
        evaluator.float_result = wide ? OPTP_DOUBLE : nominal_dtype(like);
    }
    const optp_tensor *result = NULL;
    if (!rw->edits.declined && !optp_evaluate(&evaluator, node, &result))
        optp_decline(rw, optp_format(rw->scratch, "%s could not be folded: %s", call->op->name,
                                     evaluator.failure));
    if (!rw->edits.declined && computes && !optp_tensor_is_finite(result) &&
        operands_are_finite(call))
        optp_decline(rw, "a folded constant is not finite");
    if (rw->edits.declined)
        return NULL;
    result = tensor_keep(rw->scratch, result); // it may be one of the node's attributes
    model_rewind(rw->model, &before);

    optp_value *folded = loose_create(rw, result, like ? nominal_dtype(like) : result->dtype);
    // A scaled or rearranged weight is still that weight.
    if (like && like == call->operands[0] && like->tensor->count == result->count)
        folded->label.name = like->label.name;
    if (like)
        tensor_release(like->tensor);
    return folded;
}

optp_value *fold_along(optp_rewriter *rw, optp_value *vector, const optp_value *like,
                       const optp_value *axis)
{
    int rank = optp_rank(like);
    int64_t dims[OPTP_MAX_RANK], axes[OPTP_MAX_RANK];
    if (!optp_value_constant(vector) ||
        optp_read_axes(optp_value_constant(axis), rank, axes) != 1) {
        optp_decline(rw, "Along needs a constant, a value of known rank, and one of its axes");
        return NULL;
    }
    for (int i = 0; i < rank; i++)
        dims[i] = i == axes[0] ? vector->tensor->count : 1;
    optp_value *along = loose_create(
        rw, optp_tensor_reshaped(rw->scratch, vector->tensor, rank, dims), nominal_dtype(vector));
    along->label.name = vector->label.name;
    return along;
}

// The questions that many rules ask.
#include "optpipe/rewrite.h"

bool optp_is_float(const optp_value *value)
{
    return optp_dtype_is_float(optp_value_type(value)->dtype);
}

bool optp_is_all(const optp_value *value, double number)
{
    double element;
    return optp_tensor_is_uniform(optp_value_constant(value), &element) && element == number;
}

int optp_rank(const optp_value *value)
{
    const optp_type *type = optp_value_type(value);
    return type->kind == OPTP_TYPE_TENSOR && type->rank <= OPTP_MAX_RANK ? type->rank
                                                                         : OPTP_UNRANKED;
}

optp_dim optp_length(const optp_value *value, int64_t axis)
{
    int rank = optp_rank(value);
    if (rank < 0 || axis < -rank || axis >= rank)
        return optp_dim_unknown();
    return optp_value_type(value)->dims[axis < 0 ? axis + rank : axis];
}

int optp_read_list(const optp_tensor *list, int capacity, int64_t *items)
{
    if (!list || !optp_dtype_is_integer(list->dtype) || list->count > capacity)
        return -1;
    optp_read_ints(list, 0, list->count, items);
    return (int)list->count;
}

int optp_read_axes(const optp_tensor *list, int rank, int64_t axes[OPTP_MAX_RANK])
{
    int count = rank < 0 || rank > OPTP_MAX_RANK ? -1 : optp_read_list(list, rank, axes);
    unsigned seen = 0;
    for (int i = 0; i < count; i++) {
        if (axes[i] < 0)
            axes[i] += rank;
        if (axes[i] < 0 || axes[i] >= rank || (seen >> axes[i] & 1))
            return -1;
        seen |= 1U << axes[i];
    }
    return count;
}

int optp_read_perm(const optp_node *node, int64_t perm[OPTP_MAX_RANK])
{
    if (!optp_node_is(node, "Transpose"))
        return -1;
    int rank = optp_rank(optp_node_operand(node, 0));
    const optp_tensor *given = optp_node_argument(node, "perm");
    if (!given) {
        for (int i = 0; i < rank; i++)
            perm[i] = rank - 1 - i;
        return rank;
    }
    if (rank == OPTP_UNRANKED && given->count <= OPTP_MAX_RANK)
        rank = (int)given->count;
    return optp_read_axes(given, rank, perm) == rank ? rank : -1;
}

bool optp_is_identity_perm(int rank, const int64_t *perm)
{
    for (int i = 0; i < rank; i++)
        if (perm[i] != i)
            return false;
    return true;
}

optp_dim optp_sole_element(const optp_value *value)
{
    const optp_type *type = optp_value_type(value);
    bool is_known = type->contents && type->contents->count == 1 && !type->rounded;
    return is_known ? optp_type_element(type, 0) : optp_dim_unknown();
}

static bool reads_from(const optp_node *node, const optp_region *source)
{
    for (int i = 0; i < optp_node_operand_count(node); i++)
        if (optp_node_operand(node, i) && optp_value_region(optp_node_operand(node, i)) == source)
            return true;
    for (int i = 0; i < optp_node_region_count(node); i++) {
        const optp_region *region = optp_node_region_at(node, i);
        for (int j = 0; j < optp_region_output_count(region); j++)
            if (optp_value_region(optp_region_output(region, j)) == source)
                return true;
        for (const optp_node *inner = optp_region_first_node(region); inner;
             inner = optp_node_next(inner))
            if (reads_from(inner, source))
                return true;
    }
    return false;
}

bool optp_is_invariant(const optp_node *node)
{
    return !reads_from(node, optp_node_region(node)) && optp_node_is_pure(node) &&
           !optp_node_has_trait(node, OPTP_QUANTIZES) && !optp_is_quantized_unit(node);
}

optp_region *optp_loop_body(const optp_node *node)
{
    bool is_loop = optp_node_region_count(node) == 1 && optp_node_is(node, "Loop");
    if (!is_loop && (optp_node_region_count(node) != 1 || !optp_node_is(node, "Scan")))
        return NULL;
    optp_region *body = optp_node_region_at(node, 0);
    int operands = optp_node_operand_count(node), results = optp_node_result_count(node);
    int inputs = is_loop && operands < 2 ? 2 : operands;
    int64_t stateless = is_loop ? 2 : optp_node_int(node, "num_scan_inputs", 0);
    for (int i = is_loop ? 2 : 0; i < operands; i++)
        if (!optp_node_operand(node, i))
            return NULL;
    bool fits = stateless > 0 && stateless <= inputs && inputs - stateless <= results &&
                optp_region_input_count(body) == inputs &&
                optp_region_output_count(body) == results + is_loop;
    return fits ? body : NULL;
}

bool optp_is_quantized_unit(const optp_node *node)
{
    const optp_value *result = optp_node_result(node, 0);
    if (!optp_node_is(optp_value_producer(optp_node_operand(node, 0)), "DequantizeLinear"))
        return false;
    // A runtime lets a clamp stand before the QuantizeLinear.
    const optp_node *clamp = optp_value_sole_user(result);
    if (optp_node_is_any(clamp, "Relu|Clip"))
        result = optp_node_result(clamp, 0);
    OPTP_EACH_USE (use, result)
        if (!optp_node_is(optp_use_node(use), "QuantizeLinear"))
            return false;
    return optp_value_use_count(result) > 0;
}

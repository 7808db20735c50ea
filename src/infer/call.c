// A call's life, its limits, and what it reads: operands and arguments.
#include "infer/call.h"

#include <math.h>
#include <string.h>

static void *take_room(optp_call *call, size_t count, size_t item_size)
{
    size_t room = sizeof call->room - call->room_used;
    if (count > room || item_size > room || count * item_size > room)
        return optp_allocate(call_scratch(call), count, item_size);
    char *start = call->room + call->room_used;
    call->room_used += (count * item_size + 15) & ~(size_t)15;
    return memset(start, 0, count * item_size);
}

void call_begin(optp_call *call, const optp_node *node, optp_arena *arena, optp_budget *budget)
{
    memset(call, 0, offsetof(optp_call, escape));
    call->node = node;
    call->arena = arena;
    call->budget = budget;
    call->scratch = NULL;
    call->room_used = 0;
    call->inputs = take_room(call, (size_t)node->operand_count, sizeof *call->inputs);
    call->results = take_room(call, (size_t)node->result_count, sizeof *call->results);
    for (int i = 0; i < node->result_count; i++)
        call->results[i].type.rank = OPTP_UNRANKED;
}

void call_end(optp_call *call)
{
    if (call->scratch)
        optp_arena_free(call->scratch);
}

bool call_attempt(optp_call *call, optp_call_fn *step)
{
    if (setjmp(call->escape))
        return false;
    step(call);
    return true;
}

void optp_give_up(optp_call *call, const char *reason)
{
    call->failure = reason;
    longjmp(call->escape, 1);
}

void optp_reject(optp_call *call, const char *reason)
{
    call->rejected = true;
    optp_give_up(call, reason);
}

const optp_node *optp_call_node(const optp_call *call)
{
    return call->node;
}

int optp_call_version(const optp_call *call)
{
    return call->node->op->version;
}

const void *optp_call_data(const optp_call *call)
{
    return call->node->op->behaviour->data;
}

// Memory and time

optp_arena *optp_call_arena(optp_call *call)
{
    return call->arena;
}

optp_arena *call_scratch(optp_call *call)
{
    if (!call->scratch)
        call->scratch = optp_arena_create(call->arena);
    return call->scratch;
}

void call_spend_bytes(optp_call *call, double bytes)
{
    if (!(bytes <= call->budget->bytes) || bytes > (double)(SIZE_MAX / 4))
        optp_give_up(call, "it would take too much memory");
    call->budget->bytes -= bytes;
}

static double size_of_data(const optp_call *call)
{
    const optp_node *node = call->node;
    double size = 1;
    for (int i = 0; i < node->operand_count; i++)
        size += call->inputs[i] ? optp_tensor_footprint(call->inputs[i]->contents) : 0;
    for (int i = 0; i < node->attribute_count; i++)
        size += optp_tensor_footprint(node->attributes[i].tensor);
    for (int i = 0; i < node->result_count; i++) {
        optp_dim count = optp_type_count(&call->results[i].type);
        size += optp_dim_is_constant(count) ? (double)count.offset : 0;
    }
    return size;
}

// No real kernel takes more than the square of its data. A few numbers can ask for more, as a box
// does that is far larger than its image.
static bool is_out_of_proportion(optp_call *call)
{
    enum { FREE_STEPS = 100000000 };
    if (call->steps <= FREE_STEPS || call->node->first_region)
        return false;
    if (!call->steps_for_data)
        call->steps_for_data = pow(size_of_data(call), 2);
    return call->steps > FREE_STEPS + call->steps_for_data;
}

void optp_spend(optp_call *call, double steps)
{
    call->steps += steps;
    if (!(steps <= call->budget->steps) || is_out_of_proportion(call))
        optp_give_up(call, "it would take too long");
    call->budget->steps -= steps;
}

void *optp_call_allocate(optp_call *call, int64_t count, size_t item_size)
{
    if (count < 0)
        optp_give_up(call, "a size is negative");
    double bytes = (double)count * (double)item_size;
    if (bytes > (double)(sizeof call->room - call->room_used))
        call_spend_bytes(call, bytes);
    return take_room(call, (size_t)count, item_size);
}

// Operands

int optp_input_count(const optp_call *call)
{
    return call->node->operand_count;
}

bool optp_has_input(const optp_call *call, int index)
{
    return index >= 0 && index < call->node->operand_count && call->inputs[index];
}

const optp_type *optp_input_type(optp_call *call, int index)
{
    if (!optp_has_input(call, index))
        optp_give_up(call, "an operand is missing");
    return call->inputs[index];
}

const optp_type *optp_input_shape(optp_call *call, int index)
{
    const optp_type *type = optp_input_type(call, index);
    if (type->kind != OPTP_TYPE_TENSOR || type->rank == OPTP_UNRANKED)
        optp_give_up(call, "an operand's rank is not known");
    return type;
}

static const optp_tensor *readable(optp_call *call, const optp_tensor *tensor)
{
    if (!tensor || record_of(tensor)->opaque)
        optp_give_up(call, "the elements of an operand or argument are not known");
    return tensor;
}

const optp_tensor *optp_input(optp_call *call, int index)
{
    const optp_type *type = optp_input_type(call, index);
    const optp_tensor *contents = readable(call, type->contents);
    if (contents->dtype == OPTP_SYMBOLIC && type->dtype != OPTP_SYMBOLIC)
        optp_give_up(call, "an operand is not constant");
    return contents;
}

// Arguments

// The operand that is the argument, or -1.
static int operand_named(const optp_call *call, const char *name)
{
    int index = signature_input_index(call->node->op->signature, name);
    return optp_has_input(call, index) ? index : -1;
}

// An attribute of another kind than the signature's has no tensor here.
static bool find_attribute(const optp_call *call, const char *name, const optp_tensor **tensor)
{
    const optp_attribute *given = optp_node_attribute(call->node, name);
    const op_attribute *defined = signature_attribute(call->node->op->signature, name);
    if (given)
        *tensor = !defined || defined->kind == given->kind ? given->tensor : NULL;
    else
        *tensor = defined ? defined->default_value : NULL;
    return defined && (given || *tensor);
}

// NULL if it is absent.
static const optp_tensor *find_argument(optp_call *call, const char *name)
{
    const optp_tensor *tensor;
    if (find_attribute(call, name, &tensor))
        return readable(call, tensor);
    int index = operand_named(call, name);
    return index < 0 ? NULL : optp_input(call, index);
}

bool optp_has_arg(const optp_call *call, const char *name)
{
    const optp_tensor *tensor;
    return find_attribute(call, name, &tensor) || operand_named(call, name) >= 0;
}

const optp_tensor *optp_arg(optp_call *call, const char *name)
{
    return readable(call, find_argument(call, name));
}

const optp_type *optp_arg_type(optp_call *call, const char *name)
{
    int index = operand_named(call, name);
    return index >= 0 ? call->inputs[index]
                      : optp_type_of_tensor(call_scratch(call), optp_arg(call, name));
}

static const optp_tensor *numbers(optp_call *call, const optp_tensor *tensor, int64_t least_count)
{
    optp_dtype dtype = tensor->dtype;
    if (!optp_dtype_is_integer(dtype) && !optp_dtype_is_float(dtype) && dtype != OPTP_BOOL)
        optp_give_up(call, "an argument is not made of numbers");
    if (tensor->count < least_count || tensor->count > INT32_MAX)
        optp_give_up(call, "an argument has the wrong length");
    return tensor;
}

int64_t optp_arg_int(optp_call *call, const char *name, int64_t fallback)
{
    const optp_tensor *tensor = find_argument(call, name);
    return tensor ? optp_int_at(numbers(call, tensor, 1), 0) : fallback;
}

double optp_arg_float(optp_call *call, const char *name, double fallback)
{
    const optp_tensor *tensor = find_argument(call, name);
    return tensor ? optp_float_at(numbers(call, tensor, 1), 0) : fallback;
}

bool optp_arg_is(optp_call *call, const char *name, const char *text)
{
    const optp_tensor *tensor = find_argument(call, name);
    return tensor && optp_tensor_is_text(tensor, text);
}

optp_ints optp_arg_ints(optp_call *call, const char *name)
{
    const optp_tensor *tensor = find_argument(call, name);
    int count = tensor ? (int)numbers(call, tensor, 0)->count : 0;
    int64_t *items = OPTP_TEMPORARY(call, int64_t, count);
    if (count)
        optp_read_ints(tensor, 0, count, items);
    return (optp_ints){count, items};
}

optp_dims optp_arg_dims(optp_call *call, const char *name)
{
    int index = operand_named(call, name);
    if (index < 0 || optp_type_constant(call->inputs[index])) {
        optp_ints known = optp_arg_ints(call, name);
        optp_dim *items = OPTP_TEMPORARY(call, optp_dim, known.count);
        for (int i = 0; i < known.count; i++)
            items[i] = optp_dim_of(known.at[i]);
        return (optp_dims){known.count, items};
    }
    optp_dim count = optp_type_count(call->inputs[index]);
    // A list has an item for each axis or result, however long a file declares it to be.
    if (count.expr || count.offset > 16 * OPTP_MAX_RANK + call->node->result_count)
        optp_give_up(call, "an argument's length is not known");
    optp_dim *items = OPTP_TEMPORARY(call, optp_dim, count.offset);
    for (int i = 0; i < count.offset; i++)
        items[i] = optp_type_element(call->inputs[index], i);
    return (optp_dims){(int)count.offset, items};
}

int optp_axis(optp_call *call, int64_t axis, int rank)
{
    if (axis < -rank || axis >= rank)
        optp_reject(call, "an axis is out of range");
    return (int)(axis < 0 ? axis + rank : axis);
}

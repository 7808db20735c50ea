// Whether two nodes are the same op on the same operands, with equal attributes and regions.
#include "optpipe/rewrite.h"

// Each subgraph has its own copies of small constants.
static const optp_tensor *small_constant(const optp_value *value)
{
    enum { SMALL = 256 };
    const optp_tensor *tensor = optp_value_constant(value);
    return tensor && optp_tensor_size(tensor) <= SMALL ? tensor : NULL;
}

static uint64_t scrambled(uint64_t number)
{
    number *= 0x9e3779b97f4a7c15;
    return (number ^ number >> 32) * 0x9e3779b97f4a7c15;
}

static uint64_t hash_value(const optp_value *value)
{
    if (small_constant(value))
        return optp_tensor_hash(small_constant(value), SIZE_MAX);
    return scrambled((uintptr_t)value);
}

static bool may_swap(const optp_node *node)
{
    return optp_node_has_trait(node, OPTP_COMMUTATIVE) && optp_node_operand_count(node) == 2;
}

static uint64_t hash_region(const optp_region *region);

// The same for nodes that differ only in attributes at their defaults.
static uint64_t hash_attributes(const optp_node *node)
{
    enum { ENOUGH_BYTES = 4096 };
    uint64_t hash = 0;
    for (int i = 0; i < optp_node_attribute_count(node); i++) {
        const optp_attribute *attribute = optp_node_attribute_at(node, i);
        const optp_tensor *tensor = optp_attribute_tensor(attribute);
        if (tensor && !optp_attribute_is_default(node, attribute))
            hash += optp_tensor_hash(tensor, ENOUGH_BYTES);
    }
    for (int i = 0; i < optp_node_region_count(node); i++)
        hash += hash_region(optp_node_region_at(node, i));
    return hash;
}

static bool is_outermost(const optp_value *value)
{
    return !optp_value_region(value) || !optp_region_owner(optp_value_region(value));
}

// Of its attributes, and of what it reads from the main graph: twin regions share both.
static uint64_t hash_region(const optp_region *region)
{
    uint64_t hash = 0;
    for (const optp_node *node = optp_region_first_node(region); node;
         node = optp_node_next(node)) {
        hash = 31 * hash + hash_attributes(node);
        for (int i = 0; i < optp_node_operand_count(node); i++) {
            const optp_value *operand = optp_node_operand(node, i);
            if (operand && is_outermost(operand))
                hash += hash_value(operand);
        }
    }
    return hash;
}

uint64_t optp_node_hash(const optp_node *node)
{
    uint64_t hash = scrambled((uintptr_t)optp_node_op(node)) + hash_attributes(node);
    for (int i = 0; i < optp_node_operand_count(node); i++)
        if (optp_node_operand(node, i))
            hash = (may_swap(node) ? hash : 31 * hash) + hash_value(optp_node_operand(node, i));
    return hash;
}

// Within twin regions, each value of one stands for a value of the other.
typedef struct {
    optp_arena *arena;
    optp_map *twins;
} pairing;

static void pair(pairing *p, const optp_value *a, const optp_value *b)
{
    *optp_map_slot(p->twins, &a, sizeof(void *)) = (void *)b;
}

static bool same_value(const pairing *p, const optp_value *a, const optp_value *b)
{
    if (small_constant(a))
        return optp_tensor_equal(small_constant(a), small_constant(b));
    return a == b || (b && p->twins && optp_map_get(p->twins, &a, sizeof(void *)) == b);
}

static bool same_node(pairing *p, const optp_node *a, const optp_node *b);

static bool same_region(pairing *p, const optp_region *a, const optp_region *b)
{
    if (!a || !b || optp_region_input_count(a) != optp_region_input_count(b) ||
        optp_region_output_count(a) != optp_region_output_count(b))
        return false;
    if (!p->twins)
        p->twins = optp_map_create(p->arena);
    for (int i = 0; i < optp_region_input_count(a); i++)
        pair(p, optp_region_input(a, i), optp_region_input(b, i));
    const optp_node *left = optp_region_first_node(a), *right = optp_region_first_node(b);
    for (; left && right; left = optp_node_next(left), right = optp_node_next(right)) {
        if (!same_node(p, left, right))
            return false;
        for (int i = 0; i < optp_node_result_count(left); i++)
            pair(p, optp_node_result(left, i), optp_node_result(right, i));
    }
    for (int i = 0; i < optp_region_output_count(a); i++)
        if (!same_value(p, optp_region_output(a, i), optp_region_output(b, i)))
            return false;
    return !left && !right;
}

static bool has_attributes_of(pairing *p, const optp_node *a, const optp_node *b,
                              bool compare_regions)
{
    for (int i = 0; i < optp_node_attribute_count(a); i++) {
        const optp_attribute *attribute = optp_node_attribute_at(a, i);
        const char *name = optp_attribute_name(attribute);
        const optp_tensor *tensor = optp_attribute_tensor(attribute);
        const optp_region *region = optp_attribute_region(attribute);
        if (region
                ? compare_regions &&
                      !same_region(p, region, optp_attribute_region(optp_node_attribute(b, name)))
                : !tensor || !optp_tensor_equal(tensor, optp_node_argument(b, name)))
            return false;
    }
    return true;
}

static bool same_operands(const pairing *p, const optp_node *a, const optp_node *b, int swap)
{
    for (int i = 0; i < optp_node_operand_count(a) || i < optp_node_operand_count(b); i++)
        if (!same_value(p, optp_node_operand(a, i), optp_node_operand(b, i ^ swap)))
            return false;
    return true;
}

static bool same_node(pairing *p, const optp_node *a, const optp_node *b)
{
    if (optp_node_op(a) != optp_node_op(b) ||
        optp_node_result_count(a) != optp_node_result_count(b) ||
        optp_node_region_count(a) != optp_node_region_count(b))
        return false;
    for (int i = 0; i < optp_node_result_count(a); i++)
        if (!optp_node_result(a, i) != !optp_node_result(b, i))
            return false;
    return (same_operands(p, a, b, 0) ||
            (may_swap(a) && may_swap(b) && same_operands(p, a, b, 1))) &&
           has_attributes_of(p, a, b, true) && has_attributes_of(p, b, a, false);
}

bool optp_node_equal(optp_arena *arena, const optp_node *a, const optp_node *b)
{
    return same_node(&(pairing){arena}, a, b);
}

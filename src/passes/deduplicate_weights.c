// Merges weights that have the same dtype, shape and bits. Weights are told apart by as little as
// will do, so that most are never read.
#include "optpipe/pass.h"

// Stands in the table for a key that several different weights have.
static const char crowded;

// Checkers and runtimes read a shape or an axis only if it is stored in the subgraph that uses it,
// so small weights merge only within one. In TFLite, no tensor is seen from another subgraph.
static uint64_t scope_key(const optp_model *model, const optp_value *weight)
{
    enum { SMALL = 256 };
    return optp_tensor_size(optp_value_constant(weight)) <= SMALL || optp_model_is_tflite(model)
               ? (uintptr_t)optp_weight_scope(weight)
               : 0;
}

// The first weight that is equal to this one. Each level looks at more of the elements, and a
// weight goes on to the next only if another has had the same key.
static optp_value *first_equal(const optp_model *model, optp_map *seen, optp_value *weight,
                               int level)
{
    static const size_t byte_limits[] = {0, 64, 1 << 16, SIZE_MAX};
    const optp_tensor *tensor = optp_value_constant(weight);
    for (;; level++) {
        uint64_t key[] = {(uint64_t)level, scope_key(model, weight),
                          optp_tensor_hash(tensor, byte_limits[level])};
        void **slot = optp_map_slot(seen, key, sizeof key);
        optp_value *other = *slot;
        if (!other)
            return *slot = weight;
        if (*slot == &crowded)
            continue;
        if (level > 0 && optp_tensor_equal(optp_value_constant(other), tensor))
            return other;
        if (level == OPTP_COUNT(byte_limits) - 1)
            return weight;
        *slot = (void *)&crowded;
        first_equal(model, seen, other, level + 1);
    }
}

static void deduplicate(optp_rewriter *rw)
{
    optp_map *seen = optp_map_create(optp_pass_arena(rw));
    OPTP_EACH_WEIGHT (weight, optp_rewriter_model(rw)) {
        // An output keeps its own weight, which needs no node to give it its name.
        if (!optp_value_constant(weight) || optp_value_fills_output(weight))
            continue;
        optp_value *first = first_equal(optp_rewriter_model(rw), seen, weight, 0);
        if (first != weight && optp_value_use_count(weight)) {
            optp_begin(rw, NULL);
            optp_replace(rw, weight, first);
            optp_commit(rw);
        }
    }
}

OPTP_PASS(deduplicate_weights, .name = "deduplicate-weights", .version = 1,
          .description = "Merges initializers that are equal bit for bit.", .run = deduplicate,
          .flags = OPTP_KEEPS_BITS | OPTP_IGNORES_TYPES);

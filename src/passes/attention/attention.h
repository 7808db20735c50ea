// What the passes that fuse attention share. They find it (find.c), trace its operands back and its
// result on (trace.c), choose the cheapest way to connect a fused op (connect.c), and give that op
// a mask that it reads rightly (mask.c, causal.c).
#ifndef PASSES_ATTENTION_ATTENTION_H
#define PASSES_ATTENTION_ATTENTION_H

#include "arrangement.h"

// The ops that are looked through, for a pass's `.ops`.
#define ATTENTION_OPS                                                                              \
    "MatMul 1-13, Softmax 1-13, Add 7-14, Mul 7-14, Div 7-14, Where 9-16, IsNaN 9-20, "            \
    "Cast 6-28, Transpose 1-25, Expand 8-13, Tile 6-13, Gather 1-13, Concat 4-13, Split 2-18, "    \
    "RotaryEmbedding 23-23"

// The weights, perhaps with their NaNs made 0, times the values. attention_find takes it from here.
#define WEIGHTS_TIMES_VALUES "MatMul(Softmax(_, axis=_) | Where(...) | Cast(...) | reshape(...), _)"

enum { MAX_STOPS = 24, MAX_MASKINGS = 4 };

// Below this, adding a score changes no float: the number masks as a fill would.
#define SWALLOWS_SCORES (-1e30)

// A value at which a fused op could be connected, and what lies between it and the products.
typedef struct {
    optp_value *value;
    arrangement layout;
    int saved; // nodes that would no longer be needed
    double scale;
    int part;                   // which one, if the value is packed
    optp_value *rotated;        // the result of a RotaryEmbedding
    optp_value *past, *present; // an operand and the result of a cache's Concat
} stop;

typedef struct {
    stop at[MAX_STOPS];
    int count;
} trail;

// An Add or a Where on the scores, and the factor that they are scaled by afterwards.
typedef struct {
    const optp_node *node;
    int scores_index; // among its operands
    double scale;
} masking;

typedef struct {
    trail query, key, value, result;
    optp_dtype dtype;
    double scale;
    int node_count; // from the first product to the second

    masking maskings[MAX_MASKINGS]; // the last comes first
    int masking_count;
    bool is_causal;      // which then stands for the maskings
    bool zeroes_nans;    // a query that sees no key gets 0, and not NaN
    bool widens_softmax; // to float
    bool may_see_no_key, may_hold_lowest, masks_each_head;
} attention;

// What a fused op takes. Its result is arranged as its queries are.
typedef struct {
    bool flat_query, flat_keys; // with the heads side by side
    bool groups_queries, keeps_cache;
    bool mistakes_lowest; // takes the lowest float in a mask for -infinity
} attention_form;

typedef struct {
    attention_form form;
    const stop *query, *key, *value, *result;
    int cost; // nodes added, less nodes saved
} connection;

// The attention whose second product is the root, or NULL after a decline.
attention *attention_find(optp_rewriter *rw);

// Fills in the trails from their first stops.
void attention_trace(attention *found);
stop first_stop(optp_value *value, optp_dim batch, optp_dim heads, optp_dim time, optp_dim width);

// The operand that a node multiplies by a positive number, which goes into `*scale`; or NULL.
optp_value *scaled_operand(const optp_node *node, double *scale);

// The cheapest among some forms.
connection attention_connect(const attention *found, int count, const attention_form *forms);

// Replaces the attention by the op in `term`, and commits. The term can use q, k, v, mask,
// past_key, past_value, heads, kv_heads (both none with the heads apart), scale and causal.
bool attention_emit(optp_rewriter *rw, const attention *found, const connection *way,
                    const char *term);

// Works out what the maskings can do to the scores.
void attention_study_mask(attention *found);
bool attention_is_causal(const attention *found);

// Stages the maskings as one additive mask, and names it `mask`. q, k and past_key are named.
optp_value *attention_build_mask(optp_rewriter *rw, const attention *found, const connection *way);

// Gives the queries that see no key under `mask` the result that they had.
optp_value *attention_restore_blind_rows(optp_rewriter *rw, const attention *found,
                                         const connection *way, optp_value *result);

#endif

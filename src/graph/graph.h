// The SSA core's records, and the edits that keep them consistent.
//
// Each record has `extras`: what its file said beyond what the core models, still encoded, for the
// same format's writer to put back.
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "graph/op.h"
#include "graph/tensor.h"
#include "optpipe/build.h"

// Regions and calls may nest this deep, so code may recurse over them.
enum { MAX_REGION_DEPTH = 64, MAX_CALL_DEPTH = 64 };

struct optp_use {
    optp_value *value; // NULL in an empty slot
    optp_node *node;
    optp_use *previous, *next;
};

// What a file says about a value or an output.
typedef struct {
    const char *name;
    const optp_type *declared;
    optp_text extras;

    // The rest is TFLite's.
    optp_text quantization; // encoded; equal bytes mean equal parameters
    bool is_sealed;         // a weight that is no constant: quantized, sparse or just bytes
    bool is_variable;       // ops change it in place
    bool is_fixed;          // an input that the user has promised not to resize
} value_label;

struct optp_value {
    value_label label;
    optp_node *producer;
    optp_region *region;       // defines it; for a weight, where it was stored or made
    const optp_tensor *tensor; // of a weight, an input's default, or a Constant node
    const optp_type *type;     // inferred; NULL until then
    optp_use *first_use;
    optp_value *previous_weight, *next_weight;
    int id, index, use_count;
    int tally, tally_stamp; // its uses after the rewrite with this stamp
    bool is_input, erased;
};

struct optp_attribute {
    const char *name;
    optp_attribute_kind kind;
    int region_count;
    optp_region **regions;
    const optp_tensor *tensor; // OPTP_NESTED for a list of tensors
    const optp_type *type;
    const char *reference; // in a function body: the caller's attribute that it stands for
    optp_text extras;
    unsigned encoding; // the format's own flags
};

// What a walk over the graph reads comes first, so that it shares a cache line.
struct optp_node {
    optp_node *next;
    const optp_op *op; // NULL in a region's sink
    optp_region *region, *first_region;
    bool linked, erased, queued, is_copy;
    bool is_rewritten; // a rewrite made it, so its op's version may be too low for it
    bool is_sensitive; // the model amplifies any change in how it rounds
    bool stale;        // its results' types are true, but could now be more precise
    int id, operand_count, result_count, attribute_count;
    int doom_stamp; // of the rewrite that would erase it
    optp_use *operands;
    optp_value **results;
    optp_attribute *attributes;
    optp_node *previous, *next_queued;
    uint64_t order; // rises along the region
    const char *name;
    optp_text extras;
};

struct optp_region {
    optp_model *model;
    optp_node *owner;
    optp_region *next_sibling; // under the same owner
    optp_region *last_sibling; // in the first of them
    const char *name;
    int depth;
    optp_value **inputs;
    int input_count;
    optp_node *first;

    // The last node, which no public call shows. Its operands are the region's outputs.
    optp_node sink;
    value_label *output_labels;

    bool is_entry; // a further graph that users call, and no op does
    optp_text extras;
    const void *as_read; // the format's record of the file's own order, for an untouched model
};

typedef struct {
    const char *domain; // as the file spells it
    int version;
    optp_text extras;
    unsigned encoding;
} opset_import;

typedef struct {
    opset_import *items;
    int count;
} opset_imports;

typedef struct function {
    const char *domain, *name, *overload;
    optp_region *body;
    opset_imports imports;
    optp_attribute *parameters; // those without a default have no kind
    int parameter_count;
    unsigned traits; // the impure traits of all that it calls; see functions_summarize
    int call_depth;  // 1 if it calls no function; -1 while that is being found
} function;

struct optp_model {
    optp_context *context;
    optp_arena *arena;
    optp_arena *node_arena;      // nodes alone, so that a walk reads memory in order
    optp_arena *part_arena;      // values, and the operands, results and attributes of nodes
    const struct format *format; // that it was read from, or NULL
    void *format_data;
    const struct file_view *source; // that it was read from, or NULL

    int64_t ir_version;
    opset_imports imports;
    optp_list graphs;    // the main one first
    optp_list functions; // of `function`
    optp_text extras;

    optp_value *first_weight, *last_weight; // with the inputs that have a default
    int node_id_limit, value_id_limit, last_stamp;
    int64_t revision; // rises with each rewrite, and each call of build.h
    optp_map *ops;
    optp_list met_ops; // all that a node has had, and some that were only asked about

    // Until a pass has run or the interface has changed, a writer keeps the file's order and names.
    bool touched;
    bool is_cut;            // the main graph has a new interface
    bool inputs_overridden; // so shapes that the file declares elsewhere no longer count

    // Why neither passes nor new input shapes may change it, or NULL.
    const char *frozen_because;

    struct dim_table *dims;
    struct inference *inference;
};

#define EACH_NODE_IN(node, in_region)                                                              \
    for (optp_node *node = optp_region_first_node(in_region); node; node = optp_node_next(node))

#define EACH_REGION_OF(region, node)                                                               \
    for (optp_region *region = (node)->first_region; region; region = region->next_sibling)

// Strings that the calls below take must last as long as the model.

// A model with an empty main graph and no imports. It is freed if the innermost public call ends
// before model_publish.
optp_model *model_create(optp_context *context);
optp_model *model_publish(optp_model *model);

// A point in a model's life.
typedef struct {
    arena_mark nodes, parts;
    int node_id_limit, value_id_limit;
    int64_t revision;
} model_mark;

model_mark model_here(const optp_model *model);

// Frees the nodes and values that were made since, unless the model has been revised with them.
void model_rewind(optp_model *model, const model_mark *mark);

// Notes a change that no pass made.
void model_touch(optp_model *model);

// The version of a domain, or 0. Of two imports of one domain, the later counts, as in runtimes.
int imports_version(const opset_imports *imports, const char *domain);

// Before IR 4, every initializer is listed as an input of the main graph, and none can be
// overridden.
static inline bool lists_weights_as_inputs(const optp_model *model)
{
    return model->ir_version < 4;
}

// The oldest IR version that goes with an opset.
int64_t ir_version_for_opset(int opset);

// The op that a node means under these imports. Declare the model's functions first. The strings
// are copied.
const optp_op *model_op(optp_model *model, const opset_imports *imports, const char *domain,
                        const char *type, const char *overload);
const optp_op *model_op_named(optp_model *model, const char *full_name);

// One of the same name, of which nothing is known.
const optp_op *model_opaque_op(optp_model *model, const optp_op *like);

// A function with an empty body. A second one of the same name fails.
function *function_declare(optp_model *model, const char *domain, const char *name,
                           const char *overload);

function **model_function_slot(optp_model *model, const char *domain, const char *name,
                               const char *overload);

// Call once all bodies are read. Fails on recursion.
void functions_summarize(optp_model *model);

// `owner` is NULL for a graph or a function body. Fails past MAX_REGION_DEPTH.
optp_region *region_create(optp_model *model, optp_node *owner);
optp_value *region_add_input(optp_region *region, const char *name);
void region_add_output(optp_region *region, value_label label, optp_value *value);

// Puts the nodes of a root region, and of all within it, in an order that they can run in, moving
// as few as it can. Fails on a cycle.
void region_sort(optp_region *region);

// How many outputs need a node of their own in a format where a value has one name and an output
// must be defined in its region: those whose value is an input of another name, belongs to an outer
// region, or fills an earlier output too.
int region_count_output_copies(optp_arena *arena, const optp_region *region);

// A node that is in no region's list yet, with empty slots. Its reads count as uses once linked.
optp_node *node_create(optp_region *region, const optp_op *op, int operand_count, int result_count);
optp_value *node_add_result(optp_node *node, int index, const char *name);
void node_set_operand(optp_node *node, int index, optp_value *value);

// The new attribute, to be filled in. It moves when another is added.
optp_attribute *node_add_attribute(optp_node *node, const char *name, optp_attribute_kind kind);
optp_region *attribute_add_region(optp_node *node, optp_attribute *attribute);

// Adds or replaces it, in the form that the signature calls for. False if the tensor does not fit.
bool node_set_attribute(optp_node *node, const char *name, const optp_tensor *tensor);

// Gives the result of a Constant node its tensor; call once it has its attribute and result.
void node_expose_constant(optp_node *node);

// Inserts it in its region; `&region->sink` appends. Does not allocate.
void node_link(optp_node *node, optp_node *before);

// Takes it out, with its uses and those of the nodes in its regions. Does not allocate.
void node_erase(optp_node *node);

// These two move a node and leave its uses alone.
void node_detach(optp_node *node);
void node_insert(optp_node *node, optp_node *before);

// As optp_outer_reads, into a list that is emptied first.
void node_outer_reads(optp_arena *arena, const optp_node *node, optp_list *reads);

// The next node at any depth under the same root region, or NULL.
optp_node *node_walk(const optp_node *node);

// How it breaks its op's signature, and the name of the part concerned; NULL if it does not.
const char *node_signature_fault(const optp_node *node, const char **detail);

// For messages: "Conv 'conv1'", or "Conv that makes 'y'".
const char *node_describe(optp_arena *arena, const optp_node *node);

// A value with a tensor of the model's arena, not yet among the model's weights.
optp_value *weight_create(optp_region *home, const char *name, const optp_tensor *tensor);

// Makes it one of them; an input with a default is linked too. Neither call allocates.
void weight_link(optp_value *weight);
void weight_unlink(optp_value *weight);

bool weight_is_linked(const optp_value *weight);

optp_value *value_create(optp_region *region, const char *name);
void use_link(optp_use *use);
void use_unlink(optp_use *use);
void value_set_tensor(optp_value *value, const optp_tensor *tensor);
void value_replace_uses(optp_value *old_value, optp_value *new_value);

#endif

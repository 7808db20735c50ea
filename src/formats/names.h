// Between values and their names, for formats in which a node refers to a value by name.
#ifndef FORMATS_NAMES_H
#define FORMATS_NAMES_H

#include "graph/graph.h"

// Reading

// The names that one region defines. They hide those of the regions around it.
typedef struct name_scope {
    const struct name_scope *outer;
    optp_map *values;
} name_scope;

// Under the name in its label. Fails if the scope has that name already.
void scope_define(name_scope *names, optp_value *value);

// NULL for an unknown name. The second call looks in the outer scopes too.
optp_value *scope_find_local(const name_scope *names, const char *name);
optp_value *scope_find(const name_scope *names, const char *name);

// Writing

// Where each weight is stored, and what each value and node is called.
typedef struct model_layout model_layout;

typedef struct {
    bool as_read;           // nothing is renamed, moved or copied
    bool weights_in_main;   // no region of the main graph may store a weight
    optp_list more_weights; // to be stored though they were erased
} layout_options;

// A weight goes in the innermost region that encloses its home and its uses. One that the main
// graph and functions share is stored in each.
model_layout *layout_create(optp_arena *arena, optp_model *model, const layout_options *options);

// Names all that lies in a graph or a function body, uniquely across its regions; call it once for
// each. Names that are unique already stay, and the root's inputs and outputs come first. Those of
// a vendor op's regions stay too, unless they would hide a value that the region reads. The answers
// below are about the root that was named last.
void layout_name_root(model_layout *layout, const optp_region *root);

// With the inputs that have a default.
const optp_list *layout_weights(const model_layout *layout, const optp_region *region);

// "" for NULL, and NULL for a value that is not written.
const char *layout_value_name(const model_layout *layout, const optp_value *value);
const char *layout_node_name(const model_layout *layout, const optp_node *node);

typedef struct {
    const char *name;
    bool copied; // its value has another name, so the writer adds a node that copies it
} output_layout;

output_layout layout_output(const model_layout *layout, const optp_region *region, int index);

// Whether the value goes by the name of one of its region's outputs.
bool layout_is_output(const model_layout *layout, const optp_value *value);

#endif

// What the parts of a rewrite weigh in a file.
#include <string.h>

#include "rewrite/rewriter.h"

// ONNX spells out a name at each use, and a value that comes to fill an output takes its name.
int64_t growth_by_renaming(const replacement *r)
{
    enum { NEGLIGIBLE = 4 << 10 };
    if (r->use || is_new(r->new_value))
        return 0;
    int64_t longer =
        (int64_t)strlen(r->new_value->label.name) - (int64_t)strlen(r->old_value->label.name);
    int64_t growth = longer * (longer > 0 ? r->old_value->use_count : -r->new_value->use_count);
    if (growth <= NEGLIGIBLE)
        return 0;
    bool takes_name = optp_value_fills_output(r->old_value) && !r->new_value->is_input;
    return takes_name == (longer < 0) ? growth : 0;
}

int64_t bytes_of_node(const optp_node *node)
{
    enum { BYTES_OF_A_NODE = 16 };
    const optp_value *result = optp_node_result(node, 0);
    size_t bytes = BYTES_OF_A_NODE + strlen(node->name) + node->extras.size;
    return (int64_t)(bytes + (result && result->tensor ? optp_tensor_size(result->tensor) : 0));
}

// Checks a node's dtypes against its op's signature.
#include "ops/target.h"

bool target_runs(const optp_target *target, const optp_node *node)
{
    (void)target;
    for (int i = 0; i < node->operand_count; i++) {
        const optp_type *type = optp_value_type(node->operands[i].value);
        const op_port *port = signature_input(node->op->signature, i);
        bool known =
            type->kind == OPTP_TYPE_TENSOR && type->dtype && type->dtype < OPTP_DTYPE_COUNT;
        if (known && port && !(port->types & DTYPE_BIT(type->dtype)))
            return false;
    }
    return true;
}

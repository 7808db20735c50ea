// Changing the types that a file declares.
#include "rewrite/rewriter.h"

static void declare(optp_model *model, value_label *label, const optp_type *type)
{
    optp_type *copy =
        type ? optp_type_create(model->arena, type->dtype, type->rank, type->dims) : NULL;
    if (copy && label->declared)
        copy->notes = label->declared->notes;
    label->declared = copy;
    model_touch(model);
}

void optp_declare(optp_rewriter *rw, optp_value *value, const optp_type *type)
{
    declare(rw->model, &value->label, type);
}

void optp_declare_output(optp_rewriter *rw, optp_region *region, int index, const optp_type *type)
{
    declare(rw->model, &region->output_labels[index], type);
}

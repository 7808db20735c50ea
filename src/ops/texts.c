// Checked access to string elements.
#include "ops/texts.h"

#include <string.h>

#include "ops/strided.h"

static void check_strings(optp_call *call, const optp_tensor *tensor)
{
    if (tensor->dtype != OPTP_STRING)
        optp_give_up(call, "the elements are not strings");
}

optp_text text_element(optp_call *call, const optp_tensor *tensor, int64_t index)
{
    enum { STEPS_PER_TEXT = 50 };
    check_strings(call, tensor);
    optp_text text = optp_text_at(tensor, index);
    optp_spend(call, STEPS_PER_TEXT + (double)text.size);
    return text.size > 0 ? text : (optp_text){"", 0};
}

optp_text broadcast_text(optp_call *call, int operand, const optp_tensor *result, int64_t index)
{
    const optp_tensor *tensor = optp_input(call, operand);
    strided_layout layout = broadcast_layout(tensor->rank, tensor->dims, result->rank);
    return text_element(call, tensor, layout_offset(&layout, result->rank, result->dims, index));
}

void set_text(optp_call *call, optp_tensor *tensor, int64_t index, optp_text text)
{
    check_strings(call, tensor);
    ((optp_text *)optp_tensor_data(tensor))[index] = text;
}

int compare_texts(optp_text a, optp_text b)
{
    int order = memcmp(a.bytes, b.bytes, a.size < b.size ? a.size : b.size);
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

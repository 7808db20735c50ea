// Strings and items are views, so a small tensor can stand for a great many bytes.
#include "graph/tensor.h"

double optp_tensor_footprint(const optp_tensor *tensor)
{
    if (!tensor || record_of(tensor)->opaque)
        return 0;
    double bytes = (double)optp_tensor_size(tensor);
    for (int64_t i = 0; tensor->dtype == OPTP_STRING && i < tensor->count; i++)
        bytes += (double)optp_text_at(tensor, i).size;
    for (int64_t i = 0; tensor->dtype == OPTP_NESTED && i < tensor->count; i++)
        bytes += optp_tensor_footprint(((const optp_tensor *const *)optp_tensor_bytes(tensor))[i]);
    return bytes;
}

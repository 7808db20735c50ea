// ONNX's protobuf format.
#ifndef FORMATS_ONNX_ONNX_H
#define FORMATS_ONNX_ONNX_H

#include "formats/format.h"

extern const struct format onnx_format;

// `file` holds a ModelProto and lasts as long as the model. External data is looked for beside
// its path, and refused if it has none.
void onnx_read(optp_model *model, const file_view *file);

// Without a path, the whole model goes into `contents`.
void onnx_write(optp_model *model, destination *to);

// The values that the writer looks up for quantization annotations, whether in the graph or not.
void onnx_each_annotated_value(const optp_model *model, void (*visit)(optp_value *value));

#endif

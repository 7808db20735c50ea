// The .json graph form, which docs/json-graph.md specifies. It is translated to and from the binary
// format of its dialect, so the two cannot disagree on what a model means.
#ifndef FORMATS_JSON_JSON_H
#define FORMATS_JSON_JSON_H

#include "formats/format.h"
#include "formats/json/values.h"

extern const struct format json_format;

// The writers add to a root that has its version and dialect.

void json_to_onnx(json_place root, rope *out);
void onnx_to_json(json_writer *w, optp_model *model, cJSON *root);

void json_to_tflite(json_place root, rope *out);
void tflite_to_json(json_writer *w, optp_model *model, cJSON *root);

#endif

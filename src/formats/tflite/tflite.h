// TFLite's flatbuffer format. extras.h says how the graph holds such a model.
#ifndef FORMATS_TFLITE_TFLITE_H
#define FORMATS_TFLITE_TFLITE_H

#include "formats/format.h"

extern const struct format tflite_format;

void tflite_read(optp_model *model, const file_view *file);
void tflite_write(optp_model *model, destination *to);
void tflite_print(optp_model *model, int64_t max_elements, rope *text);

#endif

// ONNX's text syntax. It is translated to and from protobuf, so the two formats cannot disagree on
// what a model means.
#ifndef FORMATS_TEXT_TEXT_H
#define FORMATS_TEXT_TEXT_H

#include "formats/format.h"

extern const struct format text_format;

// Both expect the "C" locale, and take working memory from the arena of `out`.

void text_to_protobuf(optp_text text, rope *out);

// Text `for_display` escapes control characters, and shows what the syntax cannot hold instead of
// failing on it.
void protobuf_to_text(optp_text model, bool for_display, rope *out);

#endif

// What the reader leaves for the writer. All of it is plain bytes, each a small flatbuffer, and any
// of it may be missing. There is no `format_data`.
//
// A value or an output has a ValueExtras: the tensor's index in its file, and its table without the
// name and the quantization, which are in the label. The latter is an encoded
// QuantizationParameters.
//
// A node has a NodeExtras: its builtin code, and its Operator table without what became operands
// and attributes. If `first_hidden` is not 0, the operands from there on are not inputs, but the
// op's intermediates and then the tensors that its inputs' quantization names.
//
// A graph has its SubGraph table, without the lists.
//
// The model has a ModelExtras: its Model table without the subgraphs and the weights' bytes, and
// the zip of associated files. If the file must pass through unchanged, it has the whole file
// instead.
//
// Beside these, the reader sets a label's flags, a graph's `is_entry` and the model's
// `frozen_because`, and imports TFLITE_DOMAIN alone. Each node's op is at its own version.
#ifndef FORMATS_TFLITE_EXTRAS_H
#define FORMATS_TFLITE_EXTRAS_H

#include "formats/tflite/flatbuffer.h"
#include "graph/graph.h"

#define TFLITE_IDENTIFIER "TFL3"

enum { TFLITE_SCHEMA_VERSION = 3 };

bool is_tflite_file(optp_text bytes);

// Decodes extras. Where there are none, the table is empty.
flat_table *extras_table(optp_arena *arena, optp_text extras, int layout);

// The same for a table within one.
flat_table *inner_table(optp_arena *arena, flat_table *outer, int slot);

// The larger of an OperatorCode's two fields.
int builtin_code_of(const flat_table *operator_code);

// The details of a QuantizationParameters if they name tensors, or else NULL. Both such kinds
// start with the indices of the scales and the zero points.
flat_table *details_with_indices(const flat_table *quantization);
enum { DETAILS_INDEX_COUNT = 2 };

// options.c

// Moves the options that belong to the builtin from an Operator to the node's attributes.
void options_to_attributes(optp_node *node, flat_table *op, int code);
void options_from_attributes(optp_arena *arena, const optp_node *node, flat_table *op, int code);

void add_text_attribute(optp_node *node, const char *name, optp_text text);

// Absent unless the node has such a string.
flat_field text_attribute(const optp_node *node, const char *name);

#endif

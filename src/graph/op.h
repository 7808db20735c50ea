// The op registry's records.
#ifndef GRAPH_OP_H
#define GRAPH_OP_H

#include "base/context.h"
#include "optpipe/graph.h"

// A bit for each dtype, and these three.
typedef uint64_t type_set;
#define DTYPE_BIT(dtype) ((type_set)1 << (dtype))
#define SEQUENCE_BIT DTYPE_BIT(61)
#define OPTIONAL_BIT DTYPE_BIT(62)
#define MAP_BIT DTYPE_BIT(63)

// An input or output in a signature.
typedef struct {
    const char *name;
    const char *variable; // its type variable, interned within the signature; or NULL
    type_set types;
    bool optional;
    bool repeats;
} op_port;

typedef struct {
    const char *name;
    optp_attribute_kind kind;
    bool required;
    const char *default_text;
    const optp_tensor *default_value;
} op_attribute;

typedef struct {
    op_port *inputs, *outputs;
    op_attribute *attributes;
    int input_count, output_count, attribute_count;
} op_signature;

typedef struct {
    const optp_checkpoint *checkpoint;
    const op_signature *signature; // parsed on first use
} op_version;

// An op at all of its versions.
typedef struct op_family {
    const char *name;
    int id; // its place in the registry
    op_version *versions;
    int version_count;
    const optp_behaviour *behaviour;
    optp_list behaviour_changes;
    const struct op_family *twin; // the ONNX op that it stands in for in rules, or NULL
} op_family;

struct optp_op {
    const char *name;     // the full name
    const char *type;     // without the domain
    const char *domain;   // as the file spells it
    const char *overload; // "" if none
    int version;
    int number; // its place among the model's ops
    unsigned traits;

    // All NULL unless the registry knows the op at the model's version of its domain.
    const op_family *family;
    const op_signature *signature;
    const optp_behaviour *behaviour;

    struct function *function; // the model's own definition of it, or NULL
};

#define TFLITE_DOMAIN "tfl"

bool op_is_tflite(const optp_op *op);
bool op_is_any(const optp_op *op, const char *names);

// Asking for an op of TFLITE_DOMAIN registers them all.
op_family *op_family_find(const optp_context *context, const char *name);

// Fails, suggesting the nearest name, if there is none.
op_family *op_family_require(optp_context *context, const char *name);

// The newest version that is at most `opset`, or NULL.
op_version *op_family_at(const op_family *family, int opset);

// NULL for a removed op.
const op_signature *op_version_signature(optp_context *context, op_version *version);
const op_signature *signature_parse(optp_context *context, const optp_checkpoint *checkpoint);

// The last port stands for every index from there on if it repeats. Otherwise NULL past the end.
const op_port *signature_input(const op_signature *signature, int index);
const op_port *signature_output(const op_signature *signature, int index);

// -1 and NULL where there is no such name, or no signature.
int signature_input_index(const op_signature *signature, const char *name);
const op_attribute *signature_attribute(const op_signature *signature, const char *name);

// The dtype if the set has just one member, or else OPTP_UNDEFINED.
optp_dtype type_set_only(type_set types);

// 0 for a domain that is not registered.
int domain_newest_version(const optp_context *context, const char *domain);

// "" for both spellings of the standard domain.
const char *canonical_domain(const char *domain);

const char *attribute_kind_name(optp_attribute_kind kind);

#endif

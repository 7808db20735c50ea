// The op versions that rewrites can make necessary, and the runtimes that first had them. A rebuilt
// node keeps its op's version, which already allows for its dtypes and ranks.
#include "base/text.h"
#include "formats/tflite/writer.h"

enum { RUNTIME_TEXT_SIZE = 16 }; // as converters pad it

static bool has_activation(const optp_node *node)
{
    flat_field activation = text_attribute(node, "fused_activation_function");
    return activation.bytes && !flat_text_is(activation, "NONE");
}

static bool has_bias(const optp_node *node)
{
    return optp_node_operand_named(node, "bias");
}

static bool is_dilated(const optp_node *node)
{
    return optp_node_int(node, "dilation_w_factor", 1) != 1 ||
           optp_node_int(node, "dilation_h_factor", 1) != 1;
}

static bool keeps_dims(const optp_node *node)
{
    return optp_node_int(node, "keep_num_dims", 0);
}

static const struct {
    int code;
    bool (*applies)(const optp_node *node);
    int version;
    char runtime[RUNTIME_TEXT_SIZE];
} features[] = {
    {BUILTIN_DEPTHWISE_CONV_2D, is_dilated, 2, "1.12.0"},
    {BUILTIN_FULLY_CONNECTED, keeps_dims, 5, "2.0.0"},
    {BUILTIN_TRANSPOSE_CONV, has_bias, 3, "2.3.0"},
    {BUILTIN_TRANSPOSE_CONV, has_activation, 4, "2.13.0"},
};

static bool is_older(const char *a, const char *b)
{
    return strverscmp(a, b) < 0;
}

int raised_version(tflite_writer *w, const optp_node *node, int code, int version)
{
    for (int i = 0; i < OPTP_COUNT(features); i++) {
        if (features[i].code != code || !features[i].applies(node))
            continue;
        if (version < features[i].version)
            version = features[i].version;
        if (!w->runtime_needed || is_older(w->runtime_needed, features[i].runtime))
            w->runtime_needed = features[i].runtime;
    }
    return version;
}

optp_text raised_runtime(const tflite_writer *w, optp_text stated)
{
    const char *text = stated.size ? arena_string(w->arena, stated.bytes, stated.size) : "";
    bool suffices = !w->runtime_needed || !is_older(text, w->runtime_needed);
    return suffices ? stated : (optp_text){w->runtime_needed, RUNTIME_TEXT_SIZE};
}

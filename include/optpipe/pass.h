// Defining a pass, and the registry of passes. This is the one header that a pass includes.
#ifndef OPTPIPE_PASS_H
#define OPTPIPE_PASS_H

#include "optpipe/movement.h"
#include "optpipe/rewrite.h"

typedef enum { OPTP_OPTION_BOOL, OPTP_OPTION_INT, OPTP_OPTION_FLOAT } optp_option_kind;

typedef struct {
    const char *name;
    optp_option_kind kind;
    double default_value;
    const char *description;
} optp_option_def;

typedef enum {
    OPTP_IGNORES_TYPES = 1 << 0,      // never asks for a type, so none need be inferred for it
    OPTP_REWRITES_QUANTIZED = 1 << 1, // may rebuild the nodes of a quantized unit
    OPTP_AWAITS_SETTLING = 1 << 2,    // in a repeat, sits out a round that has changed something
    OPTP_MATCHES_QUANTIZED = 1 << 3,  // may match and make TFLite nodes on quantized values
    OPTP_ANY_FORMAT = 1 << 4,         // also runs on TFLite models, though `ops` names only ONNX's
    OPTP_KEEPS_BITS = 1 << 5,         // its rewrites change no bit of any output
    OPTP_IS_NEEDED = 1 << 6, // the target needs its rewrites, so they are made even if they round
    OPTP_FORGETS_FACTS = 1 << 7, // sees types without what was learned from nodes that are now gone
} optp_pass_flag;

typedef struct {
    const char *name;
    int version; // raised whenever its results change
    const char *description;

    // The ops that it depends on, each with the closed range of checkpoints that it was written
    // for: "Conv 1-22, BatchNormalization 7-15". An op that is not named is treated by its traits.
    // A list that starts with a "tfl." op is for TFLite models alone, and one without any for ONNX.
    const char *ops;

    const optp_rule *const *rules;  // tried in order; see OPTP_RULES
    void (*run)(optp_rewriter *rw); // for work on the whole graph; runs before the rules
    const optp_option_def *options; // see OPTP_OPTIONS
    unsigned flags;

    // Names joined by commas, or NULL. It runs only for `targets` and those that extend them, and
    // never for `excluded_targets` themselves.
    const char *targets, *excluded_targets;
} optp_pass_def;

#ifdef __cplusplus
#define OPTP_LASTING_ARRAY(type, ...)                                                              \
    [] {                                                                                           \
        static type items[] = {__VA_ARGS__};                                                       \
        return items;                                                                              \
    }()
#else
#define OPTP_LASTING_ARRAY(type, ...) ((type[]){__VA_ARGS__})
#endif
#define OPTP_RULES(...) OPTP_LASTING_ARRAY(const optp_rule *const, __VA_ARGS__, NULL)
#define OPTP_OPTIONS(...) OPTP_LASTING_ARRAY(const optp_option_def, __VA_ARGS__, {NULL})

// A pass that has announced itself to the process. This layout is the same in every API version.
typedef struct optp_announcement {
    int api_version;
    struct optp_announcement *next;
    const optp_pass_def *pass;
    bool is_from_plugin;
} optp_announcement;

// Every context that is created from now on registers the pass. OPTP_PASS calls this.
OPTP_API void optp_announce_pass(optp_announcement *announcement);

// Defines and registers a pass: OPTP_PASS(my_pass, .name = "my-pass", .version = 1, ...);
// A built-in pass takes its file's name as `id`.
#ifdef OPTP_BUILTIN
#define OPTP_PASS(id, ...) const optp_pass_def builtin_pass_##id = {__VA_ARGS__}
#else
#define OPTP_PASS(id, ...)                                                                         \
    static const optp_pass_def id##_pass = {__VA_ARGS__};                                          \
    __attribute__((constructor)) static void id##_announce(void)                                   \
    {                                                                                              \
        static optp_announcement announcement = {OPTP_API_VERSION, NULL, &id##_pass};              \
        optp_announce_pass(&announcement);                                                         \
    }                                                                                              \
    typedef int id##_needs_a_semicolon
#endif

// Registers a pass with one context. The definition is borrowed. A name that is taken, or a
// pattern that does not parse, is an error.
OPTP_API bool optp_register_pass(optp_context *context, const optp_pass_def *pass);

// Loads a shared library, and registers its passes with this context alone. If it defines
// optp_plugin_register, that is called first, for ops and the like. It is never unloaded. A host
// that links optpipe statically must export its symbols, as with -rdynamic.
OPTP_API bool optp_load_plugin(optp_context *context, const char *path);
OPTP_API void optp_plugin_register(optp_context *context);

// In the order of registration. Past the end comes NULL.
OPTP_API const optp_pass_def *optp_registered_pass(const optp_context *context, int index);

#endif

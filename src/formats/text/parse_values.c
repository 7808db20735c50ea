// Translates types and tensors from text to protobuf.
#include "formats/text/parser.h"

#include <inttypes.h>

#include "base/text.h"

void check_depth(scanner *in, int depth)
{
    if (depth > MAX_TEXT_DEPTH)
        fail_at(in, "graphs or types are nested too deeply");
}

bool at_type(scanner *in)
{
    return type_field_of_word(peek_word(in)) != 0;
}

static optp_dtype parse_dtype(scanner *in, rope *out, int field)
{
    int dtype = dtype_of_word(peek_word(in));
    if (dtype < 0)
        fail_expecting(in, "an element type");
    scan_word(in);
    if (dtype != OPTP_UNDEFINED)
        wire_put_int(out, field, dtype);
    return (optp_dtype)dtype;
}

static void parse_dim(scanner *in, rope *out)
{
    wire_mark dim = wire_begin(out, SHAPE_DIM);
    if (at_name(in))
        put_text(out, DIM_PARAM, scan_name(in));
    else if (!accept_char(in, '?'))
        wire_put_int(out, DIM_VALUE, scan_int(in));
    wire_end(out, dim);
}

// "float" is a scalar, and "float[]" has no known rank.
static void parse_tensor_type(scanner *in, rope *out)
{
    parse_dtype(in, out, TENSOR_TYPE_ELEM_TYPE);
    bool more = peek_char(in) == '[';
    if (more && !list_opens(in, '[', ']'))
        return;
    wire_mark shape = wire_begin(out, TENSOR_TYPE_SHAPE);
    for (; more; more = list_continues(in, ']'))
        parse_dim(in, out);
    wire_end(out, shape);
}

static optp_text scan_dotted_name(scanner *in)
{
    string_builder name = {.arena = in->arena};
    for (;;) {
        optp_text part = scan_name(in);
        string_add(&name, part.bytes, part.size);
        if (!accept_char(in, '.'))
            return (optp_text){string_text(&name), name.size};
        string_add(&name, ".", 1);
    }
}

// "name", "domain, name" or "domain,".
static void parse_opaque_type(scanner *in, rope *out)
{
    optp_text first = scan_dotted_name(in);
    bool is_domain = accept_char(in, ',');
    put_text(out, is_domain ? OPAQUE_TYPE_DOMAIN : OPAQUE_TYPE_NAME, first);
    if (is_domain && at_name(in))
        put_text(out, OPAQUE_TYPE_NAME, scan_dotted_name(in));
}

static void parse_type_arguments(scanner *in, rope *out, int kind, int depth)
{
    expect_char(in, '(');
    if (kind == TYPE_MAP) {
        parse_dtype(in, out, MAP_TYPE_KEY);
        expect_char(in, ',');
    }
    if (kind == TYPE_SPARSE_TENSOR)
        parse_tensor_type(in, out);
    else if (kind == TYPE_OPAQUE && at_name(in))
        parse_opaque_type(in, out);
    else if (peek_char(in) != ')')
        parse_type(in, out, kind == TYPE_MAP ? MAP_TYPE_VALUE : CONTAINER_TYPE_ELEM_TYPE,
                   depth + 1);
    expect_char(in, ')');
}

void parse_type(scanner *in, rope *out, int field, int depth)
{
    check_depth(in, depth);
    int kind = type_field_of_word(peek_word(in));
    if (!kind)
        fail_expecting(in, "a type");
    wire_mark type = wire_begin(out, field);
    wire_mark details = wire_begin(out, kind);
    if (kind == TYPE_TENSOR) {
        parse_tensor_type(in, out);
    } else {
        scan_word(in);
        parse_type_arguments(in, out, kind, depth);
    }
    wire_end(out, details);
    wire_end(out, type);
}

void skip_type(scanner *in)
{
    optp_arena *arena = optp_arena_create(in->arena);
    rope unused = {.arena = arena};
    parse_type(in, &unused, VALUE_INFO_TYPE, 0);
    optp_arena_free(arena);
}

void parse_pairs(scanner *in, rope *out, int field)
{
    EACH_ITEM (in, '[', ']') {
        wire_mark pair = wire_begin(out, field);
        put_text(out, ENTRY_KEY, scan_string(in));
        expect_char(in, ':');
        put_text(out, ENTRY_VALUE, scan_string(in));
        wire_end(out, pair);
    }
}

// Returns the number of elements.
static int64_t parse_tensor_dims(scanner *in, rope *out)
{
    int64_t count = 1;
    for (bool more = accept_char(in, '['); more; more = list_continues(in, ']')) {
        scanner place = *in;
        int64_t dim = scan_int(in);
        if (dim < 0 || __builtin_mul_overflow(count, dim, &count))
            fail_at(&place, "no tensor can have this dim");
        wire_put_int(out, TENSOR_DIMS, dim);
    }
    return count;
}

static void parse_entry(scanner *in, rope *out, int field)
{
    if (field == TENSOR_FLOAT_DATA) {
        float number = scan_float(in);
        rope_add(out, &number, sizeof number);
    } else if (field == TENSOR_DOUBLE_DATA) {
        double number = scan_double(in);
        rope_add(out, &number, sizeof number);
    } else if (field == TENSOR_UINT64_DATA) {
        wire_put_varint(out, scan_unsigned(in));
    } else if (field == TENSOR_STRING_DATA) {
        put_text(out, field, scan_string(in));
    } else {
        scanner place = *in;
        int64_t number = scan_int(in);
        if (field == TENSOR_INT32_DATA && (number < INT32_MIN || number > INT32_MAX))
            fail_at(&place, "this number is out of range");
        wire_put_varint(out, (uint64_t)number);
    }
}

static uint64_t parse_entries(scanner *in, rope *out, typed_field storage)
{
    if (!list_opens(in, '{', '}'))
        return 0;
    if (!storage.field)
        fail_at(in, "a tensor needs an element type");
    if (peek_char(in) == '.' && in->at[1] == '.')
        fail_at(in, "the elements were left out when this text was printed");
    bool packed = storage.type != WIRE_BYTES;
    wire_mark run = packed ? wire_begin(out, storage.field) : (wire_mark){0};
    uint64_t count = 0;
    do {
        parse_entry(in, out, storage.field);
        count++;
    } while (list_continues(in, '}'));
    if (packed)
        wire_end(out, run);
    return count;
}

void parse_tensor(scanner *in, rope *out, int field)
{
    wire_mark tensor = wire_begin(out, field);
    optp_dtype dtype = parse_dtype(in, out, TENSOR_DATA_TYPE);
    uint64_t wanted = entry_count(dtype, (uint64_t)parse_tensor_dims(in, out));
    if (at_name(in))
        put_text(out, TENSOR_NAME, scan_name(in));
    accept_char(in, '=');
    if (peek_char(in) == '[') {
        parse_pairs(in, out, TENSOR_EXTERNAL_DATA);
        wire_put_int(out, TENSOR_DATA_LOCATION, LOCATION_EXTERNAL);
    } else {
        scanner place = *in;
        uint64_t found = parse_entries(in, out, typed_field_of(dtype));
        if (found != wanted)
            fail_at(&place,
                    optp_format(in->arena, "the shape calls for %" PRIu64 " entries, not %" PRIu64,
                                wanted, found));
    }
    wire_end(out, tensor);
}

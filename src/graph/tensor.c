// Making, keeping and comparing tensors.
#include "graph/tensor.h"

#include "base/context.h"
#include "base/text.h"

tensor_record *tensor_record_create(optp_arena *arena, optp_dtype dtype, int rank,
                                    const int64_t *dims)
{
    // Zeros are left out of `bound`, so that no product of some of the dims can overflow either.
    int64_t count = 1, bound = 1;
    for (int i = 0; i < rank; i++) {
        if (dims[i] < 0)
            fail(arena->context, OPTP_BAD_MODEL, "a tensor has a negative dim");
        if (dims[i] && (__builtin_mul_overflow(bound, dims[i], &bound) || bound > INT64_MAX >> 8))
            fail(arena->context, OPTP_BAD_MODEL, "a tensor's size overflows");
        count *= dims[i];
    }
    tensor_record *tensor = OPTP_NEW(arena, tensor_record, 1);
    tensor->head =
        (optp_tensor){dtype, rank, arena_copy(arena, dims, (size_t)rank * sizeof *dims), count};
    tensor->arena = arena;
    return tensor;
}

optp_tensor *optp_tensor_create(optp_arena *arena, optp_dtype dtype, int rank, const int64_t *dims)
{
    ENTER_API(arena ? arena->context : NULL, NULL);
    tensor_record *tensor = tensor_record_create(arena, dtype, rank, dims);
    tensor->elements = optp_allocate(arena, optp_tensor_size(&tensor->head), 1);
    return &tensor->head;
}

const optp_tensor *optp_tensor_borrow(optp_arena *arena, optp_dtype dtype, int rank,
                                      const int64_t *dims, const void *elements)
{
    ENTER_API(arena ? arena->context : NULL, NULL);
    tensor_record *tensor = tensor_record_create(arena, dtype, rank, dims);
    tensor->elements = elements;
    tensor->borrowed = true;
    return &tensor->head;
}

// The record that has the elements.
static tensor_record *base_of(const optp_tensor *tensor)
{
    tensor_record *record = record_of(tensor);
    return record->base ? (tensor_record *)record->base : record;
}

const optp_tensor *optp_tensor_reshaped(optp_arena *arena, const optp_tensor *tensor, int rank,
                                        const int64_t *dims)
{
    ENTER_API(tensor ? arena->context : NULL, NULL);
    tensor_record *view = tensor_record_create(arena, tensor->dtype, rank, dims);
    if (view->head.count != tensor->count)
        fail(arena->context, OPTP_BAD_MODEL, "a reshaped tensor must keep its number of elements");
    view->base = base_of(tensor);
    return &view->head;
}

const optp_tensor *optp_tensor_of_float(optp_arena *arena, optp_dtype dtype, double number)
{
    optp_tensor *tensor = optp_tensor_create(arena, dtype, 0, NULL);
    if (tensor)
        optp_write_floats(tensor, 0, 1, &number);
    return tensor;
}

static const optp_tensor *filled_with_ints(optp_tensor *tensor, const int64_t *items)
{
    if (tensor)
        optp_write_ints(tensor, 0, tensor->count, items);
    return tensor;
}

const optp_tensor *optp_tensor_of_int(optp_arena *arena, int64_t number)
{
    return filled_with_ints(optp_tensor_create(arena, OPTP_INT64, 0, NULL), &number);
}

const optp_tensor *optp_tensor_of_ints(optp_arena *arena, int count, const int64_t *items)
{
    return filled_with_ints(optp_tensor_create(arena, OPTP_INT64, 1, &(int64_t){count}), items);
}

const optp_tensor *optp_tensor_of_text(optp_arena *arena, const char *text)
{
    ENTER_API(arena ? arena->context : NULL, NULL);
    optp_tensor *tensor = optp_tensor_create(arena, OPTP_STRING, 0, NULL);
    size_t size = strlen(text);
    *(optp_text *)optp_tensor_data(tensor) = (optp_text){arena_string(arena, text, size), size};
    return tensor;
}

size_t optp_tensor_size(const optp_tensor *tensor)
{
    return (size_t)((tensor->count * optp_dtype_bits(tensor->dtype) + 7) / 8);
}

bool tensor_lies_in_file(const optp_tensor *tensor)
{
    const tensor_record *base = base_of(tensor);
    return base->origin && base->origin->storage && tensor->dtype != OPTP_STRING &&
           optp_tensor_bytes(tensor);
}

const deferral *tensor_deferral(const optp_tensor *tensor)
{
    const tensor_record *base = base_of(tensor);
    return base->origin && !base->elements ? base->origin->deferral : NULL;
}

const optp_tensor *tensor_in_any_order(const optp_tensor *tensor)
{
    return tensor_deferral(tensor) ? tensor_deferral(tensor)->source : tensor;
}

static const void *produced(optp_arena *arena, const byte_source *bytes)
{
    void *elements = arena_take(arena, bytes->size);
    bytes->produce(bytes->user, 0, bytes->size, elements);
    return elements;
}

static const void *decoded(tensor_record *tensor)
{
    ENTER_API(tensor->arena->context, NULL);
    const tensor_origin *origin = tensor->origin;
    return origin->deferral ? produced(tensor->arena, &origin->deferral->bytes)
                            : origin->storage->decode(tensor);
}

const void *optp_tensor_bytes(const optp_tensor *tensor)
{
    tensor_record *base = base_of(tensor);
    if (!base->elements && base->origin && !base->opaque)
        base->elements = decoded(base);
    return base->elements;
}

void *optp_tensor_data(optp_tensor *tensor)
{
    return (void *)record_of(tensor)->elements;
}

static void release_range(const optp_tensor *tensor, size_t offset, size_t size)
{
    const tensor_record *base = base_of(tensor);
    if (base->origin && base->origin->storage)
        base->origin->storage->release(base, offset, size);
}

void tensor_release(const optp_tensor *tensor)
{
    enum { WORTH_RELEASING = 16 << 10 };
    if (optp_tensor_size(tensor) >= WORTH_RELEASING)
        release_range(tensor, 0, optp_tensor_size(tensor));
}

// Whether it belongs to a context or a model, rather than to some step of work on one.
static bool is_lasting(const optp_arena *arena)
{
    return arena == &arena->context->arena || arena->parent == &arena->context->arena;
}

static bool outlasts(const optp_arena *owner, const optp_arena *arena)
{
    if (owner == &arena->context->arena || (is_lasting(owner) && !is_lasting(arena)))
        return true;
    while (arena && arena != owner)
        arena = arena->parent;
    return arena;
}

bool tensor_outlasts(const optp_tensor *tensor, const optp_arena *arena)
{
    return outlasts(base_of(tensor)->arena, arena) && outlasts(record_of(tensor)->arena, arena);
}

// The items of a sequence are passed through `carry`.
static const void *copy_elements(optp_arena *arena, const optp_tensor *tensor,
                                 const optp_tensor *(*carry)(optp_arena *, const optp_tensor *))
{
    if (tensor_deferral(tensor))
        return produced(arena, &tensor_deferral(tensor)->bytes);
    const void *elements = optp_tensor_bytes(tensor);
    if (tensor->dtype == OPTP_STRING) {
        optp_text *texts = arena_copy(arena, elements, optp_tensor_size(tensor));
        for (int64_t i = 0; i < tensor->count; i++)
            texts[i].bytes = arena_string(arena, texts[i].bytes, texts[i].size);
        return texts;
    }
    if (tensor->dtype == OPTP_NESTED) {
        const optp_tensor **items = arena_copy(arena, elements, optp_tensor_size(tensor));
        for (int64_t i = 0; i < tensor->count; i++)
            items[i] = carry(arena, items[i]);
        return items;
    }
    return arena_copy(arena, elements, optp_tensor_size(tensor));
}

const optp_tensor *tensor_copy(optp_arena *arena, const optp_tensor *tensor)
{
    tensor_record *copy = tensor_record_create(arena, tensor->dtype, tensor->rank, tensor->dims);
    copy->elements = copy_elements(arena, tensor, tensor_copy);
    return &copy->head;
}

static const void *keep_elements(optp_arena *arena, const tensor_record *base)
{
    const void *elements = optp_tensor_bytes(&base->head);
    bool is_flat = base->head.dtype != OPTP_STRING && base->head.dtype != OPTP_NESTED;
    if (is_flat &&
        (base->borrowed || (!is_lasting(base->arena) && arena_adopt(arena, base->arena, elements))))
        return elements;
    return copy_elements(arena, &base->head, tensor_keep);
}

const optp_tensor *tensor_keep(optp_arena *arena, const optp_tensor *tensor)
{
    if (tensor_outlasts(tensor, arena))
        return tensor;
    const tensor_record *base = base_of(tensor);
    tensor_record *kept = tensor_record_create(arena, tensor->dtype, tensor->rank, tensor->dims);
    if (outlasts(base->arena, arena)) {
        kept->base = base;
    } else {
        kept->elements = keep_elements(arena, base);
        kept->borrowed = base->borrowed;
    }
    return &kept->head;
}

// A piece at a time, so that comparing two large weights does not bring both into memory.
static bool bytes_equal(const optp_tensor *a, const optp_tensor *b)
{
    enum { PIECE = 1 << 20 };
    const char *left = optp_tensor_bytes(a), *right = optp_tensor_bytes(b);
    size_t size = optp_tensor_size(a);
    for (size_t done = 0; left != right && done < size; done += PIECE) {
        size_t length = size - done < PIECE ? size - done : PIECE;
        if (memcmp(left + done, right + done, length) != 0)
            return false;
        if (size > PIECE) {
            release_range(a, done, length);
            release_range(b, done, length);
        }
    }
    return true;
}

bool optp_tensor_equal(const optp_tensor *a, const optp_tensor *b)
{
    if (a == b || !a || !b || record_of(a)->opaque || record_of(b)->opaque)
        return a == b;
    if (a->dtype != b->dtype || a->rank != b->rank || a->count != b->count ||
        (a->rank > 1 && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) != 0))
        return false;
    if (a->dtype != OPTP_STRING && a->dtype != OPTP_NESTED)
        return bytes_equal(a, b);
    const optp_tensor *const *left = optp_tensor_bytes(a), *const *right = optp_tensor_bytes(b);
    for (int64_t i = 0; i < a->count; i++)
        if (a->dtype == OPTP_STRING ? !texts_equal(optp_text_at(a, i), optp_text_at(b, i))
                                    : !optp_tensor_equal(left[i], right[i]))
            return false;
    return true;
}

uint64_t optp_tensor_hash(const optp_tensor *tensor, size_t byte_limit)
{
    uint64_t hash = optp_hash(tensor->dims, (size_t)tensor->rank * sizeof *tensor->dims,
                              (uint64_t)tensor->dtype);
    size_t size = optp_tensor_size(tensor), length = size < byte_limit ? size : byte_limit;
    if (!length || record_of(tensor)->opaque || tensor->dtype == OPTP_NESTED)
        return hash;
    if (tensor->dtype == OPTP_STRING) {
        for (size_t i = 0; i < length / sizeof(optp_text); i++) {
            optp_text text = optp_text_at(tensor, (int64_t)i);
            hash = optp_hash(text.bytes, text.size, hash);
        }
        return hash;
    }
    char start[64];
    const deferral *deferred = length <= sizeof start ? tensor_deferral(tensor) : NULL;
    if (deferred)
        deferred->bytes.produce(deferred->bytes.user, 0, length, start);
    hash = optp_hash(deferred ? start : optp_tensor_bytes(tensor), length, hash);
    tensor_release(tensor);
    return hash;
}

bool optp_tensor_is_text(const optp_tensor *tensor, const char *text)
{
    return tensor && tensor->dtype == OPTP_STRING && tensor->count == 1 &&
           texts_equal(optp_text_at(tensor, 0), (optp_text){text, strlen(text)});
}

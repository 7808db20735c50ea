// A mutator for the targets that read text. Changing a whole word or number keeps the syntax, so
// far more inputs reach the passes than with changed bytes alone.
#include <ctype.h>
#include <stdlib.h>

#include "harness.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

static const char numbers[] =
    "0 0 0 1 1 1 -1 -1 2 2 -2 3 -3 4 5 7 8 11 13 16 17 18 23 65 255 1025 65536 1000000 2147483647 "
    "-2147483648 4294967296 1099511627776 4611686018427387904 9223372036854775807 "
    "-9223372036854775807 -9223372036854775808 0.5 1e38 -1e38 1e-45";
static const char dtypes[] = "float double float16 bfloat16 int8 uint8 int32 int64 uint64 bool "
                             "string int4 complex64 float8e4m3fn";

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

static bool is_word_at(optp_text word, const char *text, size_t size, size_t at)
{
    size_t end = at + word.size;
    return end <= size && memcmp(text + at, word.bytes, word.size) == 0 &&
           (at == 0 || !is_in_word(text[at - 1])) && (end == size || !is_in_word(text[end]));
}

static optp_text any_word(const char *text, size_t size, unsigned *seed)
{
    size_t start = (size_t)rand_r(seed) % size;
    while (start + 1 < size && !is_in_word(text[start]))
        start++;
    size_t end = start + 1;
    while (start > 0 && is_in_word(text[start - 1]))
        start--;
    while (end < size && is_in_word(text[end]))
        end++;
    return (optp_text){text + start, end - start};
}

static optp_text any_op(unsigned *seed)
{
    static optp_context *context;
    static int count;
    if (!context)
        context = optp_context_create(NULL);
    while (optp_registered_op(context, count))
        count++;
    const char *name = optp_registered_op(context, rand_r(seed) % count);
    return (optp_text){name, strlen(name)};
}

// A number for a number, a dtype for a dtype, an op for an op, or another name of the input.
static optp_text word_like(optp_text word, const char *text, size_t size, unsigned *seed)
{
    unsigned char first = (unsigned char)*word.bytes;
    if (isdigit(first) || first == '-')
        return any_word(numbers, strlen(numbers), seed);
    if (word.size > 3 && memmem(dtypes, sizeof dtypes, word.bytes, word.size))
        return any_word(dtypes, strlen(dtypes), seed);
    if (isupper(first) && rand_r(seed) % 2)
        return any_op(seed);
    for (int tries = 0; tries < 16; tries++) {
        optp_text other = any_word(text, size, seed);
        if (isupper(first) ? isupper((uint8_t)*other.bytes) : islower((uint8_t)*other.bytes))
            return other;
    }
    return word;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    enum { LONGEST_WORD = 64 };
    char copies[2][LONGEST_WORD];
    if (size == 0 || rand_r(&seed) % 3 == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    const char *text = (const char *)data;
    optp_text old = any_word(text, size, &seed), heir = word_like(old, text, size, &seed);
    if (old.size > LONGEST_WORD || heir.size > LONGEST_WORD)
        return LLVMFuzzerMutate(data, size, max_size);
    size_t start = (size_t)(old.bytes - text);
    old.bytes = memcpy(copies[0], old.bytes, old.size);
    heir.bytes = memcpy(copies[1], heir.bytes, heir.size);

    // A length or a dtype that changes everywhere leaves the model consistent.
    bool everywhere = rand_r(&seed) % 3 == 0;
    for (size_t at = everywhere ? 0 : start; at <= (everywhere ? size : start); at++) {
        if (!is_word_at(old, text, size, at) || size - old.size + heir.size > max_size)
            continue;
        memmove(data + at + heir.size, data + at + old.size, size - at - old.size);
        memcpy(data + at, heir.bytes, heir.size);
        size = size - old.size + heir.size;
        at += heir.size;
    }
    return size;
}

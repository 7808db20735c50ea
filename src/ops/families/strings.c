// Ops on strings. Case and white space are handled for ASCII only, where locales agree.
#include <string.h>

#include "ops/operands.h"
#include "ops/texts.h"

static char *new_bytes(optp_call *call, size_t size)
{
    return optp_tensor_data(new_tensor(call, OPTP_UINT8, 1, &(int64_t){(int64_t)size + 1}));
}

static void compute_string_concat(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    for (int64_t i = 0; i < result->count; i++) {
        optp_text a = broadcast_text(call, 0, result, i), b = broadcast_text(call, 1, result, i);
        char *bytes = new_bytes(call, a.size + b.size);
        memcpy(bytes, a.bytes, a.size);
        memcpy(bytes + a.size, b.bytes, b.size);
        set_text(call, result, i, (optp_text){bytes, a.size + b.size});
    }
}

static void expect_printable_ascii(optp_call *call, optp_text text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.bytes[i] < ' ' || text.bytes[i] > '~')
            optp_give_up(call, "runtimes differ on this character");
}

// StringSplit

static optp_text text_after(optp_text text, size_t count)
{
    return (optp_text){text.bytes + count, text.size - count};
}

// Returns the number of parts, and stores them in `parts` from `first` on, if that is given.
static int64_t split_text(optp_call *call, optp_text rest, optp_tensor *parts, int64_t first)
{
    optp_text delimiter = {"", 0};
    if (optp_has_arg(call, "delimiter"))
        delimiter = text_element(call, optp_arg(call, "delimiter"), 0);
    bool by_spaces = delimiter.size == 0;
    int64_t limit = optp_arg_int(call, "maxsplit", INT64_MAX), count = 0;
    if (limit < 0 || (rest.size == 0 && !by_spaces))
        optp_give_up(call, "runtimes differ on an empty string or a negative limit");
    if (by_spaces) {
        expect_printable_ascii(call, rest);
        delimiter = (optp_text){" ", 1};
    }
    for (;;) {
        while (by_spaces && rest.size > 0 && rest.bytes[0] == ' ')
            rest = text_after(rest, 1);
        if (by_spaces && rest.size == 0)
            return count;
        const char *end =
            count < limit ? memmem(rest.bytes, rest.size, delimiter.bytes, delimiter.size) : NULL;
        optp_text part = {rest.bytes, end ? (size_t)(end - rest.bytes) : rest.size};
        if (by_spaces && part.bytes[part.size - 1] == ' ')
            optp_give_up(call, "runtimes differ on spaces that end the last part");
        if (parts)
            set_text(call, parts, first + count, part);
        count++;
        if (!end)
            return count;
        rest = text_after(rest, part.size + delimiter.size);
    }
}

static void infer_string_split(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    set_dims(call, 1, &shape);
    insert_dim(call, &shape, shape.rank, optp_dim_unknown());
    set_dims(call, 0, &shape);
}

static void compute_string_split(optp_call *call)
{
    const optp_tensor *input = optp_input(call, 0);
    optp_tensor *counts = optp_output(call, 1);
    int64_t dims[OPTP_MAX_RANK], widest = 0;
    for (int64_t i = 0; i < input->count; i++) {
        int64_t count = split_text(call, text_element(call, input, i), NULL, 0);
        widest = count > widest ? count : widest;
        if (counts)
            optp_write_ints(counts, i, 1, &count);
    }
    for (int axis = 0; axis <= input->rank; axis++)
        dims[axis] = axis < input->rank ? input->dims[axis] : widest;
    optp_tensor *parts = optp_output_shaped(call, 0, input->rank + 1, dims);
    for (int64_t i = 0; i < input->count; i++)
        split_text(call, text_element(call, input, i), parts, i * widest);
}

// StringNormalizer

// Moves the letters from `from` on, 'a' or 'A', to the other case.
static optp_text with_case_changed(optp_call *call, optp_text text, char from)
{
    char *bytes = new_bytes(call, text.size);
    for (size_t i = 0; i < text.size; i++) {
        char c = text.bytes[i];
        bytes[i] = c >= from && c < from + 26 ? (char)(c ^ ('a' ^ 'A')) : c;
    }
    return (optp_text){bytes, text.size};
}

static optp_text comparable_word(optp_call *call, optp_text word)
{
    expect_printable_ascii(call, word);
    return optp_arg_int(call, "is_case_sensitive", 0) ? word : with_case_changed(call, word, 'A');
}

static optp_map *stop_words(optp_call *call)
{
    optp_map *set = optp_map_create(optp_call_arena(call));
    const optp_tensor *words = optp_has_arg(call, "stopwords") ? optp_arg(call, "stopwords") : NULL;
    for (int64_t i = 0; words && i < words->count; i++) {
        optp_text word = comparable_word(call, text_element(call, words, i));
        *optp_map_slot(set, word.bytes, word.size) = set;
    }
    return set;
}

static void infer_string_normalizer(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    if (shape.rank != 1 && (shape.rank != 2 || optp_dim_differ(shape.dims[0], optp_dim_of(1))))
        optp_give_up(call, "the operand is not one row");
    shape.dims[shape.rank - 1] = optp_dim_unknown();
    set_dims(call, 0, &shape);
}

static void compute_string_normalizer(optp_call *call)
{
    const optp_tensor *input = optp_input(call, 0);
    if (optp_has_arg(call, "locale") || input->count == 0)
        optp_give_up(call, "runtimes differ on locales and on empty operands");
    optp_map *dropped = stop_words(call);
    optp_text *kept = OPTP_TEMPORARY(call, optp_text, input->count);
    int64_t count = 0;
    for (int64_t i = 0; i < input->count; i++) {
        optp_text word = text_element(call, input, i), key = comparable_word(call, word);
        if (word.size == 0 || memchr(word.bytes, ' ', word.size))
            optp_give_up(call, "runtimes differ on what is not one word");
        if (optp_arg_is(call, "case_change_action", "LOWER"))
            word = with_case_changed(call, word, 'A');
        else if (optp_arg_is(call, "case_change_action", "UPPER"))
            word = with_case_changed(call, word, 'a');
        if (!optp_map_get(dropped, key.bytes, key.size))
            kept[count++] = word;
    }
    // With nothing left, the result is one empty string.
    int64_t dims[] = {1, count > 0 ? count : 1};
    optp_tensor *result = optp_output_shaped(call, 0, input->rank, dims + 2 - input->rank);
    for (int64_t i = 0; i < count; i++)
        set_text(call, result, i, kept[i]);
}

// TfIdfVectorizer

static void infer_vectorizer(optp_call *call)
{
    optp_set_dtype(call, 0, OPTP_FLOAT);
    dim_list shape = dims_of_input(call, 0);
    optp_ints places = optp_arg_ints(call, "ngram_indexes");
    int64_t last = -1;
    for (int i = 0; i < places.count; i++) {
        if (places.at[i] < 0 || places.at[i] >= INT32_MAX)
            optp_give_up(call, "a place in the result is out of range");
        last = places.at[i] > last ? places.at[i] : last;
    }
    if (shape.rank != 1 && shape.rank != 2)
        optp_give_up(call, "the rank is wrong");
    shape.dims[shape.rank - 1] = optp_dim_of(last + 1);
    set_dims(call, 0, &shape);
}

// The pool of n-grams, as a tree with a level for each token.
typedef struct {
    optp_map *next;
    const int64_t *place; // in the result, if an n-gram ends here
} ngram;

static ngram *next_ngram(optp_call *call, ngram *prefix, const optp_tensor *tokens, int64_t index,
                         bool adds)
{
    enum { STEPS_TO_FIND = 50, STEPS_TO_ADD = 1000 };
    optp_spend(call, adds ? STEPS_TO_ADD : STEPS_TO_FIND);
    bool is_text = tokens->dtype == OPTP_STRING;
    int64_t number = is_text ? 0 : optp_int_at(tokens, index);
    optp_text key = is_text ? text_element(call, tokens, index)
                            : (optp_text){(const char *)&number, sizeof number};
    if (!adds)
        return prefix->next ? optp_map_get(prefix->next, key.bytes, key.size) : NULL;
    if (!prefix->next)
        prefix->next = optp_map_create(optp_call_arena(call));
    void **slot = optp_map_slot(prefix->next, key.bytes, key.size);
    return *slot ? *slot : (*slot = OPTP_TEMPORARY(call, ngram, 1));
}

static ngram read_pool(optp_call *call, bool of_strings)
{
    const optp_tensor *pool = optp_arg(call, of_strings ? "pool_strings" : "pool_int64s");
    optp_ints starts = optp_arg_ints(call, "ngram_counts");
    optp_ints places = optp_arg_ints(call, "ngram_indexes");
    ngram root = {0};
    int used = 0;
    for (int n = 1; n <= starts.count; n++) {
        int64_t at = starts.at[n - 1], end = n < starts.count ? starts.at[n] : pool->count;
        if (at < 0 || end < at || end > pool->count || (end - at) % n != 0 ||
            (end - at) / n > places.count - used)
            optp_give_up(call, "the pool does not match its counts");
        while (at < end) {
            ngram *gram = &root;
            for (int k = 0; k < n; k++)
                gram = next_ngram(call, gram, pool, at++, true);
            if (gram->place)
                optp_give_up(call, "an n-gram is listed twice");
            gram->place = &places.at[used++];
        }
    }
    return root;
}

static void count_ngrams(optp_call *call, ngram *pool, int64_t first, int64_t end, double *counts)
{
    const optp_tensor *tokens = optp_input(call, 0);
    int64_t shortest = optp_arg_int(call, "min_gram_length", 1);
    int64_t longest = optp_arg_int(call, "max_gram_length", 1);
    int64_t skips = optp_arg_int(call, "max_skip_count", 0);
    for (int64_t skip = 0; skip <= skips && skip < end - first && (skip == 0 || longest > 1);
         skip++) {
        for (int64_t start = first; start < end; start++) {
            ngram *gram = pool;
            for (int64_t n = 1, at = start; gram && n <= longest && at < end; n++, at += skip + 1) {
                gram = next_ngram(call, gram, tokens, at, false);
                // A single token skips nothing, so it counts once.
                if (gram && gram->place && n >= shortest && (n > 1 || skip == 0))
                    counts[*gram->place]++;
            }
        }
    }
}

static void compute_vectorizer(optp_call *call)
{
    const optp_tensor *tokens = optp_input(call, 0);
    optp_tensor *result = optp_output(call, 0);
    if (!optp_arg_is(call, "mode", "TF") || tokens->count == 0 || result->count == 0)
        optp_give_up(call, "only plain counts of some tokens are supported");
    ngram pool = read_pool(call, tokens->dtype == OPTP_STRING);
    int64_t length = tokens->dims[tokens->rank - 1], width = result->dims[result->rank - 1];
    double *counts = OPTP_TEMPORARY(call, double, result->count);
    for (int64_t row = 0; row * length < tokens->count; row++)
        count_ngrams(call, &pool, row * length, (row + 1) * length, counts + row * width);
    optp_write_floats(result, 0, result->count, counts);
}

// clang-format off
OP_FAMILY(strings,
    {"StringConcat", OPTP_ELEMENTWISE | OPTP_EXACT, infer_broadcast, compute_string_concat},
    {"StringSplit", OPTP_EXACT, infer_string_split, compute_string_split},
    {"StringNormalizer", OPTP_EXACT, infer_string_normalizer, compute_string_normalizer},
    {"RegexFullMatch", OPTP_ELEMENTWISE | OPTP_EXACT, infer_like_input},
    {"TfIdfVectorizer", 0, infer_vectorizer, compute_vectorizer});

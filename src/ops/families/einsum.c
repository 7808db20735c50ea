// Einsum, computed as a chain of batched matrix products.
#include <string.h>

#include "ops/matrix.h"
#include "ops/ranked.h"

// A letter is its own label. The axes under an ellipsis have the labels below OPTP_MAX_RANK.
enum { LABEL_LIMIT = 128 };

typedef struct {
    int count;
    unsigned char at[OPTP_MAX_RANK];
} labels;

typedef struct {
    labels *inputs, output;
    int occurrences[LABEL_LIMIT];
    optp_dim lengths[LABEL_LIMIT];
} equation;

static void add_label(optp_call *call, labels *term, int label)
{
    expect(call, term->count < OPTP_MAX_RANK, "the rank is too high");
    term->at[term->count++] = (unsigned char)label;
}

static bool has_label(const labels *term, int label)
{
    return memchr(term->at, label, (size_t)term->count);
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool skip(const char **text, const char *token)
{
    size_t size = strlen(token);
    bool found = !strncmp(*text, token, size);
    *text += found ? size : 0;
    return found;
}

static int count_letters(const char *text)
{
    int count = 0;
    for (; is_letter(*text) || *text == '.'; text++)
        count += *text != '.';
    return count;
}

static labels read_term(optp_call *call, const char **text, int ellipsis_rank)
{
    labels term = {0};
    for (;;) {
        if (skip(text, "..."))
            for (int i = OPTP_MAX_RANK - ellipsis_rank; i < OPTP_MAX_RANK; i++)
                add_label(call, &term, i);
        else if (is_letter(**text))
            add_label(call, &term, *(*text)++);
        else
            return term;
    }
}

static const char *equation_text(optp_call *call)
{
    optp_text given = text_arg(call, "equation");
    expect(call, given.size <= INT16_MAX, "the equation is too long");
    char *text = OPTP_TEMPORARY(call, char, (int64_t)given.size + 1), *end = text;
    for (size_t i = 0; i < given.size; i++)
        if (given.bytes[i] != ' ')
            *end++ = given.bytes[i];
    return text;
}

static void read_input(optp_call *call, equation *e, int index, const char **text)
{
    int letters = count_letters(*text), rank = input_rank(call, index);
    bool has_ellipsis = strcspn(*text, ".") < strcspn(*text, ",-");
    expect(call, !has_ellipsis || rank >= letters, "a rank is unknown or too low");
    const labels *term = e->inputs + index;
    e->inputs[index] = read_term(call, text, has_ellipsis ? rank - letters : 0);
    const optp_dim *dims = expected_dims(call, index, term->count);
    for (int i = 0; i < term->count; i++) {
        optp_dim joined[OPTP_MAX_RANK] = {dims[i]};
        if (e->occurrences[term->at[i]]++)
            optp_broadcast(call, &(int){1}, joined, 1, &e->lengths[term->at[i]]);
        e->lengths[term->at[i]] = joined[0];
    }
}

static equation *read_equation(optp_call *call)
{
    equation *e = OPTP_TEMPORARY(call, equation, 1);
    e->inputs = OPTP_TEMPORARY(call, labels, optp_input_count(call));
    const char *text = equation_text(call);
    for (int i = 0; i < optp_input_count(call); i++) {
        expect(call, i == 0 || skip(&text, ","), "the equation has too few terms");
        read_input(call, e, i, &text);
    }
    int ellipsis_rank = 0;
    for (int label = 0; label < OPTP_MAX_RANK; label++)
        ellipsis_rank += e->occurrences[label] > 0;
    if (skip(&text, "->")) {
        e->output = read_term(call, &text, ellipsis_rank);
    } else {
        for (int label = 0; label < LABEL_LIMIT; label++)
            if (label < OPTP_MAX_RANK ? e->occurrences[label] : e->occurrences[label] == 1)
                add_label(call, &e->output, label);
        expect(call,
               e->output.count == ellipsis_rank || e->output.at[ellipsis_rank] >= 'a' ||
                   e->output.at[e->output.count - 1] < 'a',
               "runtimes differ on the order of capital letters");
    }
    expect(call, !*text, "the equation is malformed");
    for (int i = 0; i < e->output.count; i++)
        expect(call,
               e->occurrences[e->output.at[i]] && !memchr(e->output.at, e->output.at[i], (size_t)i),
               "a label of the result is new or repeated");
    return e;
}

static void infer_einsum(optp_call *call)
{
    const equation *e = read_equation(call);
    optp_dim dims[OPTP_MAX_RANK];
    for (int i = 0; i < e->output.count; i++)
        dims[i] = e->lengths[e->output.at[i]];
    optp_set_shape(call, 0, e->output.count, dims);
}

typedef struct {
    labels labels;
    numbers x; // with an axis for each label
} factor;

// With these axes in this order: takes diagonals, and repeats along the axes that it lacks.
static numbers arranged(optp_call *call, const equation *e, const factor *f, const labels *order)
{
    strided_layout dense = dense_layout(f->x.rank, f->x.dims), layout = {0};
    int64_t dims[OPTP_MAX_RANK];
    for (int i = 0; i < order->count; i++) {
        dims[i] = e->lengths[order->at[i]].offset;
        for (int axis = 0; axis < f->x.rank; axis++)
            if (f->labels.at[axis] == order->at[i] && f->x.dims[axis] > 1)
                layout.strides[i] += dense.strides[axis];
    }
    return gather_numbers(call, f->x, &layout, order->count, dims);
}

static labels joined(optp_call *call, labels first, const labels *second, const labels *third)
{
    for (int i = 0; i < second->count + third->count; i++)
        add_label(call, &first, i < second->count ? second->at[i] : third->at[i - second->count]);
    return first;
}

// Sums over the labels that neither the result nor a later operand has.
static factor contract(optp_call *call, const equation *e, const factor *a, const factor *b)
{
    labels batch = {0}, left = {0}, right = {0}, summed = {0};
    for (int label = 0; label < LABEL_LIMIT; label++) {
        bool in_a = has_label(&a->labels, label), in_b = has_label(&b->labels, label);
        bool needed = e->occurrences[label] || has_label(&e->output, label);
        if (in_a || in_b)
            add_label(call, !needed ? &summed : !in_b ? &left : !in_a ? &right : &batch, label);
    }
    labels a_order = joined(call, batch, &left, &summed);
    labels b_order = joined(call, batch, &summed, &right);
    numbers x = arranged(call, e, a, &a_order), w = arranged(call, e, b, &b_order);

    factor y = {joined(call, batch, &left, &right)};
    int64_t dims[OPTP_MAX_RANK];
    for (int i = 0; i < y.labels.count; i++)
        dims[i] = e->lengths[y.labels.at[i]].offset;
    y.x = zero_numbers(call, y.labels.count, dims);
    int middle = batch.count + left.count;
    int64_t batches = axis_span(x, 0, batch.count), m = axis_span(x, batch.count, middle);
    int64_t k = axis_span(x, middle, x.rank), n = axis_span(y.x, middle, y.x.rank);
    expect_exact_sums(call, largest_magnitude(x) * largest_magnitude(w) * (double)k);
    multiplier plan = plan_products(call, m, n, k, (double)batches);
    for (int64_t i = 0; i < batches; i++)
        multiply_add(&plan, y.x.at + i * m * n, matrix_of(x.at + i * m * k, k),
                     matrix_of(w.at + i * k * n, n));
    return y;
}

static factor take_operand(optp_call *call, equation *e, int index)
{
    factor f = {e->inputs[index], input_numbers(call, index)};
    for (int i = 0; i < f.labels.count; i++)
        e->occurrences[f.labels.at[i]]--;
    return f;
}

static void compute_einsum(optp_call *call)
{
    equation *e = read_equation(call);
    factor product = take_operand(call, e, 0), one = {.x = {.count = 1, .at = &(double){1}}};
    if (optp_input_count(call) == 1)
        product = contract(call, e, &product, &one);
    for (int i = 1; i < optp_input_count(call); i++) {
        factor next = take_operand(call, e, i);
        product = contract(call, e, &product, &next);
    }
    store_numbers(call, 0, arranged(call, e, &product, &e->output));
}

OP_FAMILY(einsum, {"Einsum", 0, infer_einsum, compute_einsum});

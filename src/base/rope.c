// Output made of its own bytes and of borrowed runs.
#include "base/rope.h"

enum {
    SMALLEST_LOAN = 16 << 10,
    PIECE_SIZE = 2 << 20, // bounds the memory that copying from file to file takes
};

void rope_make_room(rope *self, size_t size)
{
    size_t capacity = 2 * (self->own_size + size) + 4096;
    char *larger = arena_take(self->arena, capacity);
    if (self->own) {
        memcpy(larger, self->own, self->own_size);
        arena_discard(self->arena, self->own);
    }
    self->own = larger;
    self->capacity = capacity;
}

void rope_borrow(rope *self, const void *bytes, size_t size, const file_view *file)
{
    if (size < SMALLEST_LOAN) {
        rope_add(self, bytes, size);
        return;
    }
    *APPEND(self->arena, self->loans, self->loan_count) =
        (rope_loan){self->own_size, {bytes, size}, file};
    self->loaned_size += size;
}

void rope_promise(rope *self, const byte_source *source)
{
    *APPEND(self->arena, self->loans, self->loan_count) =
        (rope_loan){self->own_size, {NULL, source->size}, .source = source};
    self->loaned_size += source->size;
}

void rope_insert(rope *self, size_t at, const void *bytes, size_t size)
{
    size_t moved = self->own_size - at;
    rope_add(self, bytes, size);
    memmove(self->own + at + size, self->own + at, moved);
    memcpy(self->own + at, bytes, size);
    for (int i = self->loan_count - 1; i >= 0 && self->loans[i].at >= at; i--)
        self->loans[i].at += size;
}

static char *room_for_pieces(const rope *self)
{
    size_t size = 0;
    for (int i = 0; i < self->loan_count; i++)
        if (self->loans[i].source && self->loans[i].source->piece_size > size)
            size = self->loans[i].source->piece_size;
    return arena_take(self->arena, size);
}

// Past the last loan stands an empty one, which the rope's last bytes come before.
static rope_loan loan_at(const rope *self, int index)
{
    return index < 0                  ? (rope_loan){0}
           : index < self->loan_count ? self->loans[index]
                                      : (rope_loan){self->own_size};
}

rope_part rope_whole(const rope *self)
{
    return (rope_part){self, 0, self->loan_count + 1, 0, room_for_pieces(self)};
}

rope_part rope_halve(rope_part *whole)
{
    const rope *self = whole->rope;
    rope_part rest = rope_whole(self);
    uint64_t loaned = 0;
    while (rest.first_loan < self->loan_count &&
           2 * loaned + self->loans[rest.first_loan].run.size < self->loaned_size)
        loaned += self->loans[rest.first_loan++].run.size;
    rest.offset = loaned + loan_at(self, rest.first_loan - 1).at;
    whole->end_loan = rest.first_loan;
    return rest;
}

static void visit_loan(const rope_loan *loan, char *room, rope_visitor *visit, void *user)
{
    const byte_source *source = loan->source;
    size_t most = source ? source->piece_size : PIECE_SIZE;
    for (size_t done = 0; done < loan->run.size; done += most) {
        size_t left = loan->run.size - done;
        optp_text piece = {source ? room : loan->run.bytes + done, left < most ? left : most};
        if (source)
            source->produce(source->user, done, piece.size, room);
        visit(user, piece);
        file_release(loan->file, piece.bytes, piece.size);
    }
}

// Those that come just before a loan.
static void visit_own_bytes(const rope *self, int loan, rope_visitor *visit, void *user)
{
    size_t first = loan_at(self, loan - 1).at, end = loan_at(self, loan).at;
    if (end > first)
        visit(user, (optp_text){self->own + first, end - first});
}

void rope_visit(const rope_part *part, rope_visitor *visit, void *user)
{
    for (int i = part->first_loan; i < part->end_loan; i++) {
        rope_loan loan = loan_at(part->rope, i);
        visit_own_bytes(part->rope, i, visit, user);
        visit_loan(&loan, part->piece, visit, user);
    }
}

static void copy_piece(void *user, optp_text piece)
{
    char **to = user;
    memcpy(*to, piece.bytes, piece.size);
    *to += piece.size;
}

void rope_copy(const rope *self, void *to)
{
    char *next = to;
    for (int i = 0; i <= self->loan_count; i++) {
        rope_loan loan = loan_at(self, i);
        visit_own_bytes(self, i, copy_piece, (void *)&next);
        if (loan.source) {
            loan.source->produce(loan.source->user, 0, loan.run.size, next);
            next += loan.run.size;
        } else {
            visit_loan(&loan, NULL, copy_piece, (void *)&next);
        }
    }
}

optp_text rope_flatten(optp_arena *arena, const rope *self)
{
    size_t size = rope_size(self);
    char *bytes = arena_take(arena, size);
    rope_copy(self, bytes);
    return (optp_text){bytes, size};
}

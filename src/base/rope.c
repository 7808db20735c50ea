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
    if (source->piece_size > self->piece_size) {
        arena_discard(self->arena, self->piece);
        self->piece_size = source->piece_size < PIECE_SIZE ? PIECE_SIZE : source->piece_size;
        self->piece = arena_take(self->arena, self->piece_size);
    }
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

static void visit_loan(const rope *self, const rope_loan *loan,
                       void (*visit)(void *user, optp_text piece), void *user)
{
    const byte_source *source = loan->source;
    size_t most = source ? source->piece_size : PIECE_SIZE;
    for (size_t done = 0; done < loan->run.size; done += most) {
        size_t left = loan->run.size - done;
        optp_text piece = {source ? self->piece : loan->run.bytes + done,
                           left < most ? left : most};
        if (source)
            source->produce(source->user, done, piece.size, self->piece);
        visit(user, piece);
        file_release(loan->file, piece.bytes, piece.size);
    }
}

void rope_visit(const rope *self, void (*visit)(void *user, optp_text piece), void *user)
{
    size_t shown = 0;
    for (int i = 0; i < self->loan_count; i++) {
        const rope_loan *loan = &self->loans[i];
        if (loan->at > shown)
            visit(user, (optp_text){self->own + shown, loan->at - shown});
        shown = loan->at;
        visit_loan(self, loan, visit, user);
    }
    if (self->own_size > shown)
        visit(user, (optp_text){self->own + shown, self->own_size - shown});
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
    rope_visit(self, copy_piece, (void *)&next);
}

optp_text rope_flatten(optp_arena *arena, const rope *self)
{
    size_t size = rope_size(self);
    char *bytes = arena_take(arena, size);
    rope_copy(self, bytes);
    return (optp_text){bytes, size};
}

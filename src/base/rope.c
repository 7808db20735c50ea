// Output made of its own bytes and of borrowed runs.
#include "base/rope.h"

#include <string.h>

enum {
    SMALLEST_LOAN = 16 << 10,
    PIECE_SIZE = 2 << 20, // bounds the memory that copying from file to file takes
};

static void make_room(rope *self, size_t size)
{
    size_t capacity = 2 * (self->own_size + size) + 4096;
    char *larger = OPTP_NEW(self->arena, char, capacity);
    if (self->own) {
        memcpy(larger, self->own, self->own_size);
        arena_discard(self->arena, self->own);
    }
    self->own = larger;
    self->capacity = capacity;
}

void rope_add(rope *self, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    if (size > self->capacity - self->own_size)
        make_room(self, size);
    memcpy(self->own + self->own_size, bytes, size);
    self->own_size += size;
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

void rope_insert(rope *self, size_t at, const void *bytes, size_t size)
{
    size_t moved = self->own_size - at;
    rope_add(self, bytes, size);
    memmove(self->own + at + size, self->own + at, moved);
    memcpy(self->own + at, bytes, size);
    for (int i = self->loan_count - 1; i >= 0 && self->loans[i].at >= at; i--)
        self->loans[i].at += size;
}

void rope_visit(const rope *self, void (*visit)(void *user, optp_text piece), void *user)
{
    size_t shown = 0;
    for (int i = 0; i < self->loan_count; i++) {
        const rope_loan *loan = &self->loans[i];
        if (loan->at > shown)
            visit(user, (optp_text){self->own + shown, loan->at - shown});
        shown = loan->at;
        for (size_t done = 0; done < loan->run.size; done += PIECE_SIZE) {
            size_t left = loan->run.size - done;
            optp_text piece = {loan->run.bytes + done, left < PIECE_SIZE ? left : PIECE_SIZE};
            visit(user, piece);
            file_release(loan->file, piece.bytes, piece.size);
        }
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
    char *bytes = optp_allocate(arena, size, 1);
    rope_copy(self, bytes);
    return (optp_text){bytes, size};
}

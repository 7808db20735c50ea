// Output made of its own bytes and of borrowed runs.
#include "base/rope.h"

#include <string.h>

enum {
    SMALLEST_LOAN = 16 << 10,
    PIECE_SIZE = 2 << 20, // bounds the memory that copying from file to file takes
};

static void make_room(rope *rope, size_t size)
{
    size_t capacity = 2 * (rope->own_size + size) + 4096;
    char *larger = OPTP_NEW(rope->arena, char, capacity);
    if (rope->own) {
        memcpy(larger, rope->own, rope->own_size);
        arena_discard(rope->arena, rope->own);
    }
    rope->own = larger;
    rope->capacity = capacity;
}

void rope_add(rope *rope, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    if (size > rope->capacity - rope->own_size)
        make_room(rope, size);
    memcpy(rope->own + rope->own_size, bytes, size);
    rope->own_size += size;
}

void rope_borrow(rope *rope, const void *bytes, size_t size, const file_view *file)
{
    if (size < SMALLEST_LOAN) {
        rope_add(rope, bytes, size);
        return;
    }
    *APPEND(rope->arena, rope->loans, rope->loan_count) =
        (rope_loan){rope->own_size, {bytes, size}, file};
    rope->loaned_size += size;
}

void rope_insert(rope *rope, size_t at, const void *bytes, size_t size)
{
    size_t moved = rope->own_size - at;
    rope_add(rope, bytes, size);
    memmove(rope->own + at + size, rope->own + at, moved);
    memcpy(rope->own + at, bytes, size);
    for (int i = rope->loan_count - 1; i >= 0 && rope->loans[i].at >= at; i--)
        rope->loans[i].at += size;
}

void rope_visit(const rope *rope, void (*visit)(void *user, optp_text piece), void *user)
{
    size_t shown = 0;
    for (int i = 0; i < rope->loan_count; i++) {
        const rope_loan *loan = &rope->loans[i];
        if (loan->at > shown)
            visit(user, (optp_text){rope->own + shown, loan->at - shown});
        shown = loan->at;
        for (size_t done = 0; done < loan->run.size; done += PIECE_SIZE) {
            size_t left = loan->run.size - done;
            optp_text piece = {loan->run.bytes + done, left < PIECE_SIZE ? left : PIECE_SIZE};
            visit(user, piece);
            file_release(loan->file, piece.bytes, piece.size);
        }
    }
    if (rope->own_size > shown)
        visit(user, (optp_text){rope->own + shown, rope->own_size - shown});
}

static void copy_piece(void *user, optp_text piece)
{
    char **to = user;
    memcpy(*to, piece.bytes, piece.size);
    *to += piece.size;
}

void rope_copy(const rope *rope, void *to)
{
    char *next = to;
    rope_visit(rope, copy_piece, (void *)&next);
}

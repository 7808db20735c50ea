// Writing a rope to a file, as fast as the file can be copied.
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "base/rope.h"

enum {
    // Blocks that lie in cache and are aligned in the file are written so much faster that it pays
    // for copying them together.
    BLOCK_SIZE = 256 << 10,

    // One thread then gathers or transposes weights while the kernel serves the other.
    WORTH_TWO_THREADS = 16 << 20,
};

typedef struct {
    rope_part part;
    int descriptor;
    bool is_file;
    char *block;
    size_t filled;
    uint64_t offset; // of the block
    int error;
} part_writer;

static void write_block(part_writer *w)
{
    for (size_t done = 0; done < w->filled && !w->error;) {
        const char *next = w->block + done;
        ssize_t written =
            w->is_file ? pwrite(w->descriptor, next, w->filled - done, (off_t)(w->offset + done))
                       : write(w->descriptor, next, w->filled - done);
        w->error = written < 0 && errno != EINTR ? errno : 0;
        done += written < 0 ? 0 : (size_t)written;
    }
    w->offset += w->filled;
    w->filled = 0;
}

static void add_piece(void *user, optp_text piece)
{
    part_writer *w = user;
    for (size_t done = 0, length; done < piece.size && !w->error; done += length) {
        size_t left = piece.size - done, room = BLOCK_SIZE - (w->offset + w->filled) % BLOCK_SIZE;
        length = left < room ? left : room;
        memcpy(w->block + w->filled, piece.bytes + done, length);
        w->filled += length;
        if (length == room)
            write_block(w);
    }
}

static void *write_part(void *user)
{
    part_writer *w = user;
    w->offset = w->part.offset;
    rope_visit(&w->part, add_piece, w);
    write_block(w);
    return NULL;
}

int rope_write(const rope *self, int descriptor, bool is_file)
{
    size_t block_size = rope_size(self) < BLOCK_SIZE ? rope_size(self) : BLOCK_SIZE;
    part_writer first = {rope_whole(self), descriptor, is_file,
                         arena_take(self->arena, block_size)};
    if (!is_file || self->loaned_size < WORTH_TWO_THREADS) {
        write_part(&first);
        return first.error;
    }
    part_writer second = {rope_halve(&first.part), descriptor, is_file,
                          arena_take(self->arena, block_size)};
    pthread_t thread;
    bool has_thread = pthread_create(&thread, NULL, write_part, &second) == 0;
    write_part(&first);
    if (has_thread)
        pthread_join(thread, NULL);
    else
        write_part(&second);
    return first.error ? first.error : second.error;
}

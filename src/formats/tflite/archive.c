// Finding a zip's directory, and shifting the offsets in it.
#include "formats/tflite/archive.h"

#include <string.h>

#include "base/error.h"

// Sizes of the two records, and where their fields are.
enum {
    END_SIZE = 22,
    END_DIRECTORY_SIZE = 12,
    END_DIRECTORY_OFFSET = 16,
    END_COMMENT_SIZE = 20,
    ENTRY_SIZE = 46,
    ENTRY_TEXT_SIZES = 28, // three of them
    ENTRY_OFFSET = 42,
};

static size_t number_at(optp_text zip, size_t at, size_t width)
{
    uint32_t number = 0;
    memcpy(&number, zip.bytes + at, width);
    return number;
}

static size_t next_entry(optp_text zip, size_t at)
{
    size_t next = at + ENTRY_SIZE;
    for (size_t i = 0; i < 3; i++)
        next += number_at(zip, at + ENTRY_TEXT_SIZES + 2 * i, 2);
    return next;
}

typedef struct {
    size_t start, end;   // of the entries; the end record follows
    size_t first_offset; // of the first file, as the zip counts
    size_t first_file;   // where that is
} directory;

static bool find_end_record(optp_text zip, size_t *at)
{
    for (size_t comment = 0; comment <= UINT16_MAX && END_SIZE + comment <= zip.size; comment++) {
        *at = zip.size - END_SIZE - comment;
        if (!memcmp(zip.bytes + *at, "PK\5\6", 4) &&
            number_at(zip, *at + END_COMMENT_SIZE, 2) == comment)
            return true;
    }
    return false;
}

static bool find_directory(optp_text zip, directory *found)
{
    if (!find_end_record(zip, &found->end))
        return false;
    size_t size = number_at(zip, found->end + END_DIRECTORY_SIZE, 4),
           offset = number_at(zip, found->end + END_DIRECTORY_OFFSET, 4);
    if (size > found->end)
        return false;
    size_t at = found->start = found->end - size;
    found->first_offset = offset;
    for (; at + ENTRY_SIZE <= found->end && !memcmp(zip.bytes + at, "PK\1\2", 4);
         at = next_entry(zip, at))
        if (number_at(zip, at + ENTRY_OFFSET, 4) < found->first_offset)
            found->first_offset = number_at(zip, at + ENTRY_OFFSET, 4);
    found->first_file = found->start - (offset - found->first_offset);
    return at == found->end && offset - found->first_offset <= found->start;
}

optp_text archive_find(optp_text file)
{
    directory found;
    if (!find_directory(file, &found))
        return (optp_text){0};
    return (optp_text){file.bytes + found.first_file, file.size - found.first_file};
}

static void shift(char *offset, uint64_t distance)
{
    uint32_t number;
    memcpy(&number, offset, sizeof number);
    number += (uint32_t)distance;
    memcpy(offset, &number, sizeof number);
}

optp_text archive_moved(optp_arena *arena, optp_text archive, uint64_t start)
{
    directory found;
    if (!find_directory(archive, &found) || start + archive.size > UINT32_MAX)
        fail(arena->context, OPTP_BAD_MODEL, "the zip of associated files cannot be moved");
    char *moved = arena_copy(arena, archive.bytes, archive.size);
    for (size_t at = found.start; at < found.end; at = next_entry(archive, at))
        shift(moved + at + ENTRY_OFFSET, start - found.first_offset);
    shift(moved + found.end + END_DIRECTORY_OFFSET, start - found.first_offset);
    return (optp_text){moved, archive.size};
}

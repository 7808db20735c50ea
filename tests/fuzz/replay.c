// Stands in for libFuzzer: gives each file that is named to a target, once.
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"

int main(int count, char **paths)
{
    static uint8_t bytes[1 << 20];
    for (int i = 1; i < count; i++) {
        FILE *file = fopen(paths[i], "rb");
        if (!file) {
            perror(paths[i]);
            return 1;
        }
        size_t size = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        puts(paths[i]);
        fflush(stdout);
        // A copy of the exact size lets the address sanitizer see a read past the end.
        uint8_t *exact = memcpy(malloc(size + !size), bytes, size);
        LLVMFuzzerTestOneInput(exact, size);
        free(exact);
    }
    return 0;
}

// Fuzzes the reader of the text format.
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_model("onnxtxt", data, size);
    return 0;
}

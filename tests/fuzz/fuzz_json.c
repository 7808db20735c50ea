// Fuzzes the reader of JSON graphs.
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_model("json", data, size);
    return 0;
}

// Fuzzes the reader of TFLite files.
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_model("tflite", data, size);
    return 0;
}

// Fuzzes the reader of ONNX files.
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_model("onnx", data, size);
    return 0;
}

"""Random ONNX graphs, and the trial that each is put to. bench/fuzz.py is the command."""

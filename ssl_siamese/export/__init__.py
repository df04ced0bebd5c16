"""A model as one ONNX file, which needs no PyTorch."""

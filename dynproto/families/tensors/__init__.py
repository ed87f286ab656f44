"""Tensors as NumPy arrays: ONNX, TensorFlow and gradient."""

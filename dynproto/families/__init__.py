"""TensorFlow, ONNX and gradient. The engine below knows none of them."""

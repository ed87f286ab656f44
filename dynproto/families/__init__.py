"""What dynproto knows about particular schemas: TensorFlow, ONNX and gradient."""

"""ONNX policies: playing one from any framework, and writing a torch module as one."""

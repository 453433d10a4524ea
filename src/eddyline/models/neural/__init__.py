"""A multilayer perceptron that learns from a stream, and watches its own health."""

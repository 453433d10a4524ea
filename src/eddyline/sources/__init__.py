"""Files, pipes, frames and the simulator, as typed Arrow batches."""

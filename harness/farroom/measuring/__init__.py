"""One trial in one process: training under the meter, and evaluation."""

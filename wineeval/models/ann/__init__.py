"""Small batch-norm networks: compiled for the CPU, and stacked in torch for a CUDA card."""

"""What is fast: numba kernels on bare arrays, behind small typed functions."""

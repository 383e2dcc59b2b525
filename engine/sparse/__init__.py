"""Kernels on sparse matrices: products, paths and walks."""

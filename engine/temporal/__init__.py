"""Kernels on events in time order."""

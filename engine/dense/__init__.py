"""Kernels on dense arrays: vectors, trees and lists of scores."""

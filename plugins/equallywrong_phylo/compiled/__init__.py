"""What the Numba kernels are built from: decorators, SIMD vectors and random numbers."""

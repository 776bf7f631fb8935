"""How kernels are compiled, vectorised and kept on disk."""

"""How work runs: threads, the cluster, memory, checkpoints and compiled kernels."""

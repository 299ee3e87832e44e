"""The speed-ups on a GPU.

At the paper's batch size a step is hundreds of small kernels, and launching them takes longer than
running them. A CUDA graph launches them all at once.
"""

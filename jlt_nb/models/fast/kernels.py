"""A linear layer's products on few rows, in one pass over its weights.

A BLAS waits for the weights, copies them, and only then multiplies. At batch 4 that is up to half
of its time. These kernels fetch the next weights while they multiply. Each keeps a tile of
4 × 3 vectors of sums, which with its operands fills AVX2's 16 registers.

Arrays are contiguous float32. The layer's inputs are a multiple of `TILE`, and it has at least 4
outputs. `products.py` sees to that. Sums are in a fixed order for a given number of threads.
"""

from typing import Any

import numba
import numpy as np
from numba import prange

from jlt_nb.models.fast.vectors import (
    LANES,
    add,
    fma,
    load,
    over,
    prefetch,
    root,
    spread,
    store,
    times,
    total,
    zeros,
)

TILE, LINE = 4 * LANES, 16  # floats; a tile's width, and a cache line
DEPTH = 64  # rows of weights whose columns `backward` copies into the first-level cache
GROUP = 6  # rows of weights for which `update` reads the inputs once

_inline = numba.njit(forceinline=True, _nrt=False)
_kernel = numba.njit(parallel=True, cache=True, error_model="numpy")


@_inline
def _loads(array: Any, at: int, step: int) -> Any:
    return load(array, at), load(array, at + step), load(array, at + 2 * step)


@_inline
def _spreads(array: Any, at: int, step: int) -> Any:
    return spread(array, at), spread(array, at + step), spread(array, at + 2 * step)


@_inline
def _filled(vector: Any) -> Any:
    three = vector, vector, vector
    return three, three, three, three


@_inline
def _tile(array: Any, at: int, width: int) -> Any:
    """Three rows of `TILE` columns. Entry [c][r] is vector c of row r."""
    return (
        _loads(array, at, width),
        _loads(array, at + LANES, width),
        _loads(array, at + 2 * LANES, width),
        _loads(array, at + 3 * LANES, width),
    )


@_inline
def _plus(sums: Any, three: Any, vector: Any) -> Any:
    a, b, c = three
    return fma(a, vector, sums[0]), fma(b, vector, sums[1]), fma(c, vector, sums[2])


@_inline
def _accumulated(tile: Any, three: Any, array: Any, at: int, step: int) -> Any:
    """The tile, plus each of three vectors times each of four from the array."""
    return (
        _plus(tile[0], three, load(array, at)),
        _plus(tile[1], three, load(array, at + step)),
        _plus(tile[2], three, load(array, at + 2 * step)),
        _plus(tile[3], three, load(array, at + 3 * step)),
    )


@_kernel
def forward(rows: np.ndarray, weight: np.ndarray, result: np.ndarray) -> None:
    """result = rows @ weight.T, for a multiple of 3 rows."""
    (count, width), outputs = rows.shape, len(weight)
    pace = min(-(-3 * TILE // count), LINE)  # spreads the fetching over all of the rows
    for block in prange(-(-outputs // 4)):
        first = min(4 * block, outputs - 4)
        ahead = (first + 8) * width
        for row in range(0, count, 3):
            tile = _filled(zeros())
            for k in range(0, width, LANES):
                prefetch(weight, ahead)
                ahead += pace
                three = _loads(rows, row * width + k, width)
                tile = _accumulated(tile, three, weight, first * width + k, width)
            for c in range(4):
                for r in range(3):
                    result[row + r, first + c] = total(tile[c][r])


@_kernel
def backward(of_outputs: np.ndarray, weight: np.ndarray, parts: np.ndarray) -> None:
    """Add of_outputs @ weight to `parts`, one for each thread, for a multiple of 3 rows."""
    (count, outputs), width = of_outputs.shape, weight.shape[1]
    pace, share = min(-(-3 * TILE // count), LINE), -(-outputs // len(parts))
    for thread in prange(len(parts)):
        result, end = parts[thread], min((thread + 1) * share, outputs)
        packed = np.empty((DEPTH, TILE), np.float32)
        for first in range(thread * share, end, DEPTH):
            ahead, depth = (first + DEPTH) * width, min(DEPTH, end - first)
            for column in range(0, width, TILE):
                for k in range(depth):
                    for c in range(0, TILE, LANES):
                        store(packed, k * TILE + c, load(weight, (first + k) * width + column + c))
                for row in range(0, count, 3):
                    at = row * width + column
                    tile = _tile(result, at, width)
                    for k in range(depth):
                        prefetch(weight, ahead)
                        ahead += pace
                        three = _spreads(of_outputs, row * outputs + first + k, outputs)
                        tile = _accumulated(tile, three, packed, k * TILE, LANES)
                    for c in range(4):
                        for r in range(3):
                            store(result, at + r * width + c * LANES, tile[c][r])


@_inline
def _adamw(weight: Any, mean: Any, square: Any, at: int, gradient: Any, rates: Any) -> None:
    """`rates` starts with β1, 1 - β1, β2, 1 - β2, the decay, -step size, √v's scale, and ε."""
    m = fma(spread(rates, 0), load(mean, at), times(spread(rates, 1), gradient))
    v = fma(spread(rates, 2), load(square, at), times(times(spread(rates, 3), gradient), gradient))
    change = over(times(m, spread(rates, 5)), fma(root(v), spread(rates, 6), spread(rates, 7)))
    store(mean, at, m)
    store(square, at, v)
    store(weight, at, fma(load(weight, at), spread(rates, 4), change))


@_kernel
def update(
    weight: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    of_outputs: np.ndarray,
    inputs: np.ndarray,
    extra: np.ndarray,
    rates: np.ndarray,
) -> None:
    """One AdamW step. The gradient, of_outputs.T @ inputs + extra, never leaves the registers.

    `inputs` is cut into columns, as [tiles, tokens, TILE]. `extra` has the weight's shape, or is
    empty. The last of `rates` is added to every gradient, and a factor below its square is dropped.
    """
    (outputs, width), tokens = weight.shape, inputs.shape[1]
    for block in prange(-(-outputs // GROUP)):
        start, factors = GROUP * block, np.empty((GROUP // 3, tokens, 3), np.float32)
        for k in range(tokens):
            for r in range(GROUP):
                factor = of_outputs[k, min(start + r, outputs - 1)]
                factors[r // 3, k, r % 3] = 0 if abs(factor) < rates[8] ** 2 else factor
        ahead = (start + GROUP) * width
        for column in range(0, width, TILE):
            for first in range(start, min(start + GROUP, outputs), 3):
                for _ in range(3 * TILE // LINE):
                    prefetch(weight, ahead)
                    prefetch(mean, ahead)
                    prefetch(square, ahead)
                    ahead += LINE
                tile = _filled(spread(rates, 8))
                for k in range(tokens):
                    three = _spreads(factors, (first - start) * tokens + 3 * k, 1)
                    tile = _accumulated(tile, three, inputs, column * tokens + k * TILE, LANES)
                for r in range(3):
                    for c in range(4 if first + r < outputs else 0):
                        at, gradient = (first + r) * width + column + c * LANES, tile[c][r]
                        if extra.size:
                            gradient = add(gradient, load(extra, at))
                        _adamw(weight, mean, square, at, gradient, rates)

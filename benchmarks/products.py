"""The rate of this machine's large matrix products, which bounds that of an update on images."""

import time

import jax
import jax.numpy as jnp

SIDE, REPEATS = 2048, 20

if __name__ == "__main__":
    multiply = jax.jit(lambda matrix: jnp.dot(matrix, matrix, preferred_element_type=jnp.float32))
    for dtype in ("float32", "bfloat16"):
        matrix = jax.random.normal(jax.random.key(0), (SIDE, SIDE), dtype)
        multiply(matrix).block_until_ready()
        start = time.perf_counter()
        for _ in range(REPEATS):
            multiply(matrix).block_until_ready()
        print(f"{dtype}: {2 * SIDE**3 * REPEATS / (time.perf_counter() - start) / 1e9:,.0f} GFLOP/s")

"""Attend over a sliding window and a few global tokens, and compare with masked dense attention.

python examples/sparse_attention.py
"""

import wherry
from wherry import Tensor, sparse
from wherry.nn import functional


def window_mask(length: int, reach: int, global_tokens: int) -> Tensor:
    """Each token sees those within `reach`; the first few see, and are seen by, every token."""
    offsets = range(-reach, reach + 1)
    band = sparse.diags([wherry.ones([length - abs(k)]) for k in offsets], offsets, [length] * 2)
    pairs = wherry.ones([global_tokens, length]).nonzero().T
    rows = sparse.sparse_coo_tensor(pairs, wherry.ones([pairs.shape[1]]), [length, length])
    return (band + rows + rows.T).to_sparse_csr()


def dense_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    scores = query @ key.transpose([0, 1, 3, 2]) / query.shape[-1] ** 0.5
    return functional.softmax(scores.masked_fill(mask.to_dense() == 0, float("-inf"))) @ value


def compare(mask: Tensor, batch: int = 2, heads: int = 4, width: int = 16) -> dict[str, float]:
    """Return the largest difference between the two, in the result and in each gradient."""
    wherry.seed(0)
    *inputs, weights = (wherry.randn([batch, heads, mask.shape[0], width]) for _ in range(4))
    for x in inputs:
        x.stop_gradient = False
    results = []
    for attend in (sparse.nn.functional.attention, dense_attention):
        out = attend(*inputs, mask)
        results.append([out, *wherry.grad(out, inputs, weights)])
    names = ("result", "query gradient", "key gradient", "value gradient")
    return {name: float((a - b).abs().max()) for name, a, b in zip(names, *results, strict=True)}


if __name__ == "__main__":
    mask = window_mask(length=512, reach=16, global_tokens=2)
    print(f"the mask stores {mask.nnz()} of {mask.size} positions")
    for name, difference in compare(mask).items():
        print(f"{name}: differs by at most {difference:.1e}")

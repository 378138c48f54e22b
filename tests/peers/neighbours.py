"""Loads and uses the libraries named as arguments, in that order, and prints what each then shows.

Each is imported only after the one before has worked. The output is JSON: for each library a list
of observations, taken after its own import, after all of them, and after the others' settings
have changed. Last, they are all observed in a forked child.
"""

import ctypes
import hashlib
import json
import os
import signal
import sys

import numpy as np

rng = np.random.default_rng(0)
DENSE = rng.normal(size=(400, 400))
MASKED = DENSE * (rng.random(DENSE.shape) < 0.1)
TINY = np.full(1 << 18, 1e-39, "float32")


def digest(*arrays):
    return [hashlib.sha256(np.ascontiguousarray(a)).hexdigest() for a in arrays]


def floating_point_modes():
    """The rounding mode, the trapped exceptions, and whether subnormal numbers survive."""
    libm = ctypes.CDLL("libm.so.6")
    return [libm.fegetround(), libm.fegetexcept(), float(TINY[0] / np.float32(2))]


def observe_wherry():
    import wherry

    x, a = wherry.to_tensor(DENSE), wherry.to_tensor(MASKED).to_sparse_csr()
    results = x @ x, a @ x, x.exp(), wherry.to_tensor(TINY) / 2
    return [wherry.get_num_threads(), wherry._C.blas(), *digest(*results)]


def observe_torch():
    import torch

    x = torch.from_numpy(DENSE)
    results = x @ x, x.exp(), torch.from_numpy(TINY) / 2
    return [torch.get_num_threads(), *digest(*(t.numpy() for t in results))]


def observe_scipy():
    import scipy.linalg
    import scipy.sparse

    return digest(scipy.linalg.lu_factor(DENSE)[0], scipy.sparse.csr_array(MASKED) @ DENSE)


def in_a_child(observe):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(120)
        os.write(writing, json.dumps(observe()).encode())
        os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        text = pipe.read()
    os.waitpid(child, 0)
    return json.loads(text)


def main():
    known = {"wherry": observe_wherry, "torch": observe_torch, "scipy": observe_scipy}
    seen = {"modes": [floating_point_modes()]}
    for name in sys.argv[1:] * 2:
        seen.setdefault(name, []).append(known[name]())
        seen["modes"].append(floating_point_modes())
    if "wherry" in seen:
        import wherry

        wherry.set_num_threads(1)
        for name in seen.keys() & {"torch", "scipy"}:
            seen[name].append(known[name]())
        wherry.set_num_threads(seen["wherry"][0][0])
    if "torch" in seen:
        # As its own data loaders do: OpenMP's threads may not survive a fork.
        sys.modules["torch"].set_num_threads(1)
    for name in sys.argv[1:]:
        seen[f"{name}, forked"] = [in_a_child(known[name])]
    print(json.dumps(seen))


if __name__ == "__main__":
    main()

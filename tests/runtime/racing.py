"""Python threads that share tensors. `make test-threads` runs this file under ThreadSanitizer."""

import threading
from concurrent.futures import ThreadPoolExecutor

import wherry
from wherry import geometric, jit, sparse, static

CALLERS = 3
NODES, ENTRIES, WIDTH = 2100, 8000, 32  # the products give up the interpreter's lock


def at_once(work):
    gate = threading.Barrier(CALLERS)

    def caller(number):
        gate.wait()
        return work(number)

    with ThreadPoolExecutor(CALLERS) as pool:
        return list(pool.map(caller, range(CALLERS)))


def fresh_matrix():
    wherry.seed(1)
    edges = wherry.randint(0, NODES, [2, ENTRIES])
    return sparse.sparse_coo_tensor(edges, wherry.ones([ENTRIES]), [NODES, NODES])


def propagate(a, x):
    return (a + a.T) @ x


def scoring_program(a, x):
    wherry.enable_static()
    with static.program_guard(static.Program()):
        program = static.default_main_program()
        y = (a @ (x * static.data("scale", [], "float32"))).sum()
    wherry.disable_static()
    return program, y


def race():
    """Every number is a small integer, so the order of the sums changes nothing."""
    x = wherry.ones([NODES, WIDTH])
    x.stop_gradient = False
    expected = propagate(fresh_matrix(), x)
    (gradient,) = wherry.grad(expected, x)

    for function in (propagate, jit.to_static(propagate)):
        x.clear_grad()
        a = fresh_matrix()

        def train(number, function=function, a=a):
            wherry.set_num_threads(1 + number)
            y = function(a, x)
            y.backward()
            with wherry.no_grad():
                wherry.nn.functional.dropout(y)
                return bool((function(a, x) == expected).all())

        assert at_once(train) == [True] * CALLERS
        assert (x.grad == CALLERS * gradient).all()

    program, y = scoring_program(fresh_matrix(), x)
    run = static.Executor().run
    totals = at_once(lambda number: run(program, {"scale": float(number)}, [y])[0])
    assert totals == [number * ENTRIES * WIDTH for number in range(CALLERS)]


def race_to_derive():
    """The callers race to keep the edges' pattern, an order of its rows, and a hub's sums."""
    nodes, width = 8192, 272
    wherry.seed(1)
    ids, ends = wherry.randperm(nodes), wherry.randint(0, nodes, [8 * nodes])
    src, dst = ids[ends], ids[ends // 16 * 16 + wherry.randint(0, 16, [8 * nodes])]
    x = wherry.randn([nodes, width])
    x.stop_gradient = False
    hub = src, wherry.to_tensor([0, 8 * nodes]), (src == 5).astype("float32"), ids[:1] * 0

    def step(src, dst):
        y = geometric.send_u_recv(x, src, dst)
        return y, *wherry.grad(y, x, x)

    def caller(_):
        results = step(src, dst), step(src, dst)
        drawn, _ = geometric.weighted_sample_neighbors(*hub, 2)
        same = (a == b for result in results for a, b in zip(result, expected, strict=True))
        return all(part.all() for part in same) and drawn.tolist() == [5, 5]

    wherry.set_num_threads(2)
    expected = step(src.clone(), dst.clone())
    assert at_once(caller) == [True] * CALLERS


if __name__ == "__main__":
    race()
    race_to_derive()

"""Python threads that share tensors. `make test-threads` runs this file under ThreadSanitizer."""

import threading
from concurrent.futures import ThreadPoolExecutor

import wherry
from wherry import jit, sparse, static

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


if __name__ == "__main__":
    race()

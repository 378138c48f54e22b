"""Each rank's share of a graph loader's seeds."""

import numpy as np
from numpy.testing import assert_array_equal

import wherry
from wherry import distributed
from wherry.graph import Graph, LinkNeighborLoader, NeighborLoader
from wherry.graph.nn import SAGEConv

INDEX = np.random.default_rng(0).integers(0, 40, (2, 900))


def of_all_ranks(numbers):
    gathered, padded = [], [*numbers, *[-1] * (200 - len(numbers))]
    distributed.all_gather(gathered, wherry.to_tensor(padded, "int64"))
    return [[n for n in each.tolist() if n >= 0] for each in gathered]


def check_ranks_share_the_seeds_in_equally_many_batches(rank, size):
    wherry.seed(rank)
    graph = Graph(INDEX, 40)
    for count, batch_size in (1, 4), (5, 1), (4 * size + 1, 4), (37, 5):
        loader = NeighborLoader(graph, [2], np.arange(count), batch_size, shuffle=True)
        batches = [batch.input_id.tolist() for batch in loader]
        assert of_all_ranks([len(batches)]) == [[len(loader)]] * size
        assert all(0 < len(batch) <= batch_size for batch in batches)
        met = np.concatenate(of_all_ranks(np.concatenate(batches)))
        assert set(met) == set(range(count)) and len(met) == max(count, size * len(loader))
    dropping = NeighborLoader(graph, [2], None, 6, drop_last=True)
    assert [batch.batch_size for batch in dropping] == [6] * (40 // (6 * size))
    assert len(NeighborLoader(graph, [2], None, 8, distributed=False)) == 5


def check_ranks_with_one_seed_draw_differently(rank, size):
    graph = Graph(INDEX, 40)
    wherry.seed(0)
    [nodes] = NeighborLoader(graph, [9], [3] * size)
    [links] = LinkNeighborLoader(graph, [], [[0] * size, [1] * size], neg_sampling_ratio=9)
    for drawn in nodes.e_id, links.n_id[links.edge_label_index].flatten():
        assert len(set(map(tuple, of_all_ranks(drawn.tolist())))) == size


def check_data_parallel_trains_on_sampled_batches(rank, size):
    wherry.seed(0)
    graph, conv = Graph(INDEX, x=wherry.randn([40, 3])), SAGEConv(3, 2)
    model, before = distributed.DataParallel(conv), conv.lin_l.weight.numpy()
    optimizer = wherry.optimizer.SGD(0.1, parameters=model.parameters())
    for batch in NeighborLoader(graph, [3], np.arange(3 * size + 1), 3, shuffle=True):
        model(batch.x, batch.blocks[0]).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    weights = []
    distributed.all_gather(weights, conv.lin_l.weight.detach())
    assert_array_equal([w.numpy() for w in weights], [weights[0].numpy()] * size)
    assert (weights[0].numpy() != before).all()

"""Datasets, samplers, loaders and metrics, beside Paddle's."""

from comparison import same_as_paddle

PAIRS = "paddle.io.TensorDataset([data(7, 2), ints(5, 7)])"
STREAM = """
class Stream(paddle.io.IterableDataset):
    def __iter__(self):
        return ((np.float32([i]), i) for i in range(5))
"""

test_batches = same_as_paddle(
    *(
        f"np.random.seed(1); loader = paddle.io.DataLoader({PAIRS}, {options})\n"
        "len(loader), list(loader), list(loader())"
        for options in (
            "batch_size=3",
            "batch_size=3, shuffle=True, drop_last=True",
            "batch_size=None",
            "batch_sampler=paddle.io.BatchSampler(sampler=[4, 1, 1], batch_size=2)",
        )
    ),
    "list(paddle.io.DataLoader([{'a': 1, 'b': (2.0, True, 'x', np.ones(2, 'int32'))}] * 3, "
    "batch_size=2, num_workers=2))",
    "list(paddle.io.DataLoader([1, 2], collate_fn=lambda x: (np.array(x), 5, None)))",
    STREAM + "[batch for batch in paddle.io.DataLoader(Stream(), batch_size=2)]",
    STREAM + "both = paddle.io.ChainDataset([Stream(), Stream()])\n"
    "[batch for batch in paddle.io.DataLoader(both, batch_size=3, drop_last=True)]",
    f"paddle.io.ComposeDataset([{PAIRS}, paddle.io.Subset({PAIRS}, range(6, -1, -1))])[2]",
    f"both = paddle.io.ConcatDataset([{PAIRS}, {PAIRS}]); len(both), both[7], both[-1]",
    "[len(part) for part in paddle.io.random_split(range(10), [0.33, 0.33, 0.34])]",
)

test_samplers = same_as_paddle(
    *(
        f"np.random.seed(2); sampler = paddle.io.{sampler}\n"
        "int(len(sampler)), list(sampler), list(sampler)"
        for sampler in (
            "SequenceSampler(range(3))",
            "RandomSampler(range(9))",
            "RandomSampler(range(9), num_samples=4)",
            "RandomSampler(range(9), True, 12)",
            "RandomSampler(range(3), generator=iter(range(5)))",
            "WeightedRandomSampler(np.array([1.0, 0, 2, 5]), 9)",
            "WeightedRandomSampler(np.array([1.0, 0, 2, 5]), 3, False)",
            "BatchSampler(range(7), shuffle=True, batch_size=3)",
            "DistributedBatchSampler(range(5), 2)",
            "DistributedBatchSampler(range(1), 2, 3, 2)",
            "DistributedBatchSampler(range(14), 3, 3, 2)",
            "DistributedBatchSampler(range(14), 3, 3, 1, True)",
            "DistributedBatchSampler(range(14), 3, 3, 1, True, True)",
        )
    )
)

test_metrics = same_as_paddle(
    "[paddle.metric.accuracy(data(40, 5), ints(5, 40, 1), k) for k in (1, 3)]",
    *(
        f"m = paddle.metric.Accuracy({options}); hits = m.compute({arguments})\n"
        "hits, m.update(hits), m.update(hits[:2]), m.accumulate(), m.name()"
        for options, arguments in (
            ("", "data(40, 5), ints(5, 40)"),
            ("(1, 3), 'a'", "data(8, 6, 5), ints(5, 8, 6, 1)"),
            ("(2,)", "data(40, 5), data(40, 5)"),
            ("(1, 5)", "data(40, 3), ints(3, 40, 1)"),
        )
    ),
    *(
        f"m = paddle.metric.{name}(); m.update(ints(5, 60).numpy() / 4, ints(2, 60).numpy())\n"
        "m.accumulate(), m.name()"
        for name in ("Precision", "Recall")
    ),
    *(
        f"m = paddle.metric.Auc({options})\n"
        "m.update(data(300, 2, low=0, high=1), ints(2, 300, 1))\n"
        "m.accumulate(), m.name(), m._stat_pos, m._stat_neg"
        for options in ("", "num_thresholds=7")
    ),
)

"""The default method on JHMDB, one 64-bit code a video, beside ITQ and the controls.

    vhash run configs/default_method.py --data DATA/jhmdb

A folder is read with the default backbone; --set backbone=vgg16 takes another. Any features file
will do too. If it was made elsewhere, give the folder as well, for the official splits:

    vhash run configs/default_method.py --data features.npz --data DATA/jhmdb
"""

from vhash_jax.evaluation import Benchmark, Entry, Experiment, protocols


def get_config():
    benchmarks = tuple(
        Benchmark(label=label, dataset="jhmdb", protocol=protocols.get(protocol))
        for label, protocol in (
            ("Official splits", "official"),
            ("DVH's protocol", "dvh-jhmdb"),
            ("Unseen classes", "unseen"),
        )
    )
    entries = (
        Entry("default"),
        Entry("default", "default, ranked by the query's scores", by_scores=True),
        Entry("default", "default, labels withheld", labelled=False),
        Entry("itq"),
        Entry("classifier", "control: a classifier's answer"),
        Entry("classifier", "control: the same, ranked by the query's scores", by_scores=True),
        Entry("cosine", "control: float features by cosine"),
    )
    return Experiment(
        title="The default method", benchmarks=benchmarks, entries=entries, bits=(64,)
    )

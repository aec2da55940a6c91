"""The Siamese large-margin training that DVH and its deep baselines share."""

from dataclasses import dataclass
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from vhash_jax import limits
from vhash_jax.features import Features
from vhash_jax.methods import linear
from vhash_jax.methods.method import Method, labels_of
from vhash_jax.methods.pairs import PairSampler, labelled_pairs
from vhash_jax.methods.run import Params, Run
from vhash_jax.methods.training import Objective, minimise


@dataclass(frozen=True, kw_only=True)
class Siamese(Method):
    """Two items of each pair go through one head, and their distance d meets the margin

        softplus(sharpness (1 - similar (threshold bits - d))) / sharpness.

    Attributes:
        threshold: the paper's theta as a share of the bits.
        distance: d is the squared Euclidean distance between relaxed codes, as the paper's
            gradients have it; or a quarter of that, the Hamming distance of its text.
        quantisation: the paper's lambda, the weight of |h - sign(h)|^2.
        pairs: pairs in a batch.
        steps: by default 400, or 20 passes over the videos if that is more.
        scale: the length that centred frame features are given.
    """

    needs_labels = True
    threshold: float = 0.25
    distance: Literal["euclidean", "hamming"] = "hamming"
    sharpness: float = 10.0
    quantisation: float = 0.0
    pairs: int = 50
    steps: int | None = None
    learning_rate: float = 0.002
    momentum: float = 0.9
    weight_decay: float = 0.0001
    scale: float = 16.0

    def __post_init__(self) -> None:
        super().__post_init__()
        limits.check_count("pairs", self.pairs, high=2**16)

    def head(self) -> Any:
        """The Flax module."""
        from vhash_jax.methods.heads import EarlyFusion

        return EarlyFusion(self.bits)

    def draw_rows(self, train: Features, videos: np.ndarray, rng: np.random.Generator) -> Any:
        """The frames of each side of each pair, [pairs, sides, frames]."""
        raise NotImplementedError

    def pair_sampler(self, train: Features, run: Run) -> PairSampler:
        return labelled_pairs(labels_of(train), self.pairs, run)

    def embed(self, params: Params, windows: jax.Array) -> jax.Array:
        """[n, frames, dim] -> relaxed codes [n, bits]."""
        x = self.scale * linear.standardise(params, windows)
        codes: jax.Array = self.head().apply({"params": params["head"]}, x)
        return codes

    def pair_losses(self, codes: jax.Array, similar: jax.Array) -> jax.Array:
        """From relaxed codes [pairs, sides, bits] and +-1 [pairs]."""
        unit = 4 if self.distance == "hamming" else 1
        distance = ((codes[:, 0] - codes[:, 1]) ** 2).sum(axis=1) / unit
        violation = 1 - similar * (self.threshold * self.bits - distance)
        rounding = ((codes - jnp.sign(codes))[:, :2] ** 2).sum(axis=(1, 2))
        margin = jax.nn.softplus(self.sharpness * violation) / self.sharpness
        return margin + self.quantisation * rounding

    def objective(self, train: Features, run: Run) -> Objective:
        draw_pairs = self.pair_sampler(train, run)

        def sample(step: int) -> tuple[np.ndarray, np.ndarray]:
            videos, similar = draw_pairs(step)
            return self.draw_rows(train, videos, run.rng(step)), similar

        def forward(params: Params, x: jax.Array) -> jax.Array:
            return self.embed(params, x.reshape(-1, *x.shape[2:])).reshape(*x.shape[:2], -1)

        return Objective(
            table=train.values,
            sample=sample,
            forward=forward,
            terms=lambda _, codes, similar, mine: self.pair_losses(codes[mine], similar[mine]),
            fixed={"mean": linear.mean_frame(train)},
        )

    def learn(self, train: Features, run: Run) -> Params:
        import optax

        start = {
            "head": jax.jit(self.head().init)(run.key(), np.zeros((1, 1, train.dim)))["params"]
        }
        optimiser = optax.chain(
            optax.add_decayed_weights(self.weight_decay),
            optax.sgd(self.learning_rate, self.momentum),
        )
        steps = max(400, 20 * len(train) // self.pairs) if self.steps is None else self.steps
        return minimise(self.objective(train, run), start, optimiser, steps, run)

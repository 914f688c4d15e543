"""Finds the trials that the faults of version 0.1.0's recipe could have falsified."""

from __future__ import annotations

from ...config import Config
from ...history import Trees
from ...model.pair import Pair
from ...storage import Cache
from . import jax
from .libraries import required_by_wheels
from .nightlies import Nightly
from .toolchain import Toolchain


def distrust(
    config: Config, toolchain: Toolchain, trees: Trees, pair: Pair, base: Pair, nightly: Nightly | None
) -> str | None:
    """Returns why not to trust the pair's trials. `trees` are xla's, and `base` and `nightly` give its binaries."""
    if "xla" not in toolchain.repos:
        return None
    if not pair.wheels and toolchain.checkout("xla", pair.xla).has_bazel_workspace:
        return "Bazel may have reused code that it had generated from another commit of pytorch"
    if not (config.has_own_recipe or any(map(jax.is_jax, config.reproducer.requirements))):
        # A release has always been installed with all that it requires.
        by_its_commit = (pair.over or not pair.wheels) and jax.required_by(trees, pair.xla)
        if by_its_commit or (nightly and _requires_jax(nightly, trees, toolchain.context.cache)):
            return "it ran without the JAX that torch_xla requires"
    if pair.over and trees.listing(pair.xla, ["torchax/torchax"]) != trees.listing(base.xla, ["torchax/torchax"]):
        return "the commit's torchax was not laid over the wheel's"
    return None


def _requires_jax(nightly: Nightly, trees: Trees, cache: Cache) -> bool:
    """Returns whether the nightly requires JAX, without a download: by its wheel, else its commit, else its date."""
    if (unpacked := cache.root / "wheels" / nightly.contents["xla"]).exists():
        return any(map(jax.is_jax, required_by_wheels({"xla": unpacked})))
    if nightly.pair.xla and trees.mirror.at_hand(nightly.pair.xla):
        return bool(jax.required_by(trees, nightly.pair.xla))
    first, last = jax.REQUIRED_IN_NIGHTLIES
    return not nightly.day or first <= nightly.day <= last

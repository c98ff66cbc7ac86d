"""Ensembling, MC dropout, SGLD and SGHMC against Hamiltonian Monte Carlo, on two toy problems."""

import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin

from training.comparison.plots import panels
from training.studies import samplers
from training.studies.common import Row, powers_of_two, study_main, write_results
from training.studies.toy_problems import Classification, Problem, Regression
from uncert_seg_ros.support.files import staged, write_json

_CHAINS = 2


@dataclass(frozen=True)
class Setting:
    points: int = 1000
    epochs: int = 150
    most_samples: int = 64
    repeats: int = 5
    warm_up: int = 1000
    hmc_samples: int = 1000
    tree_depth: int = 10


QUICK = Setting(
    points=150, epochs=500, most_samples=8, repeats=2, warm_up=150, hmc_samples=200, tree_depth=7
)


class _Study:
    def __init__(self, problem: Problem, setting: Setting, folder: Path, seed: int) -> None:
        self.problem, self.setting, self.folder = problem, setting, folder
        self._key, self._steps = (
            samplers.seeded_key(seed),
            setting.epochs * len(problem.x) // samplers.BATCH,
        )
        self._loss = samplers.minibatch_loss(problem.errors, problem.x, problem.y)

    def _kept(self, name: str, compute: Callable[[], Any]) -> np.ndarray:
        path = self.folder / f"{self.problem.name}_{name}.npy"
        if not path.exists():
            with staged(path) as draft:
                np.save(draft, np.asarray(compute()))
        return np.asarray(np.load(path))

    def _each(self, purpose: int, count: int, run: Callable[[Any, Any], Any]) -> Any:
        """`run(initial weights, key)` for `count` independent starts."""
        keys = jax.random.split(jax.random.fold_in(self._key, purpose), (2, count))
        return jax.jit(jax.vmap(lambda a, b: run(self.problem.initial_weights(a), b)))(*keys)

    def _predictions(self, weights: Any) -> np.ndarray:
        predict = jax.jit(jax.vmap(partial(self.problem.predict, x=self.problem.grid)))
        flat = np.asarray(predict(weights.reshape(-1, weights.shape[-1])))
        return flat.reshape(*weights.shape[:-1], *flat.shape[1:])

    def _chain(self, index: int) -> np.ndarray:
        """Its samples, with the count of divergences in an extra last column."""
        problem, setting = self.problem, self.setting
        start = self._each(
            10 + index, 1, partial(samplers.map_estimate, self._loss, steps=self._steps)
        )[0]
        key, count = jax.random.fold_in(self._key, 20 + index), setting.hmc_samples // _CHAINS
        weights, diverged = samplers.nuts(
            problem.errors,
            problem.x,
            problem.y,
            start,
            key,
            setting.warm_up,
            count,
            setting.tree_depth,
        )
        return np.hstack([weights, np.full((count, 1), diverged)])

    def reference(self) -> tuple[np.ndarray, dict[str, float]]:
        """Convergence is judged on predictions, since the weights have many modes."""
        chains = np.stack([self._kept(f"hmc{i}", partial(self._chain, i)) for i in range(_CHAINS)])
        samples = self._predictions(chains[..., :-1])
        watched = samples[..., 0] - samples[..., 1] * isinstance(self.problem, Classification)
        r_hat, halves = split_gelman_rubin(watched), list(map(self.problem.predictive, samples))
        diagnostics = {
            "median_r_hat": float(np.median(r_hat)),
            "worst_r_hat": float(r_hat.max()),
            "median_effective_samples": float(np.median(effective_sample_size(watched))),
            "divergences": int(chains[:, 0, -1].sum()),
            "kl_between_chains": self.problem.kl(*halves),
        }
        return self.problem.predictive(np.concatenate(samples)), diagnostics

    def methods(self) -> dict[str, np.ndarray]:
        """Each method's predictions: repeats × samples × grid × 2."""
        problem, repeats, most = self.problem, self.setting.repeats, self.setting.most_samples
        fit = partial(samplers.map_estimate, self._loss, steps=self._steps)
        members = self._kept("ensemble", lambda: self._each(0, repeats * most, fit))
        found = {"ensemble": self._predictions(members.reshape(repeats, most, -1))}

        loss = samplers.minibatch_loss(problem.errors, problem.x, problem.y, problem.dropout_mask)
        fit = partial(samplers.map_estimate, loss, steps=2 * self._steps)
        networks = self._kept("dropout", lambda: self._each(1, repeats, fit))
        keys = jax.random.split(jax.random.fold_in(self._key, 2), (repeats, most))
        masked = jax.vmap(
            lambda w, key: problem.predict(w, problem.grid, problem.dropout_mask(key)), (None, 0)
        )
        found["MC dropout"] = np.asarray(jax.jit(jax.vmap(masked))(networks, keys))

        # Each chain takes as many steps as the whole ensemble.
        for name, step, friction in (
            ("SGLD", problem.sgld_step, 1.0),
            ("SGHMC", problem.sghmc_step, 0.1),
        ):
            chain = partial(
                samplers.sg_mcmc, self._loss, points=len(problem.x), step=step, friction=friction,
                steps=most * self._steps, samples=most,
            )  # fmt: skip
            found[name] = self._predictions(
                self._kept(name, partial(self._each, 3, repeats, chain))
            )
        return found


def _plot(problem: Problem, predictives: dict[str, np.ndarray], path: Path) -> None:
    with panels(path, 1, len(predictives)) as axes:
        for axis, (name, predictive) in zip(axes, predictives.items(), strict=True):
            axis.set_title(name)
            if isinstance(problem, Regression):
                x, mean, deviation = problem.grid[:, 0], predictive[:, 0], predictive[:, 1] ** 0.5
                axis.fill_between(x, mean - 2 * deviation, mean + 2 * deviation, alpha=0.3)
                axis.plot(x, mean, x, np.sin(x), "k:")
                axis.set_ylim(-4, 4)
            else:
                picture = predictive[:, 1].reshape(60, 60)
                axis.imshow(picture, "RdBu", vmin=0, vmax=1, extent=(-6, 6, -6, 6), origin="lower")


def run(args: Namespace) -> None:
    setting = QUICK if args.quick else Setting()
    folder = args.out / f"toys_{'quick' if args.quick else 'full'}_seed{args.seed}"
    for kind in (Regression, Classification):
        problem = kind(setting.points, np.random.default_rng(args.seed))
        study = _Study(problem, setting, folder / "weights", args.seed)
        methods, (reference, diagnostics) = study.methods(), study.reference()
        rows: list[Row] = []
        for method, repeats in methods.items():
            for size in powers_of_two(setting.most_samples):
                predictives = [problem.predictive(s[:: len(s) // size]) for s in repeats]
                kls = [problem.kl(predictive, reference) for predictive in predictives]
                rows += [{"method": method, "M": size, "KL": kl} for kl in kls]
        write_results(folder, problem.name, rows, ["KL"])
        print("KL is KL(method ‖ HMC). HMC:", diagnostics)
        write_json(folder / f"{problem.name}_hmc.json", diagnostics)
        shown = {name: problem.predictive(repeats[0]) for name, repeats in methods.items()}
        _plot(problem, {"HMC": reference, **shown}, folder / f"{problem.name}_predictive.png")


def main(argv: Sequence[str] | None = None) -> int:
    return study_main("toys", __doc__, run, None, argv)


if __name__ == "__main__":
    sys.exit(main())

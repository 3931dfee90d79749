"""How people and conditions differ: the sample sites, their priors, and the parameters that they give."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import jax
import numpy as np
import numpyro.distributions as dist

from bayes.core import correlations
from bayes.core.arrays import NUMPY, Array, Ops, Theta
from bayes.core.classes import CLASS, CONCENTRATION, SHARE
from bayes.core.effects.design import Effects, Term
from bayes.core.parameters import IDENTITY, LOG, LOGIT, Link, checked_prior
from bayes.core.priors import Priors
from bayes.core.specification import Specification
from bayes.messages import listed

Dims = tuple[str, ...]
Role = Literal["population", "share", "contrast", "sd", "cor", "z"]


@dataclass(frozen=True)
class Site:
    """One random variable of the model.

    A participant's effect is non-centred: it is sd · z, with z standard normal. Where effects are correlated, their z
    are first mixed by the correlations' Cholesky factor. Effects and their sds have no link.
    """

    name: str
    role: Role
    dims: Dims = ()
    shape: tuple[int, ...] = ()
    link: Link = IDENTITY

    @property
    def n_free(self) -> int:
        """Its number of unconstrained coordinates. Shares sum to 1, so they have one fewer than there are classes."""
        return math.prod(self.shape) - (self.role == "share")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Population:
    """The prior side of a model: its fixed values, its sample sites with their priors, and its effects."""

    fixed: dict[str, Array]
    priors: Priors = field(metadata={"static": True})
    terms: tuple[Term, ...]
    sites: tuple[Site, ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, spec: Specification, effects: Effects) -> "Population":
        sites, priors = [], Priors()
        sizes = {CLASS: spec.classes} | {dim: len(labels) for dim, labels in effects.coords.items()}

        def add(name: str, role: Role, dims: Dims, prior: dist.Distribution, link: Link = IDENTITY) -> None:
            if name in priors or name in sizes or name in spec.fixed:
                raise ValueError(f"Two of the model's variables are both named {name!r}. Rename a column.")
            sites.append(Site(name, role, dims, tuple(sizes[dim] for dim in dims), link))
            priors[name] = prior

        for name, prior in spec.free.items():
            add(name, "population", (CLASS,) * (name in spec.by_class), prior, spec.parameters[name].link)
        if spec.by_class:
            add(SHARE, "share", (CLASS,), dist.Dirichlet(np.full(spec.classes, CONCENTRATION)), LOGIT)
        for term in effects.terms:
            # Scaled so that a numeric condition's unit does not change the default prior's meaning.
            spreads = effects.spreads[term.name]
            spread = spreads if np.ptp(spreads) else float(spreads[0])
            if term.level_dim:
                add(term.sd, "sd", term.contrast_dims, dist.HalfNormal(1.0 / spread))
                add(term.z, "z", (term.level_dim, *term.contrast_dims), dist.Normal(0.0, 1.0))
                if term.cor and term is _sharing(effects.terms, term.cor)[-1]:
                    prior = correlations.Correlations(correlations.n_effects(sizes[pair := f"{term.cor}_pair"]))
                    add(term.cor, "cor", (pair,), prior, Link(-1, 1))
            elif not term.offset:
                add(term.name, "contrast", term.contrast_dims, dist.Normal(0.0, 1.5 / spread))
        known = {site.name: site for site in sites if site.role in ("contrast", "sd", "cor")}
        if unknown := [name for name in spec.effect_priors if name not in known]:
            raise ValueError(f"effect_priors names {listed(unknown)}. The effects are: {listed(known) or 'none'}.")
        priors |= {name: _effect_prior(known[name], prior) for name, prior in spec.effect_priors.items()}
        return cls({name: np.asarray(value) for name, value in spec.fixed.items()}, priors, effects.terms, tuple(sites))

    @property
    def n_classes(self) -> int:
        return next((site.shape[0] for site in self.sites if site.role == "share"), 1)

    @property
    def variables(self) -> dict[str, Dims]:
        """The posterior's variables: the sample sites, and each participant's effects."""
        dims = {site.name: site.dims for site in self.sites}
        return dims | {term.name: dims[term.z] for term in self.terms if term.level_dim}

    def varying_effects(self, ops: Ops, values: Mapping[str, Array]) -> dict[str, Array]:
        """Each level's effects, by the name of their term, for the terms with a bar."""
        mixed = self._mixed(ops, values, {term.name: values[term.z] for term in self.terms if term.level_dim})
        return {term.name: values[term.sd] * mixed[term.name] for term in self.terms if term.level_dim}

    def z_given_effects(self, draws: Mapping[str, np.ndarray]) -> dict[str, Array]:
        """The inverse of `varying_effects`, for draws along a first axis."""
        varying = [term for term in self.terms if term.level_dim]
        z = self._mixed(NUMPY, draws, {x.name: draws[x.name] / draws[x.sd][:, None] for x in varying}, np.linalg.inv)
        return {term.z: z[term.name] for term in varying}

    def _mixed(
        self, ops: Ops, values: Mapping[str, Array], z: dict[str, Array], then: Callable[..., Array] = lambda x: x
    ) -> dict[str, Array]:
        """Multiply each level's correlated effects by their Cholesky factor, or by what ``then`` makes of it."""
        for name in dict.fromkeys(term.cor for term in self.terms if term.cor):
            terms = _sharing(self.terms, name)
            ends = np.cumsum([0, *(term.columns.shape[1] for term in terms)]).tolist()
            joined = ops.xp.concatenate(
                [z[x.name] if x.contrast_dims else z[x.name][..., None] for x in terms], axis=-1
            )
            factor = then(correlations.cholesky(ops, ops.array(values[name]), ends[-1]))
            mixed = (joined[..., None, :] * factor[..., None, :, :]).sum(axis=-1)
            for term, start, end in zip(terms, ends, ends[1:], strict=False):
                z[term.name] = mixed[..., start:end] if term.contrast_dims else mixed[..., start]
        return z

    def theta(
        self,
        ops: Ops,
        values: Mapping[str, Array],
        record: Callable[[str, Array, Dims], Array] = lambda name, value, dims: value,
    ) -> Theta:
        """The parameters, given the sites' values. One with effects gets a value for each group of trials.

        With classes, the shares are among them, and each has a first axis over the classes.
        """
        base = {name: ops.array(value) for name, value in self.fixed.items()}
        base |= {site.name: ops.array(values[site.name]) for site in self.sites if site.role in ("population", "share")}
        if classes := self.n_classes > 1:
            base = {name: ops.xp.broadcast_to(value, (self.n_classes,)) for name, value in base.items()}
        shifts: dict[tuple[str, Link], Array] = {}
        varying = self.varying_effects(ops, values)
        for term in self.terms:
            if term.level_dim is None:
                effect = ops.array(1.0 if term.offset else values[term.name])
            else:
                dims = (term.level_dim, *term.contrast_dims)
                effect = record(term.name, varying[term.name], dims)[term.level]
            shift = (term.columns * effect).sum(axis=1) if term.contrast_dims else term.columns[:, 0] * effect
            shifts[term.parameter, term.link] = shifts.get((term.parameter, term.link), 0.0) + shift
        return base | {
            name: link.shifted(ops, base[name][:, None] if classes else base[name], shift)
            for (name, link), shift in shifts.items()
        }


def _sharing(terms: tuple[Term, ...], cor: str) -> list[Term]:
    return [term for term in terms if term.cor == cor]


def _effect_prior(site: Site, prior: dist.Distribution) -> dist.Distribution:
    """Check the user's prior for an effect, an sd or some correlations."""
    if site.role != "cor":
        return checked_prior(site.name, prior, LOG if site.role == "sd" else IDENTITY)
    k = correlations.n_effects(site.shape[0])
    if not isinstance(prior, dist.LKJ) or prior.shape() != (k, k):
        raise ValueError(f"{site.name} is between {k} effects. Give it an LKJ prior, such as dist.LKJ({k}, 2.0).")
    return correlations.Correlations(k, float(prior.concentration))

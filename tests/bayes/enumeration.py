"""The model by plain enumeration over Python sets, sharing no code with the library, and random cases for it."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special, stats

import bayes

DEFAULTS = {"sigma": 200, "noise": 0, "strength": 1, "basic_bias": 0, "exemplar": 0, "lapse": 0, "guess": 0.5}
DEFAULTS |= {"weak": 0, "exponent": 1}


def log(x):
    with np.errstate(divide="ignore"):
        return np.log(x)


@dataclass
class World:
    edges: pd.DataFrame
    percepts: xr.DataArray | None = None

    def __post_init__(self):
        children = self.edges[self.edges.parent != ""].groupby("parent").child.agg(list).to_dict()

        def under(node):
            return set().union(*map(under, children[node])) if node in children else {node}

        self.nodes = self.edges.drop_duplicates("child").set_index("child")
        self.sets = {node: under(node) for node in self.nodes.index}
        self.leaves = sorted(set().union(*self.sets.values()))
        self.count = np.array([len(leaves) for leaves in self.sets.values()])
        self.size = np.where(self.nodes["size"].isna(), self.count, self.nodes["size"])
        self.photos = {} if self.percepts is None else self.percepts.to_pandas().to_dict("index")
        self.features = {}

    def model(self, **arguments):
        return bayes.GeneralizationModel(bayes.Taxonomy.read(self.edges), self.percepts, **arguments)

    def chance(self, item, p, inside=True):
        """inside(x, h), or its complement, without a subtraction."""
        if item in self.photos:
            row = self.photos[item]
            mass = [sum(row[leaf] for leaf in row if (leaf in leaves) == inside) for leaves in self.sets.values()]
        else:
            mass = [(self.sets[item] <= leaves) == inside for leaves in self.sets.values()]
        count = self.count if inside else len(self.leaves) - self.count
        return (1 - p["noise"]) * np.array(mass, float) + p["noise"] * count / len(self.leaves)

    def log_posterior(self, examples, negatives, p):
        score = log(self.nodes.weight.to_numpy(float)) + p["basic_bias"] * self.nodes.basic.to_numpy(float)
        if p["sigma"] is not None:
            score = score + log(self.size) - self.size / p["sigma"]
        score = score + sum(p[name] * feature for name, feature in self.features.items() if name in p)
        whole = len(self.leaves) if (self.size == self.count).all() else self.size.max()
        picked = (1 - p["weak"]) / self.size ** p["strength"] + p["weak"] / float(whole) ** p["strength"]
        for item in examples:
            score = score + log(self.chance(item, p)) + log(picked)
        for item in negatives:
            score = score + log(self.chance(item, p, inside=False))
        return score - special.logsumexp(score)

    def log_joint(self, examples, negatives, query, p, yes):
        return special.logsumexp(self.log_posterior(examples, negatives, p) + log(self.chance(query, p, yes)))

    def log_nearest(self, examples, query, p, yes):
        return (max if yes else min)(self.log_joint([item], [], query, p, yes) for item in set(examples))

    def log_answer(self, examples, negatives, query, p, yes):
        belief = self.log_joint(examples, negatives, query, p, yes)
        if p["exemplar"]:
            belief = mixed(belief, self.log_nearest(examples, query, p, yes), p["exemplar"])
        return lapsed(belief, p, yes)

    def p_yes(self, frame, **p):
        rows = frame.itertuples()
        return np.exp([self.log_answer(*shown(row), row.query, DEFAULTS | p, True) for row in rows])

    def log_likelihood(self, frame, decision="average", scale=None, **p):
        """By trial. A parameter may hold one value a trial."""
        totals = []
        for at, (_, trial) in enumerate(frame.groupby("trial", sort=False)):
            own = DEFAULTS | {name: value[at] if np.ndim(value) else value for name, value in p.items()}
            totals.append(self._trial(list(trial.itertuples()), own, decision, scale))
        return np.array(totals)

    def choice(self, rows, decision="average", **p):
        """Each option's chance."""
        p, (examples, negatives) = DEFAULTS | p, shown(rows[0])

        def shares(beliefs):
            beliefs = np.array(beliefs) ** p["exponent"]
            beliefs = beliefs + (beliefs.sum(axis=0) == 0)
            return beliefs / beliefs.sum(axis=0)

        nearest = np.exp([self.log_nearest(examples, row.query, p, True) for row in rows]) if p["exemplar"] else 0
        post, inside = np.exp(self.log_posterior(examples, negatives, p)), [self.chance(row.query, p) for row in rows]
        if decision == "average":
            own = shares((1 - p["exemplar"]) * (inside @ post) + p["exemplar"] * nearest)
        else:
            own = (1 - p["exemplar"]) * shares(inside) @ post + p["exemplar"] * shares(nearest + np.zeros(len(rows)))
        return (1 - p["lapse"]) * own + p["lapse"] / len(rows)

    def _trial(self, rows, p, decision, scale):
        examples, negatives = shown(rows[0])

        def total(log_answer):
            return sum(
                response(lambda yes, row=row: log_answer(row.query, yes), row.response, p, scale) for row in rows
            )

        if decision == "average":
            return total(lambda query, yes: self.log_answer(examples, negatives, query, p, yes))
        given = total(lambda query, yes: lapsed(log(self.chance(query, p, yes)), p, yes))
        committed = special.logsumexp(self.log_posterior(examples, negatives, p) + given)
        if not p["exemplar"]:
            return committed
        nearest = total(lambda query, yes: lapsed(self.log_nearest(examples, query, p, yes), p, yes))
        return mixed(committed, nearest, p["exemplar"])


def mixed(log_a, log_b, share):
    return np.logaddexp(log(1 - share) + log_a, log(share) + log_b)


def lapsed(log_belief, p, yes):
    return mixed(log_belief, log(p["guess"] if yes else 1 - p["guess"]), p["lapse"])


def response(log_answer, value, p, scale):
    if scale is None:
        return log_answer(bool(value))
    low, high, step = scale
    a, b = (np.exp(log_answer(yes)) * p["precision"] for yes in (True, False))
    if step:
        return stats.betabinom.logpmf(round((value - low) / step), round((high - low) / step), a, b)
    if value in (low, high):
        return log(p["ends"]) + log_answer(value == high)
    return log(1 - p["ends"]) + stats.beta.logpdf(value, a, b, low, high - low)


def shown(row):
    return row.examples.split("|"), [item for item in getattr(row, "negatives", "").split("|") if item]


def random_world(rng, photos, n_leaves=None):
    """A DAG with several parents, chains of equal sets, and some weights and sizes of its own."""
    nodes = [f"leaf{at}" for at in range(n_leaves or rng.integers(3, 25))]
    pairs, leaves = [], list(nodes)
    for at in range(rng.integers(1, 6)):
        pairs += [(child, f"node{at}") for child in rng.choice(nodes, rng.integers(1, 4), replace=False)]
        nodes.append(f"node{at}")
    pairs += [(node, "top") for node in nodes if node not in {child for child, _ in pairs}] + [("top", "")]
    described = {
        node: {
            "basic": int(node not in leaves and rng.random() < 0.4),
            "weight": rng.choice([1, 1, 0.2, 3]),
            "size": rng.choice([np.nan] * 9 + [2.5]),
        }
        for node in [*nodes, "top"]
    }
    edges = pd.DataFrame([{"child": child, "parent": parent, **described[child]} for child, parent in pairs])
    if not photos:
        return World(edges)
    coords = {"item": [f"photo{at}" for at in range(6)], "leaf": rng.permutation(leaves)}
    return World(edges, xr.DataArray(rng.dirichlet(np.full(len(leaves), 0.5), 6), coords, ("item", "leaf")))


def random_trials(rng, world, n_trials=5, sizes=(1, 2, 3), negatives=True, values=(0, 1)):
    items = list(world.photos) * 4 + list(world.sets)
    rows = []
    for trial in range(n_trials):
        common = {"participant": f"p{trial % 3}", "trial": trial, "order": "ab"[trial % 2]}
        common["examples"] = "|".join(rng.choice(items, rng.choice(sizes)))
        common["negatives"] = "|".join(rng.choice(list(world.photos) or world.leaves, negatives * rng.integers(0, 3)))
        queries = rng.choice(items, rng.integers(1, 6))
        rows += [common | {"query": query, "response": rng.choice(values)} for query in queries]
    return pd.DataFrame(rows)


def random_parameters(rng):
    values = {name: rng.uniform(0.02, 0.9) for name in ("noise", "exemplar", "lapse", "guess")}
    return values | {"sigma": 10 ** rng.uniform(-0.3, 2), "strength": rng.uniform(-0.5, 2), "basic_bias": rng.normal()}


def animals():
    """Two domains of two basic categories of three leaves."""
    rows = []
    for domain, basics in {"animal": ("dog", "cat"), "vehicle": ("car", "bus")}.items():
        rows += [(domain, "thing", 0)] + [(basic, domain, 1) for basic in basics]
        rows += [(f"{basic}{at}", basic, 0) for basic in basics for at in (1, 2, 3)]
    return pd.DataFrame(rows, columns=["child", "parent", "basic"])


def study(participants):
    """A design on `animals`, with an order between participants."""
    examples = {"one": "dog1", "three same": "dog1|dog1|dog1", "three basic": "dog1|dog2|dog3", "odd": "dog1|dog2|car1"}
    queries = {"dog1": "same", "dog2": "basic", "dog3": "basic", "cat1": "super", "cat2": "super", "bus1": "other"}
    cells = itertools.product(range(1, participants + 1), examples.items(), queries.items())
    rows = [(f"p{n}", level, shown, query, level, kind, "ab"[n % 2]) for n, (level, shown), (query, kind) in cells]
    return pd.DataFrame(
        rows, columns=["participant", "trial", "examples", "query", "example_level", "query_level", "order"]
    )


QUICK = {"method": "importance", "chains": 1, "draws": 1500}


def people_who_differ(taxonomy, sd, seed, n=30, **values):
    """Simulated answers to `study`, three times over, of people whose log sigma has this standard deviation."""
    design = pd.concat([study(n).assign(trial=lambda rows, again=again: rows.trial + str(again)) for again in range(3)])
    model = bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1, lapse=0.1, guess=0.3)
    return model.simulate(design, seed, values={"sigma_participant_sd": sd, **values}).to_frame()

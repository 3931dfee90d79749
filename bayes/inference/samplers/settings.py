"""The samplers' settings."""

from dataclasses import dataclass
from typing import Any

from bayes.core.population import Population
from bayes.inference.samplers.density import by_participant
from bayes.limits import whole_number


@dataclass(frozen=True)
class Settings:
    """See a model's ``fit``."""

    seed: int = 0
    draws: int = 1000
    chains: int = 4
    warmup: Any = None
    target_accept: float = 0.9
    method: str = "auto"
    backend: str = "numpyro"
    progress: bool = False

    def __post_init__(self) -> None:
        for name, least in (("seed", 0), ("draws", 10), ("chains", 1), ("warmup", 10)):
            if name != "warmup" or self.warmup is not None:
                object.__setattr__(self, name, whole_number(name, getattr(self, name), least))
        if not 0 < self.target_accept < 1:
            raise ValueError(f"target_accept is {self.target_accept}. Give a number between 0 and 1, such as 0.95.")
        methods = {"numpyro": ("auto", "nuts", "importance"), "pymc": ("auto", "nuts")}
        if self.method not in methods.get(self.backend, ()):
            raise ValueError(
                f"There is no method {self.method!r} with backend {self.backend!r}. Use method 'auto' or 'nuts' with "
                "backend 'numpyro' or 'pymc', or method 'importance' with 'numpyro'."
            )

    @property
    def asks_for_nuts(self) -> bool:
        """Whether any setting is one that only NUTS has."""
        return self.backend == "pymc" or self.warmup is not None or self.target_accept != Settings.target_accept

    def default_warmup(self, population: Population) -> int:
        """It is short where the Laplace approximation is a good start."""
        if self.backend == "pymc":
            return 1000
        return 250 if by_participant(population).any() or population.n_classes > 1 else 150

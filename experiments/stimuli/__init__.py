"""An experiment that runs in a browser: its procedure, its page, and the key that makes sense of its answers."""

from experiments.stimuli.key import read_answers
from experiments.stimuli.procedure import Procedure

__all__ = ["Procedure", "read_answers"]

"""The models. Each defines what a learner believes, and gets everything else from `base.Model`."""

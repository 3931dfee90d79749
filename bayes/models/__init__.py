"""The models. Each says what a learner believes, and gets everything else from `base.Model`."""

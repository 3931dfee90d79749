"""Where photos meet the model: stimuli, predictions, and the benchmark of Jia et al. (2013)."""

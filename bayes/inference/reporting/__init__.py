"""What a paper reports of a fit: contrasts, Bayes factors, sensitivity to the priors, and the methods."""

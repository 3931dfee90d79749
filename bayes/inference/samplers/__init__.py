"""Finding the posterior's mode, and drawing from it by NUTS or by importance sampling."""

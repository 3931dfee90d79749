"""The works that a methods paragraph may cite, by their citations in the text."""

REFERENCES = {
    "Dickey, 1971": "Dickey, J. M. (1971). The weighted likelihood ratio, linear hypotheses on normal location "
    "parameters. The Annals of Mathematical Statistics, 42(1), 204–223.",
    "Hoffman & Gelman, 2014": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn Sampler: Adaptively setting path "
    "lengths in Hamiltonian Monte Carlo. Journal of Machine Learning Research, 15, 1593–1623.",
    "Jia et al., 2013": "Jia, Y., Abbott, J. T., Austerweil, J. L., Griffiths, T. L., & Darrell, T. (2013). Visual "
    "concept learning: Combining machine vision and Bayesian generalization on concept hierarchies. Advances in Neural "
    "Information Processing Systems, 26.",
    "Kruschke, 1992": "Kruschke, J. K. (1992). ALCOVE: An exemplar-based connectionist model of category learning. "
    "Psychological Review, 99(1), 22–44.",
    "Müller, 2013": "Müller, U. K. (2013). Risk of Bayesian inference in misspecified models, and the sandwich "
    "covariance matrix. Econometrica, 81(5), 1805–1849.",
    "Nosofsky, 1986": "Nosofsky, R. M. (1986). Attention, similarity, and the identification–categorization "
    "relationship. Journal of Experimental Psychology: General, 115(1), 39–57.",
    "Osherson et al., 1990": "Osherson, D. N., Smith, E. E., Wilkie, O., López, A., & Shafir, E. (1990). "
    "Category-based induction. Psychological Review, 97(2), 185–200.",
    "Piantadosi et al., 2016": "Piantadosi, S. T., Tenenbaum, J. B., & Goodman, N. D. (2016). The logical primitives "
    "of thought: Empirical foundations for compositional cognitive models. Psychological Review, 123(4), 392–424.",
    "Ribatet et al., 2012": "Ribatet, M., Cooley, D., & Davison, A. C. (2012). Bayesian inference from composite "
    "likelihoods, with an application to spatial extremes. Statistica Sinica, 22(2), 813–845.",
    "Shepard, 1987": "Shepard, R. N. (1987). Toward a universal law of generalization for psychological science. "
    "Science, 237(4820), 1317–1323.",
    "Vehtari et al., 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). "
    "Rank-normalization, folding, and localization: An improved R-hat for assessing convergence of MCMC. Bayesian "
    "Analysis, 16(2), 667–718.",
    "Vehtari et al., 2024": "Vehtari, A., Simpson, D., Gelman, A., Yao, Y., & Gabry, J. (2024). Pareto smoothed "
    "importance sampling. Journal of Machine Learning Research, 25(72), 1–58.",
    "Xu & Tenenbaum, 2007": "Xu, F., & Tenenbaum, J. B. (2007). Word learning as Bayesian inference. Psychological "
    "Review, 114(2), 245–272.",
}

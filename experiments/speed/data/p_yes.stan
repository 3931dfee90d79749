// P(yes) by row and cell, as in peers.py. Sigma and lapse have a value for each row.
matrix p_yes(vector sigma, real noise, vector lapse, real guess,
             data matrix inside, data matrix outside, data matrix covered, data vector leaves) {
  int n_cells = rows(inside);
  vector[rows(leaves)] stray = noise * leaves / max(leaves);
  matrix[n_cells, rows(leaves)] likelihood = exp(
    diag_post_multiply(inside, log((1 - noise + stray) ./ leaves)) + diag_post_multiply(outside, log(stray ./ leaves)));
  matrix[n_cells, rows(leaves)] said = likelihood .* ((1 - noise) * covered + rep_matrix(stray', n_cells));
  matrix[rows(sigma), rows(leaves)] weight = exp(inv(sigma) * (1 - leaves)');
  matrix[rows(sigma), n_cells] belief = (weight * diag_post_multiply(said, leaves)')
                                        ./ (weight * diag_post_multiply(likelihood, leaves)');
  return diag_pre_multiply(1 - lapse, belief) + rep_matrix(lapse * guess, n_cells);
}

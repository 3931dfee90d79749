functions {
  #include p_yes.stan
}
data {
  #include counts.stan
  array[n_rows] int participant, condition, domain;
}
transformed data {
  array[n_rows * n_cells] int k = to_array_1d(yeses), n = to_array_1d(answers);
  vector[n_rows] x = to_vector(condition) - 1;
}
parameters {
  real<lower=0> sigma, sigma_participant_sd, sigma_condition_participant_sd, sigma_domain_sd;
  real<lower=0, upper=1> noise, lapse, guess;
  real sigma_condition;
  cholesky_factor_corr[2] root;
  matrix[max(participant), 2] participant_z;
  vector[max(domain)] domain_z;
}
model {
  vector[2] sds = [sigma_participant_sd, sigma_condition_participant_sd]';
  sigma ~ lognormal(prior[1], prior[2]);
  [noise, lapse] ~ beta(1, 9);
  guess ~ beta(2, 2);
  sigma_condition ~ normal(0, 1.5);
  append_row(sds, sigma_domain_sd) ~ std_normal();
  root ~ lkj_corr_cholesky(1);
  to_vector(participant_z) ~ std_normal();
  domain_z ~ std_normal();
  matrix[n_rows, 2] own = (participant_z * diag_pre_multiply(sds, root)')[participant];
  vector[n_rows] sigmas = sigma * exp(own[:, 1] + (sigma_condition + own[:, 2]) .* x + sigma_domain_sd * domain_z[domain]);
  k ~ binomial(n, to_vector(p_yes(sigmas, noise, rep_vector(lapse, n_rows), guess, inside, outside, covered, leaves)));
}
generated quantities {
  real sigma_participant_cor = root[2, 1];
}

functions {
  #include p_yes.stan
}
data {
  #include counts.stan
}
transformed data {
  array[n_rows * n_cells] int k = to_array_1d(yeses), n = to_array_1d(answers);
}
parameters {
  real<lower=0> sigma, sigma_participant_sd, lapse_participant_sd;
  real<lower=0, upper=1> noise, lapse, guess;
  vector[n_rows] sigma_z, lapse_z;
}
model {
  sigma ~ lognormal(prior[1], prior[2]);
  [noise, lapse] ~ beta(1, 9);
  guess ~ beta(2, 2);
  [sigma_participant_sd, lapse_participant_sd] ~ std_normal();
  sigma_z ~ std_normal();
  lapse_z ~ std_normal();
  vector[n_rows] sigmas = sigma * exp(sigma_participant_sd * sigma_z);
  vector[n_rows] lapses = inv_logit(logit(lapse) + lapse_participant_sd * lapse_z);
  k ~ binomial(n, to_vector(p_yes(sigmas, noise, lapses, guess, inside, outside, covered, leaves)));
}

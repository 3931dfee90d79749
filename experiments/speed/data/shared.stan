functions {
  #include p_yes.stan
}
data {
  #include counts.stan
}
parameters {
  real<lower=0> sigma;
  real<lower=0, upper=1> noise, lapse, guess;
}
model {
  sigma ~ lognormal(prior[1], prior[2]);
  [noise, lapse] ~ beta(1, 9);
  guess ~ beta(2, 2);
  yeses[:, 1] ~ binomial(answers[:, 1], p_yes([sigma]', noise, [lapse]', guess, inside, outside, covered, leaves)[1]);
}

data {
  int<lower=0> N, J;
  array[N] int<lower=1, upper=J> county_idx;
  vector[N] log_uppm, floor_measure, log_radon;
}
transformed data {
  matrix[N, 2] x = append_col(log_uppm, floor_measure);
}
parameters {
  real mu_alpha;
  vector[2] beta;
  real<lower=0> sigma_alpha, sigma_y;
  vector[J] z;
}
model {
  mu_alpha ~ normal(0, 10);
  beta ~ normal(0, 10);
  sigma_alpha ~ std_normal();
  sigma_y ~ std_normal();
  z ~ std_normal();
  vector[J] alpha = mu_alpha + sigma_alpha * z;
  log_radon ~ normal_id_glm(x, alpha[county_idx], beta, sigma_y);
}

data {
  int<lower=0> N, K;
  matrix[N, K] x;
  vector[N] y;
}
parameters {
  real alpha;
  real<lower=0> sigma, tau;
  vector<lower=0>[K] local;
  vector[K] z;
}
model {
  alpha ~ normal(0, 2);
  sigma ~ normal(0, 2);
  tau ~ normal(0, 0.1);
  local ~ student_t(3, 0, 1);
  z ~ std_normal();
  vector[K] scale = tau * local;
  y ~ normal_id_glm(x, alpha, z .* scale ./ sqrt(1 + square(scale)), sigma);
}

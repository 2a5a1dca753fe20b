data {
  int<lower=0> K, T;
  vector[T] y;
}
transformed data {
  matrix[T - K, K] lags;
  for (k in 1:K) lags[:, k] = y[(K + 1 - k):(T - k)];
  vector[T - K] outcome = y[(K + 1):T];
}
parameters {
  real alpha;
  vector[K] beta;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(0, 10);
  beta ~ normal(0, 10);
  sigma ~ cauchy(0, 2.5);
  outcome ~ normal_id_glm(lags, alpha, beta, sigma);
}

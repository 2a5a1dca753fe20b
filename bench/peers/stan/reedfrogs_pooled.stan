data {
  int<lower=0> N;
  array[N] int<lower=0> density;
  array[N] int<lower=0> surv;
  array[N] int<lower=0, upper=1> pred;
  array[N] int<lower=0, upper=1> size;
}
transformed data {
  array[N] int pred_level;
  array[N] int size_level;
  for (n in 1 : N) {
    pred_level[n] = pred[n] + 1;
    size_level[n] = size[n] + 1;
  }
}
parameters {
  real alpha;
  vector[2] beta;
  vector[2] gamma;
}
model {
  alpha ~ normal(0, 1.5);
  beta ~ std_normal();
  gamma ~ std_normal();
  surv ~ binomial_logit(density, alpha + beta[pred_level] + gamma[size_level]);
}

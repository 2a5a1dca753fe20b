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
  real alpha_bar;
  real<lower=0> sigma;
  vector[N] z;
  vector[2] beta;
  vector[2] gamma;
}
model {
  alpha_bar ~ std_normal();
  sigma ~ exponential(1);
  z ~ std_normal();
  beta ~ std_normal();
  gamma ~ std_normal();
  surv ~ binomial_logit(density, alpha_bar + sigma * z + beta[pred_level] + gamma[size_level]);
}

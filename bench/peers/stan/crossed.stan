data {
  int<lower=0> N, users, items;
  array[N] int<lower=0> user, item;
  vector[N] x, y;
}
transformed data {
  matrix[N, 1] predictors = to_matrix(x);
  array[N] int user_level, item_level;
  for (n in 1:N) {
    user_level[n] = user[n] + 1;
    item_level[n] = item[n] + 1;
  }
}
parameters {
  real alpha, beta;
  real<lower=0> sigma_user, sigma_item, sigma;
  vector[users] a;
  vector[items] b;
}
model {
  alpha ~ normal(0, 5);
  beta ~ std_normal();
  sigma_user ~ std_normal();
  sigma_item ~ std_normal();
  sigma ~ std_normal();
  a ~ normal(0, sigma_user);
  b ~ normal(0, sigma_item);
  vector[items] shifted = alpha + b;
  y ~ normal_id_glm(predictors, a[user_level] + shifted[item_level], [beta]', sigma);
}

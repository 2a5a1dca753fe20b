data {
  int<lower=0> N;
  vector[N] mpg;
  vector[N] hp;
}
transformed data {
  matrix[N, 1] x = to_matrix(mpg);
}
parameters {
  real<lower=-1000, upper=1000> intercept;
  real<lower=-1000, upper=1000> slope;
  real<lower=0, upper=2000> sigma;
}
model {
  hp ~ normal_id_glm(x, intercept, [slope]', sigma);
}

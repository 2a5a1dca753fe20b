data {
  int<lower=0> N;
  array[N] real x;
  vector[N] y;
}
transformed data {
  vector[N] zeros = zeros_vector(N);
}
parameters {
  real<lower=0> rho, alpha, sigma;
}
model {
  rho ~ lognormal(0, 0.5);
  alpha ~ lognormal(0, 0.5);
  sigma ~ lognormal(-1, 0.5);
  matrix[N, N] covariance = add_diag(gp_exp_quad_cov(x, alpha, rho), square(sigma));
  y ~ multi_normal_cholesky(zeros, cholesky_decompose(covariance));
}

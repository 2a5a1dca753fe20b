data {
  int<lower=0> N;
  vector[N] y;
}
transformed data {
  vector[N] squares = square(y);
}
parameters {
  real mu;
  real<lower=0, upper=1> phi;
  real<lower=0> sigma;
  vector[N] z;
}
model {
  mu ~ normal(0, 2);
  phi ~ beta(20, 3);
  sigma ~ normal(0, 0.5);
  z ~ std_normal();
  vector[N] h = sigma * z;
  h[1] /= sqrt(1 - square(phi));
  for (t in 2:N) h[t] += phi * h[t - 1];
  // y ~ normal(0, exp((mu + h) / 2)), without taking the logarithm of an exponential.
  target += -0.5 * (N * mu + sum(h) + exp(-mu) * dot_product(squares, exp(-h)));
}

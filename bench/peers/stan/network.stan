data {
  int<lower=0> N, K, H;
  matrix[N, K] x;
  vector[N] y;
  matrix[K, H] w0;
  row_vector[H] b0;
  vector[H] v0;
}
transformed data {
  matrix[N, K + 1] inputs = append_col(x, ones_vector(N));
}
parameters {
  matrix[K, H] w;
  row_vector[H] b;
  vector[H] v;
  real alpha;
  real<lower=0> sigma;
}
model {
  to_vector(w) ~ normal(to_vector(w0), 0.2);
  b ~ normal(b0, 0.2);
  v ~ normal(v0, 0.2);
  alpha ~ std_normal();
  sigma ~ std_normal();
  y ~ normal_id_glm(tanh(inputs * append_row(w, b)), alpha, v, sigma);
}

# Writes posterior_cases.json: draws, and what R's `posterior` makes of them.
# From this folder: Rscript posterior_cases.R
library(posterior)
set.seed(1)

ar1 <- function(draws, chains, coefficient) {
  replicate(chains, as.numeric(arima.sim(list(ar = coefficient), draws)))
}
iid <- function(draws, chains, generate = rnorm) matrix(generate(draws * chains), draws, chains)
offset <- function(x, by) sweep(x, 2, by, "+")

# Each is [draw, chain].
cases <- list(
  independent = iid(100, 4),
  odd_length = ar1(101, 3, 0.5),
  one_chain = ar1(300, 1, 0.6),
  one_odd_chain = ar1(77, 1, 0.2),
  ties = iid(80, 4, function(n) rpois(n, 3)),
  odd_ties = iid(41, 6, function(n) rpois(n, 6)),
  repeated_draws = iid(40, 4)[rep(1:40, rpois(40, 1) + 1), ],
  coin_flips = iid(100, 4, function(n) rbinom(n, 1, 0.3)),
  heavy_tails = iid(100, 4, rcauchy),
  skewed = exp(3 * ar1(100, 2, 0.3)),
  antithetic = ar1(200, 2, -0.6),
  very_antithetic = ar1(1000, 1, -0.95),
  slow_mixing = ar1(200, 4, 0.97),
  long_slow_mixing = ar1(801, 2, 0.995),
  separate_means = offset(iid(60, 4), c(0, 0, 0, 3)),
  separate_scales = sweep(iid(60, 4), 2, c(1, 1, 1, 5), "*"),
  far_from_zero = 1e6 + ar1(60, 2, 0.4),
  ten_draws = iid(10, 4),
  thirteen_draws = ar1(13, 6, 0.5),
  many_short_chains = offset(ar1(12, 32, 0.7), rep(rnorm(8, sd = 0.5), each = 4))
)

describe <- function(name) {
  x <- round(cases[[name]], 4)
  # A divisor of the chains, since `posterior` wants equal superchains.
  superchains <- if (ncol(x) > 8) 8 else if (ncol(x) %% 2 == 0) 2 else ncol(x)
  nested <- function(y) rhat_nested(y, rep(seq_len(superchains), each = ncol(x) / superchains))
  # The ranks are those of split R-hat, which leaves out the middle draws.
  ranked <- function(y) {
    posterior:::z_scale(if (nrow(y) %% 2 == 1) y[-(nrow(y) + 1) / 2, , drop = FALSE] else y)
  }
  suppressWarnings(list(
    name = name, draws = t(x), mean = mean(x), sd = sd(x), mcse_mean = mcse_mean(x),
    quantiles = unname(quantile(x, c(0.025, 0.25, 0.5, 0.75, 0.975))),
    rhat = rhat(x), ess_bulk = ess_bulk(x), ess_tail = ess_tail(x),
    superchains = superchains, nested_rhat = nested(x),
    ranked_nested_rhat = max(nested(ranked(x)), nested(ranked(abs(x - median(x)))))
  ))
}

lines <- vapply(names(cases), function(name) {
  jsonlite::toJSON(describe(name), auto_unbox = TRUE, digits = I(15), na = "null")
}, "")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "posterior_cases.json")

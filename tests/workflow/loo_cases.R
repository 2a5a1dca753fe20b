# Writes loo_cases.json: log-likelihoods, and what R's `loo` makes of them.
# From this folder: Rscript loo_cases.R
library(loo)
set.seed(1)

y <- c(-0.3, 0.8, 2.1, -3.5, 0.1, 6)
# [draw, chain, observation], under a normal whose mean has autocorrelated draws.
normal <- function(draws, chains, centre, spread, sd, correlation = 0.01) {
  noise <- replicate(chains, as.numeric(arima.sim(list(ar = correlation), draws)))
  round(outer(centre + spread * noise, y, function(mu, y) dnorm(y, mu, sd, log = TRUE)), 7)
}
cases <- list(
  light = normal(300, 1, 0.5, 0.3, 2),
  heavy = normal(300, 1, 2, 1.5, 1),
  short = normal(40, 1, -1, 0.3, 1.5),
  too_short = normal(15, 1, 9, 0.3, 1),
  sticky_chains = normal(125, 4, 0, 0.2, 0.8, 0.6),
  antithetic_chains = normal(150, 3, 1, 0.5, 3, -0.5)
)

numbers <- function(x) paste0("[", paste(sub("Inf", "null", sprintf("%.14g", x)), collapse = ","), "]")
fields <- function(x) paste0('"', names(x), '": ', sapply(x, numbers), collapse = ", ")
loos <- suppressWarnings(lapply(cases, function(x) {
  loo(x, r_eff = if (dim(x)[2] > 1) relative_eff(exp(x)) else 1)
}))
lines <- sapply(names(cases), function(name) {
  x <- cases[[name]]
  l <- loos[[name]]
  w <- suppressWarnings(waic(x))
  sprintf('"%s": {%s}', name, fields(list(
    shape = dim(x)[c(2, 1, 3)], values = aperm(x, c(3, 1, 2)),
    loo = l$estimates[1:2, ][1:3], loo_elpd = l$pointwise[, 1], pareto_k = pareto_k_values(l),
    waic = w$estimates[1:2, ][1:3], waic_elpd = w$pointwise[, 1]
  )))
})

# The default tolerance leaves the weights good to about 1e-3.
elpd <- round(matrix(rnorm(120, -2, 1), 40), 7)
weights <- stacking_weights(elpd, optim_control = list(reltol = 1e-16, maxit = 10000))
pair <- suppressWarnings(loo_compare(loos[c("light", "heavy")]))
writeLines(c(
  '{"cases": {', paste(lines, collapse = ",\n"), "},",
  fields(list(elpd = elpd, weights = weights, heavy_less_light = pair["heavy", 1:2])), "}"
), "loo_cases.json")

"""The scalar distributions in mpmath, from their textbook definitions."""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp

mp.mp.dps = 80


@dataclass
class Law:
    """A density or mass, and (P(X <= x), P(X > x)), each for x from `lower` to `upper`."""

    formula: Callable
    split: Callable
    lower: float = -mp.inf
    upper: float = mp.inf
    integer: bool = False
    atom_at_zero: bool = False

    def density(self, x):
        return self.formula(x) if self.lower <= x <= self.upper else mp.mpf(0)

    def tails(self, x):
        if x < self.lower or (x == self.lower and not (self.integer or self.atom_at_zero)):
            return mp.mpf(0), mp.mpf(1)
        return self.split(x) if x < self.upper else (mp.mpf(1), mp.mpf(0))


def continued_fraction(first, term):
    """first + a1 / (b1 + a2 / (b2 + ...)) by Lentz's method, where term(n) is (an, bn)."""
    value, c, d, n = first, first, mp.mpf(0), 0
    while True:
        n += 1
        a, b = term(n)
        d, c = 1 / (b + a * d), b + a / c
        value *= c * d
        if abs(c * d - 1) < 1e-55:
            return value


# mpmath's own incomplete functions do not converge for the largest shapes.
def gamma_tails(a, x):
    kernel = mp.exp(a * mp.log(x) - x - mp.loggamma(a))
    if x > a + 3:
        q = kernel / continued_fraction(x + 1 - a, lambda n: (n * (a - n), x + 2 * n + 1 - a))
        return 1 - q, q
    p = kernel / a * mp.hyp1f1(1, a + 1, x, maxterms=10**7)
    return p, 1 - p


def beta_tails(a, b, odds):
    if odds > (a + 1) / (b + 1):
        return beta_tails(b, a, 1 / odds)[::-1]
    x = odds / (1 + odds)

    def term(n):
        m = n // 2
        return (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) * x / ((a + n - 1) * (a + n)), 1

    p = x**a * (1 + odds) ** -b / (a * mp.beta(a, b) * continued_fraction(mp.mpf(1), term))
    return p, 1 - p


def hazard_tails(hazard):
    return -mp.expm1(-hazard), mp.exp(-hazard)


def integral(function, cuts):
    """To a relative accuracy, of a function that is largest at one of the cuts."""
    with mp.workdps(36):
        peak = max(function(t) for t in cuts)
        return peak * mp.quad(lambda t: function(t) / peak, cuts, method="gauss-legendre")


def located(loc, scale, density, split):
    return Law(lambda x: density((x - loc) / scale) / scale, lambda x: split((x - loc) / scale))


def symmetric(loc, scale, density, above):
    def split(z):
        small = above(abs(z))
        return (small, 1 - small) if z < 0 else (1 - small, small)

    return located(loc, scale, density, split)


def half(law):
    return Law(
        lambda x: 2 * law.formula(x), lambda x: (1 - 2 * law.split(x)[1], 2 * law.split(x)[1]), 0
    )


def summed(mass, lower, upper):
    def split(x):
        terms = [mass(k) for k in range(int(lower), int(upper) + 1)]
        return mp.fsum(terms[: int(x - lower) + 1]), mp.fsum(terms[int(x - lower) + 1 :])

    return Law(mass, split, lower, upper, True)


def normal(mean, sd):
    return symmetric(mean, sd, mp.npdf, lambda z: mp.ncdf(-z))


def log_normal(mean, sd):
    of_log = normal(mean, sd)
    return Law(lambda x: of_log.formula(mp.log(x)) / x, lambda x: of_log.split(mp.log(x)), 0)


def skew_normal(loc, scale, slant):
    def below(h, a):  # At -h.
        if a < 0:
            return 2 * mp.ncdf(-h) - below(h, -a)
        if h == 0:
            return mp.acot(a) / mp.pi if a else mp.mpf(0.5)
        end = mp.sqrt(a * a + 200 / h**2) - a
        steps = int(mp.log(end + 1, 4)) + 3
        cuts = [a] + [a + end / 4**k for k in range(steps, -1, -1)]
        return integral(lambda t: mp.exp(-h * h * (1 + t * t) / 2) / (1 + t * t), cuts) / mp.pi

    def split(z):
        p = below(-z, slant) if z < 0 else below(z, -slant)
        return (p, 1 - p) if z < 0 else (1 - p, p)

    return located(loc, scale, lambda z: 2 * mp.npdf(z) * mp.ncdf(slant * z), split)


def student_t(df, loc, scale):
    return symmetric(
        loc,
        scale,
        lambda z: (1 + z * z / df) ** (-(df + 1) / 2) / (mp.sqrt(df) * mp.beta(df / 2, 0.5)),
        lambda z: beta_tails(df / 2, mp.mpf(0.5), df / z**2)[0] / 2 if z else mp.mpf(0.5),
    )


def von_mises(loc, kappa):
    def height(x):
        return mp.exp(kappa * mp.cos(x - loc))

    def mass(start, end):
        near = [0] + [s * 4**k / (kappa + 1) for s in (-1, 1) for k in range(12)]
        cuts = [c + d for c in (start, end, loc) for d in near if start <= c + d <= end]
        return integral(height, sorted(set(cuts))) / total

    total = 2 * mp.pi * mp.besseli(0, kappa)
    return Law(lambda x: height(x) / total, lambda x: (mass(-mp.pi, x), mass(x, mp.pi)))


def gamma(shape, rate):
    return Law(
        lambda x: rate**shape * x ** (shape - 1) * mp.exp(-rate * x) / mp.gamma(shape),
        lambda x: gamma_tails(shape, rate * x),
        0,
    )


def inverse_gamma(shape, scale):
    inverse = gamma(shape, scale)
    return Law(lambda x: inverse.formula(1 / x) / x**2, lambda x: inverse.split(1 / x)[::-1], 0)


def beta(a, b):
    return Law(
        lambda x: x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b),
        lambda x: beta_tails(a, b, x / (1 - x)),
        0,
        1,
    )


def f_ratio(m, n):
    return Law(
        lambda x: mp.sqrt((m * x) ** m * n**n / (m * x + n) ** (m + n)) / x / mp.beta(m / 2, n / 2),
        lambda x: beta_tails(m / 2, n / 2, m * x / n),
        0,
    )


def weibull(k, scale):
    return Law(
        lambda x: k / scale * (x / scale) ** (k - 1) * mp.exp(-((x / scale) ** k)),
        lambda x: hazard_tails((x / scale) ** k),
        0,
    )


def binomial(n, odds):
    return Law(
        lambda k: mp.binomial(n, k) * odds**k / (1 + odds) ** n,
        lambda k: beta_tails(k + 1, n - k, odds)[::-1],
        0,
        n,
        True,
    )


def counts(mass, split):
    return Law(mass, split, 0, integer=True)


def poisson(rate):
    return counts(
        lambda k: rate**k * mp.exp(-rate) / mp.factorial(k),
        lambda k: gamma_tails(k + 1, rate)[::-1],
    )


def negative_binomial(a, b):
    return counts(
        lambda k: mp.binomial(k + a - 1, k) * (b / (b + 1)) ** a / (b + 1) ** k,
        lambda k: beta_tails(a, k + 1, b),
    )


def truncated(law, lower, upper):
    lower = law.lower if lower is None else max(lower, law.lower)
    upper = law.upper if upper is None else min(upper, law.upper)
    start = lower - (1 if law.integer else mp.mpf("1e-9999") if law.atom_at_zero else 0)

    def between(a, b):
        (below_a, above_a), (below_b, above_b) = law.tails(a), law.tails(b)
        return above_a - above_b if above_a < below_b else below_b - below_a

    kept = between(start, upper)
    return Law(
        lambda x: law.density(x) / kept,
        lambda x: (between(start, x) / kept, between(x, upper) / kept),
        lower,
        upper,
        law.integer,
        law.atom_at_zero,
    )


def censored(law, right, left):
    def term(x):
        return law.tails(x)[1] if right else law.tails(x)[0] if left else law.density(x)

    return Law(term, law.tails, integer=law.integer)


def zero_inflated(p, law):
    def density(x):
        own = law.density(x) if x != 0 or law.integer or law.atom_at_zero else 0
        return p * (x == 0) + (1 - p) * own

    def split(x):
        below, above = law.tails(x)
        return p * (x >= 0) + (1 - p) * below, p * (x < 0) + (1 - p) * above

    return Law(density, split, min(law.lower, 0), max(law.upper, 0), law.integer, not law.integer)


LAWS = {
    "Normal": normal,
    "HalfNormal": lambda scale: half(normal(0, scale)),
    "LogNormal": log_normal,
    "SkewNormal": skew_normal,
    "StudentT": student_t,
    "HalfStudentT": lambda df, scale: half(student_t(df, 0, scale)),
    "Cauchy": lambda loc, scale: student_t(mp.mpf(1), loc, scale),
    "HalfCauchy": lambda scale: half(student_t(mp.mpf(1), 0, scale)),
    "Laplace": lambda loc, scale: symmetric(
        loc, scale, lambda z: mp.exp(-abs(z)) / 2, lambda z: mp.exp(-z) / 2
    ),
    "Logistic": lambda loc, scale: symmetric(
        loc, scale, lambda z: mp.sech(z / 2) ** 2 / 4, lambda z: mp.sigmoid(-z)
    ),
    "Gumbel": lambda loc, scale: located(
        loc, scale, lambda z: mp.exp(-z - mp.exp(-z)), lambda z: hazard_tails(mp.exp(-z))[::-1]
    ),
    "VonMises": von_mises,
    "Uniform": lambda a, b: Law(
        lambda x: 1 / (b - a), lambda x: ((x - a) / (b - a), (b - x) / (b - a)), a, b
    ),
    "Beta": beta,
    "Exponential": lambda rate: weibull(1, 1 / rate),
    "Gamma": gamma,
    "InverseGamma": inverse_gamma,
    "ChiSquared": lambda df: gamma(df / 2, mp.mpf(0.5)),
    "F": f_ratio,
    "Weibull": weibull,
    "Pareto": lambda m, a: Law(
        lambda x: a * m**a / x ** (a + 1), lambda x: hazard_tails(a * mp.log(x / m)), m
    ),
    "Bernoulli": lambda p: binomial(mp.mpf(1), p / (1 - p)),
    "BernoulliLogit": lambda t: binomial(mp.mpf(1), mp.exp(t)),
    "Binomial": lambda n, p: binomial(n, p / (1 - p)),
    "BinomialLogit": lambda n, t: binomial(n, mp.exp(t)),
    "BetaBinomial": lambda n, a, b: summed(
        lambda k: mp.binomial(n, k) * mp.beta(k + a, n - k + b) / mp.beta(a, b), 0, n
    ),
    "Hypergeometric": lambda n, a, b: summed(
        lambda k: mp.binomial(a, k) * mp.binomial(b, n - k) / mp.binomial(a + b, n),
        max(0, n - b),
        min(n, a),
    ),
    "Poisson": poisson,
    "PoissonLog": lambda t: poisson(mp.exp(t)),
    "NegativeBinomial": negative_binomial,
    "NegativeBinomial2": lambda mean, phi: negative_binomial(phi, phi / mean),
    "NegativeBinomial2Log": lambda t, phi: negative_binomial(phi, phi / mp.exp(t)),
    "Geometric": lambda p: counts(
        lambda k: p * (1 - p) ** k, lambda k: hazard_tails(-(k + 1) * mp.log1p(-p))
    ),
    "Truncated": truncated,
    "Censored": censored,
    "ZeroInflated": zero_inflated,
}

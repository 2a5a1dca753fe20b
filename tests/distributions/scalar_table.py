"""Prints scalar_table.json. Needs mpmath.

A group is a distribution, written as a nested list, with rows of points. A point is the value and
then one number for each "parameter" or "data" in the list. For log_prob, log_cdf and log_sf, a row
holds the result and then its slope in each number of the point, or null where there is none.
"""

import json

import mpmath as mp
from scalar_laws import LAWS

P, D = "parameter", "data"
INF = float("inf")


class Loose(tuple):
    """A point whose density's terms cancel, and the absolute error that this leaves."""

    def __new__(cls, error, *point):
        self = super().__new__(cls, point)
        self.error = error
        return self


# fmt: off
GROUPS = [
    (["Normal", P, P], [(0.3, -1.2, 2.5), (-1.2, -1.2, 2.5), (-60, 2, 1.8), (-61.1, 2, 1.8),
                        (30, 2, 1.5), (-45, 0, 1), (-1e8, 0, 1)]),
    (["HalfNormal", P], [(0.7, 1.5), (1e-30, 2), (5, 1.5), (900, 3), (-1, 2)]),
    (["LogNormal", P, P], [(2.2, 0.4, 0.6), (1e-200, 3, 2), (1e9, -2, 1.5), (-1, 0.5, 2)]),
    (["SkewNormal", P, P, P], [(0.7, -1, 2, 3), (-1.5, -1, 2, 0.6), (-1, -1, 2, -4), (2, 1, 3, 0),
                               (-40, 1, 2, 5), (90, 1, 2, 5), (7, 1, 2, -0.2), (1.003, 1, 2, 900),
                               (0.997, 1, 2, 900), (0.994, 1, 2, 900), (-3.1, 1, 2, 1e-3)]),
    (["StudentT", P, P, P], [(1.5, 3, 8, 10), (8, 3, 8, 10), (1.5, 15.9, 0.2, 0.7),
                             (-9, 16.1, 0.2, 0.7), (2.5, 1e15, 1, 2), (-70, 1e6, 1, 2),
                             (1e40, 2.5, 1, 2), (3, 1e-3, 1, 2)]),
    (["HalfStudentT", P, P], [(1.5, 3, 2.5), (1e-25, 4, 2), (1e20, 7, 0.5)]),
    (["Cauchy", P, P], [(-3, 0.5, 2), (0.5, 0.5, 2), (1e30, 3, 0.2), (-1e12, 3, 0.2)]),
    (["HalfCauchy", P], [(4, 2.5), (1e-30, 2), (1e30, 0.3)]),
    (["Laplace", P, P], [(0.3, -1.2, 2.5), (-4000, 2, 3), (200, 2, 3)]),
    (["Logistic", P, P], [(0.3, -1.2, 2.5), (2, 2, 3), (-4000, 2, 3), (200, 2, 3)]),
    (["Gumbel", P, P], [(0.3, -1.2, 2.5), (-14, 2, 3), (-90, 2, 3), (4000, 2, 3)]),
    (["VonMises", P, P], [(0.3, -1.2, 2.5), (-2.9, 2.8, 12), (2, 0.5, 1e-4), (-1, 0.5, 300),
                          (0.502, 0.5, 1e6), (1, 8, 0.7)]),
    (["Uniform", P, P], [(0.5, -1, 3), (2.999999, -1, 3), (4, -1, 3)]),
    (["Beta", P, P], [(0.35, 2.5, 0.5), (0.6, 1, 1), (0.4, 1e-3, 2e-3), (1e-200, 1e-3, 5),
                      (0.999999, 30, 8), (2e-9, 2, 1e9), (0.9999, 1e4, 1e-3), (1.5, 2, 2),
                      Loose(1e-8, 0.2501, 1e6, 3e6), Loose(1e-8, 0.2, 1e6, 3e6)]),
    (["Exponential", P], [(0.8, 1.7), (1e-40, 3), (200, 3), (4e4, 3), (-1, 2)]),
    (["Gamma", P, P], [(5.5, 25, 4), (0.3, 1, 2), (0.49, 1e-3, 2), (0.51, 1e-3, 2),
                       (1e-250, 1e-4, 3), (1e-9, 7, 0.5), (4000, 7, 0.5), (-1, 2, 3),
                       Loose(1e-8, 500100, 1e6, 2), Loose(1e-8, 4.9e5, 1e6, 2)]),
    (["InverseGamma", P, P], [(0.8, 3.5, 2), (1e-3, 3.5, 2), (1e30, 3.5, 2), (40, 1e-3, 1e-3)]),
    (["ChiSquared", P], [(2.5, 3), (1e-20, 0.4), (5000, 30)]),
    (["F", P, P], [(1.7, 5, 8), (1e-30, 3, 0.5), (1e20, 0.3, 9), (2.5, 4, 1e14),
                   (1.002, 2e6, 3e6)]),
    (["Weibull", P, P], [(1.7, 1.5, 2.5), (1e-200, 3, 2), (60, 3, 2), (5, 0.01, 2),
                         (2.0002, 1e4, 2)]),
    (["Pareto", P, P], [(3, 1.5, 2.5), (1.500001, 1.5, 0.3), (1e50, 0.2, 4), (1, 1.5, 2)]),
    (["Bernoulli", P], [(1, 0.3), (0, 0.3), (0, 1e-20), (2, 0.3)]),
    (["BernoulliLogit", P], [(0, 1.3), (1, -2), (1, 0), (0, -60), (0, 800)]),
    (["Binomial", D, P], [(3, 8, 0.6), (8, 8, 0.6), (0, 0, 0.2), (2, 1e9, 3e-9), (990, 1000, 0.1),
                          (14, 1e15, 2e-14), (9, 8, 0.5), Loose(1e-6, 300020000, 1e9, 0.3)]),
    (["BinomialLogit", D, P], [(3, 8, -0.4), (3, 8, 0), (3, 8, 900), (0, 50, -40), (70, 90, 2)]),
    (["BetaBinomial", D, P, P], [(3, 8, 1.5, 4), (0, 20, 1e-3, 2e-3), (11, 30, 2e14, 3e14),
                                 (58, 60, 0.5, 70), (6, 6, 2, 3)]),
    (["Hypergeometric", D, D, D], [(3, 8, 10, 14), (7, 12, 9, 5), (190, 200, 300, 900),
                                   (12, 40, 3e9, 8e9), (4, 4, 4, 0), (1, 12, 9, 5)]),
    (["Poisson", P], [(4, 2.5), (0, 1e-12), (300, 2.5), (3, 5000), (70, 64.5), (-1, 2),
                      (1000020000, 1e9)]),
    (["PoissonLog", P], [(4, -0.3), (0, 1.1), (2, -900), (1100, 7)]),
    (["NegativeBinomial", P, P], [(4, 2.5, 0.7), (0, 1e-3, 0.02), (9000, 3, 0.5), (5, 1e9, 2e8)]),
    (["NegativeBinomial2", P, P], [(12, 9, 3.5), (12, 9, 7.999), (12, 9, 8.001), (12, 9, 1e6),
                                   (12, 9, 1e15), (0, 1e-9, 2), (40, 3, 1e-3), (2, 4000, 900),
                                   Loose(1e-8, 1002000, 1e6, 2e6)]),
    (["NegativeBinomial2Log", P, P], [(12, 2, 3.5), (12, 2, 1e15), (3, -900, 2), (0, 30, 0.4)]),
    (["Geometric", P], [(3, 0.3), (0, 1e-14), (5000, 0.6), (2, 0.999999)]),

    (["Truncated", ["Normal", P, P], P, P], [
        (0.4, 1, 2, -1, 3), (50.5, 0, 1, 50, 51), (-300.001, 2, 3, -301, -300),
        (0.50004, 1, 2, 0.5, 0.5001), (4, 1, 2, -1, 3), (2, 1, 2, -INF, 3), (2, 1, 2, 0, INF)]),
    (["Truncated", ["Cauchy", P, P], P, None], [(3, 1, 2, 0), (3e9, 1, 2, 1e9)]),
    (["Truncated", ["Gamma", P, P], None, P], [(0.7, 3, 2, 1.5), (1e-5, 3, 2, 2e-5),
                                               (1e-90, 0.02, 2, 1e-70)]),
    (["Truncated", ["Poisson", P], 1, None], [(3, 2.5), (1, 1e-12), (0, 2.5)]),
    (["Truncated", ["NegativeBinomial2", P, P], 1, None], [(3, 2.5, 0.7), (2, 1e-9, 3)]),
    (["Truncated", ["Poisson", P], D, D], [(3, 2.5, 2, 6), (201, 90, 200, INF), (19, 70, 0, 20),
                                           (5, 2.5, 5, 5)]),
    (["Truncated", ["Truncated", ["Logistic", P, P], P, None], None, P], [(1, 0.5, 2, -1, 3),
                                                                          (91, 0.5, 2, 90, 95)]),
    (["Censored", ["Weibull", P, P], D, D], [(1.7, 1.5, 2.5, 0, 0), (1.7, 1.5, 2.5, 1, 0),
                                             (1.7, 1.5, 2.5, 0, 1), (900, 1.5, 2.5, 1, 0)]),
    (["Censored", ["Geometric", P], D, D], [(3, 0.3, 0, 0), (3, 0.3, 1, 0), (3, 0.3, 0, 1)]),
    (["Censored", ["Uniform", P, P], D, D], [(-2, -1, 3, 1, 0), (4, -1, 3, 0, 1),
                                             (2, -1, 3, 1, 0)]),
    (["Censored", ["Truncated", ["Exponential", P], P, 9], D, None], [(3, 0.4, 2, 1),
                                                                      (3, 0.4, 2, 0)]),
    (["ZeroInflated", P, ["PoissonLog", P]], [(0, 0.3, 1), (4, 0.3, 1), (0, 1e-30, 7)]),
    (["ZeroInflated", P, ["Truncated", ["Geometric", P], 1, None]], [(0, 0.3, 0.2), (4, 0.3, 0.2)]),
    (["ZeroInflated", P, ["Weibull", P, P]], [(0, 0.3, 0.5, 2), (1.5, 0.3, 0.5, 2)]),
    (["ZeroInflated", P, ["ZeroInflated", P, ["Laplace", P, 2]]], [(0, 0.3, 0.4, 1),
                                                                   (-1, 0.3, 0.4, 1)]),
    (["Truncated", ["ZeroInflated", P, ["Exponential", P]], D, P], [
        (0, 0.3, 2, 0, 1), (0.5, 0.3, 2, 0.2, 1), (0.01, 0.02, 2, 0, 0.02)]),
]
# fmt: on


def slots(spec):
    for part in spec[1:]:
        if isinstance(part, list):
            yield from slots(part)
        elif part in (P, D):
            yield part


def build(spec, numbers):
    if isinstance(spec, list):
        return LAWS[spec[0]](*[build(part, numbers) for part in spec[1:]])
    return next(numbers) if spec in (P, D) else spec


def evaluate(spec, point):
    law = build(spec, iter(point[1:]))
    below, above = law.tails(point[0])

    def log_of(p, other):
        return mp.log(p) if p < other else mp.log1p(-other)

    return mp.log(law.density(point[0])), log_of(below, above), log_of(above, below)


def as_json(number):
    if number is None or mp.isnan(number):
        return None
    return float(mp.nstr(number, 14)) if mp.isfinite(number) else str(float(number))


def row(spec, point):
    exact = [mp.mpf(number) for number in point]
    law = build(spec, iter(exact[1:]))
    fixed_value = law.integer or (law.atom_at_zero and point[0] == 0)
    columns = [evaluate(spec, exact)]
    for i, slot in enumerate([D if fixed_value else P, *slots(spec)]):
        if slot == D or mp.isinf(exact[i]):
            columns.append([None] * 3)
            continue
        step = (abs(exact[i]) or 1) * mp.mpf("1e-14")
        ends = [evaluate(spec, [*exact[:i], exact[i] + s, *exact[i + 1 :]]) for s in (step, -step)]
        columns.append([(up - down) / (2 * step) for up, down in zip(*ends, strict=True)])
    results = [[as_json(column[k]) for column in columns] for k in range(3)]
    numbers = [str(number) if mp.isinf(number) else number for number in point]
    return [numbers, *results, getattr(point, "error", 0)]


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def group(spec, points):
    rows = ",\n".join(compact(row(spec, point)) for point in points)
    return f'{{"distribution":{compact(spec)},"rows":[\n{rows}]}}'


if __name__ == "__main__":
    print("[" + ",\n".join(group(*entry) for entry in GROUPS) + "]")

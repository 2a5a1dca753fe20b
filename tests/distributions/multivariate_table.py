"""Prints multivariate_table.json. Needs SciPy.

A case is a distribution, written as a nested list, and a value. A tensor that can move has a
direction `along` which it stays in its domain. `slopes` are those of the summed log density in each
such direction, the value's last. Hidden states are summed out by listing every path.
"""

import itertools
import json
from functools import cache

import numpy as np
from scipy import integrate, special, stats

RANDOM = np.random.default_rng(1)


class Tensor:
    def __init__(self, at, direction=None):
        self.at = np.array(at, dtype=float)
        noise = RANDOM.choice([-1, 1], self.at.shape) * RANDOM.uniform(0.5, 1, self.at.shape)
        self.along = direction(self.at, noise.round(2)) if direction else None


def real(at):
    return Tensor(at, lambda x, r: r)


def scaled(at):
    return Tensor(at, lambda x, r: x * r / 2)


def simplex(at):
    return Tensor(at, lambda x, r: x * (r - (x * r).sum(-1, keepdims=True)))


def symmetric(at):
    return Tensor(at, lambda x, r: x * (r + np.swapaxes(r, -1, -2)) / 4)


def correlation(at):
    return Tensor(at, lambda x, r: (x - np.eye(len(x))) * (r + r.T))


def unit_rows(at):
    return Tensor(at, lambda x, r: x * (r - (x * x * r).sum(-1, keepdims=True)))


def zero_sum(at):
    return Tensor(at, lambda x, r: r - r.mean(-1, keepdims=True))


@cache
def lkj_log_constant(dim, eta):
    """A vine's partial correlations are independent, so the integral factorises."""
    powers = [eta - 1 + (dim - 2 - level) / 2 for row in range(dim) for level in range(row)]
    areas = [integrate.quad(lambda _: 1, -1, 1, weight="alg", wvar=(p, p))[0] for p in powers]
    return np.log(areas).sum()


def lkj(x, dim, eta):
    return (eta - 1) * np.linalg.slogdet(x)[1] - lkj_log_constant(int(dim), float(eta))


def lkj_cholesky(x, dim, eta):
    below = np.tril_indices(len(x), -1)
    jacobian = []
    for i, j in zip(*below, strict=True):
        step = np.zeros_like(x)
        step[i, j], step[i, i] = 1, -x[i, j] / x[i, i]
        jacobian.append((step @ x.T + x @ step.T)[below])
    return lkj(x @ x.T, dim, eta) + np.linalg.slogdet(jacobian)[1]


def ordered_logistic(x, predictor, cutpoints):
    low, high = np.r_[-np.inf, cutpoints, np.inf][int(x) : int(x) + 2] - predictor
    if low + high > 0:
        low, high = -high, -low
    return special.logsumexp(special.log_expit([high, low]), b=[1, -1])


def zero_sum_normal(x, scale):
    covariance = scale**2 * (np.eye(len(x)) - 1 / len(x))
    return stats.multivariate_normal.logpdf(x, cov=covariance, allow_singular=True)


def normal(x, mean, covariance):
    return stats.multivariate_normal.logpdf(x, mean + 0 * x, covariance)


def counts(law):
    return lambda x, vector, _trials=None: law(x, vector + 0 * x, int(x.sum()))


# The axes of the value and of each argument, and the log density of one event.
LAWS = {
    "Normal": ((0, 0, 0), stats.norm.logpdf),
    "Cauchy": ((0, 0, 0), stats.cauchy.logpdf),
    "Exponential": ((0, 0), lambda x, rate: stats.expon.logpdf(x, scale=1 / rate)),
    "Uniform": ((0, 0, 0), lambda x, a, b: stats.uniform.logpdf(x, a, b - a)),
    "Poisson": ((0, 0), stats.poisson.logpmf),
    "Binomial": ((0, 0, 0), stats.binom.logpmf),
    "Categorical": ((0, 1), lambda x, p: np.log(p[int(x)])),
    "CategoricalLogit": ((0, 1), lambda x, logits: special.log_softmax(logits)[int(x)]),
    "OrderedLogistic": ((0, 0, 1), ordered_logistic),
    "Multinomial": ((1, 1, 0), counts(lambda x, p, n: stats.multinomial.logpmf(x, n, p))),
    "DirichletMultinomial": ((1, 1, 0), counts(stats.dirichlet_multinomial.logpmf)),
    "Dirichlet": ((1, 1), lambda x, alpha: stats.dirichlet.logpdf(x, alpha + 0 * x)),
    "MultiNormal": ((1, 1, 2), normal),
    "MultiNormalCholesky": ((1, 1, 2), lambda x, mean, root: normal(x, mean, root @ root.T)),
    "MultiNormalPrecision": ((1, 1, 2), lambda x, mean, p: normal(x, mean, np.linalg.inv(p))),
    "MultiStudentT": ((1, 0, 1, 2), lambda x, df, m, s: stats.multivariate_t.logpdf(x, m, s, df)),
    "ZeroSumNormal": ((1, 0), zero_sum_normal),
    "LKJ": ((2, 0, 0), lkj),
    "LKJCholesky": ((2, 0, 0), lkj_cholesky),
    "Wishart": ((2, 0, 2), lambda x, df, scale: stats.wishart.logpdf(x, float(df), scale)),
    "InverseWishart": (
        (2, 0, 2),
        lambda x, df, scale: stats.invwishart.logpdf(x, float(df), scale),
    ),
}


def of_states(components, x):
    if isinstance(components, tuple):
        return np.stack(np.broadcast_arrays(*(log_prob(part, x) for part in components)), -1)
    return log_prob(components, np.expand_dims(x, -1 - LAWS[components[0]][0][0]))


def by_state(spec, x):
    """The joint log density of the value and each state, of a row or a step."""
    emissions = of_states(spec[-1], x)
    if spec[0] == "Mixture":
        return np.log(spec[1].at) + emissions
    *series, steps, count = emissions.shape
    transition = np.broadcast_to(np.log(spec[2].at), (*series, steps, count, count))
    joint = np.full(emissions.shape, -np.inf)
    for path in itertools.product(range(count), repeat=steps):
        total = np.log(spec[1].at)[..., path[0]] + emissions[..., range(steps), path].sum(-1)
        total = total + transition[..., range(1, steps), path[:-1], path[1:]].sum(-1)
        joint[..., range(steps), path] = np.logaddexp(
            joint[..., range(steps), path], total[..., None]
        )
    return joint


def log_prob(spec, x):
    name, *arguments = spec
    if name == "Ordered":
        return log_prob(arguments[0], x).sum(-1)
    if name in ("Mixture", "HiddenMarkov"):
        total = special.logsumexp(by_state(spec, x), -1)
        return total if name == "Mixture" else total[..., 0]
    axes, law = LAWS[name]
    tensors = [x] + [a.at if isinstance(a, Tensor) else np.array(a) for a in arguments if a]
    cores = [
        ",".join(f"n{i}{k}" for k in range(min(axes[i], t.ndim))) for i, t in enumerate(tensors)
    ]
    return np.vectorize(law, signature=f"({'),('.join(cores)})->()")(*tensors)


def moving(spec):
    if isinstance(spec, list | tuple):
        return [tensor for part in spec for tensor in moving(part)]
    return [spec] if isinstance(spec, Tensor) and spec.along is not None else []


def slope(spec, value, tensor):
    start, step, total = tensor.at, 1e-3, 0
    for multiple, weight in ((-2, 1), (-1, -8), (1, 8), (2, -1)):
        tensor.at = start + multiple * step * tensor.along
        total += weight * log_prob(spec, value.at).sum()
    tensor.at = start
    return float(f"{total / (12 * step):.10g}")


def encode(spec):
    if isinstance(spec, tuple):
        return {"list": [encode(part) for part in spec]}
    if isinstance(spec, list):
        return [encode(part) for part in spec]
    if not isinstance(spec, Tensor):
        return spec
    return {key: array.tolist() for key, array in vars(spec).items() if array is not None}


# fmt: off
COV = np.array([[2.0, 0.6, -0.4], [0.6, 1.5, 0.3], [-0.4, 0.3, 0.8]])
OTHER = np.array([[0.7, -0.2, 0.1], [-0.2, 3.0, 0.9], [0.1, 0.9, 1.1]])
ROOT = [[1.5, 0, 0], [-0.7, 0.9, 0], [0.3, 1.2, 0.6]]
CORR = np.array([[1, 0.3, -0.2, 0.1], [0.3, 1, 0.5, 0], [-0.2, 0.5, 1, -0.6], [0.1, 0, -0.6, 1]])
MEAN = [0.5, -1, 2]
VECTORS = [[0.3, -0.2, 1.1], [2, -3, 2.5], [-1, 0, 0.4], [60, -45, 80]]
MOVES = [[0.7, 0.2, 0.1], [0.15, 0.6, 0.25], [0.3, 0.3, 0.4]]
ONE_WAY = [[0.8, 0.2, 0], [0, 0.7, 0.3], [0, 0, 1]]

CASES = [
    (["Categorical", simplex([0.2, 0.5, 0.25, 0.05, 1e-200])], Tensor([0, 1, 2, 3, 4, 1])),
    (["Categorical", simplex(MOVES)], Tensor([2, 0, 1])),
    (["CategoricalLogit", real([0.3, -1.2, 2, -900])], Tensor([0, 1, 2, 3])),
    (["CategoricalLogit", real([[0.3, -1.2, 2], [801, 800, -5]])], Tensor([[1, 2], [2, 1]])),
    (["OrderedLogistic", real([0.4, -1, 2, 0.1, 900, -900]), real([-2.5, 0.3, 2.9])],
     Tensor([0, 1, 2, 3, 1, 2])),
    (["OrderedLogistic", real(0.7), real([[-0.4], [1.5]])], Tensor([0, 1])),
    (["Multinomial", simplex([0.2, 0.5, 0.3]), Tensor([7, 300])], Tensor([[2, 0, 5], [300, 0, 0]])),
    (["DirichletMultinomial", scaled([0.4, 2.5, 30]), Tensor([7, 300])],
     Tensor([[2, 0, 5], [300, 0, 0]])),
    (["Dirichlet", scaled([0.6, 2.5, 4])], simplex([[0.2, 0.5, 0.3], [1e-90, 0.25, 0.75]])),
    (["Dirichlet", scaled(2.5)], simplex([0.1, 0.2, 0.3, 0.4])),
    (["MultiNormal", real(MEAN), symmetric(COV)], real(VECTORS)),
    (["MultiNormal", real(0.4), symmetric([COV, OTHER])], real(VECTORS[:2])),
    (["MultiNormalCholesky", real(MEAN), scaled(ROOT)], real(VECTORS[0])),
    (["MultiNormalPrecision", real(MEAN), symmetric(COV)], real(VECTORS)),
    (["MultiStudentT", scaled([3.5, 0.7, 200, 5]), real(MEAN), symmetric(COV)], real(VECTORS)),
    (["ZeroSumNormal", scaled([1.7, 0.4])], zero_sum([[1, -2.5, 0.5, 1], [40, -10, -25, -5]])),
    (["LKJ", 4, scaled([0.6, 12])], correlation(CORR)),
    (["LKJCholesky", 4, scaled(2.5)], unit_rows(np.linalg.cholesky(CORR))),
    (["Wishart", scaled([3.4, 30]), symmetric(COV)], symmetric([OTHER, OTHER * 500])),
    (["InverseWishart", scaled([3.4, 30]), symmetric(COV)], symmetric([OTHER, OTHER / 500])),
    (["Ordered", ["Normal", real(MEAN), scaled(1.5)]], real([[-1, 0.2, 3], [-50, 0, 70]])),
    (["Mixture", simplex([0.2, 0.5, 0.3]), ["Normal", real(MEAN), scaled([1, 0.5, 2])]],
     real([0.3, -2, 400])),
    (["Mixture", simplex([[0.3, 0.7], [0.9, 0.1], [0.5, 0.5]]),
      (["Exponential", scaled(2)], ["Cauchy", real([1, 2, 3]), scaled(0.5)])],
     real([0.4, -2, 900])),
    (["Mixture", simplex([0.4, 0.6]), ["Uniform", Tensor([0, 1]), Tensor([2, 5])]],
     Tensor([0.5, 1.5, 4])),
    (["Mixture", simplex([0.4, 0.5, 0.1]),
      (["Poisson", scaled(3)], ["Binomial", Tensor(4), scaled(0.3)], ["Poisson", scaled(0.2)])],
     Tensor([0, 4, 5, 200])),
    (["Mixture", simplex([0.4, 0.6]), ["MultiNormal", real(VECTORS[:2]), symmetric([COV, OTHER])]],
     real(VECTORS)),
    (["HiddenMarkov", simplex([0.2, 0.5, 0.3]), simplex(MOVES),
      ["Normal", real(MEAN), scaled(1.2)]],
     real([[0.3, -2, 2.5, 1], [0, 80, -90, 0.5]])),
    # The outlier leaves the first state a share of exp(-800), and the next steps need it.
    (["HiddenMarkov", Tensor([1, 0, 0]), simplex(ONE_WAY),
      ["Normal", real([0, 40, 80]), scaled(1)]],
     real([0.1, 40, -0.3, 0.2, 0.5])),
    (["HiddenMarkov", simplex([0.4, 0.6]),
      simplex([[[0.5, 0.5], [0.5, 0.5]], [[0.9, 0.1], [0.3, 0.7]], [[0.2, 0.8], [0.6, 0.4]]]),
      (["Poisson", scaled([1, 2, 3])], ["Poisson", scaled(7)])], Tensor([[0, 6, 3], [9, 1, 2]])),
    (["HiddenMarkov", simplex(MOVES[:2]), simplex(MOVES), ["Categorical", simplex(MOVES[::-1])]],
     Tensor([[0, 2, 1], [1, 1, 2]])),
    (["HiddenMarkov", simplex([0.4, 0.6]), simplex([[0.9, 0.1], [0.3, 0.7]]),
      ["MultiNormalCholesky", real(VECTORS[:2]), scaled(ROOT)]], real(VECTORS[:3])),
]
# fmt: on


def tabulate(spec, value):
    case = {"distribution": encode(spec), "value": encode(value)}
    case["log_prob"] = log_prob(spec, value.at).tolist()
    case["slopes"] = [slope(spec, value, tensor) for tensor in moving([spec, value])]
    if spec[0] in ("Mixture", "HiddenMarkov"):
        case["state_probs"] = special.softmax(by_state(spec, value.at), -1).tolist()
    return json.dumps(case, separators=(",", ":"))


with np.errstate(divide="ignore", invalid="ignore"):
    print("[" + ",\n".join(tabulate(*case) for case in CASES) + "]")

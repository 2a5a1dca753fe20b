#include "tests/compiler/programs.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <random>

namespace bayesgpu::test {
namespace {

using at::Tensor;
using Q = const Tensor&;

Tensor indices(int64_t count, int64_t below, uint64_t seed) {
  return at::randint(below, {count}, at::detail::createCPUGenerator(seed), at::kLong);
}

// Unequal weights, so that no two elements can be swapped unnoticed.
Tensor mix(Q x) { return (x * (at::arange(x.numel()) * 0.7 + 1).cos().view(x.sizes())).sum(); }

Tensor mix(std::initializer_list<Tensor> terms) {
  Tensor total = at::zeros({});
  for (Q term : terms) total = total + mix(term);
  return total;
}

Tensor arithmetic(Q q) {
  const Tensor a = q.slice(0, 0, 12);
  const Tensor b = q.slice(0, 12);
  const Tensor p = b.exp();
  return mix({a.add(b, 3),
              a.sub(b, 0.3),
              at::rsub(a, 1.5),
              a / p,
              a / p[0],
              p.reciprocal(),
              -a,
              a.pow(2),
              a.pow(3),
              p.pow(0.5),
              p.pow(-0.5),
              p.pow(-2),
              p.pow(1.7),
              p.pow(a),
              at::pow(2.5, a),
              a.abs(),
              a.sign() * b,
              a.floor() * b,
              a.ceil() * b,
              (a * 3).to(at::kLong) * b,
              a.maximum(b),
              a.minimum(b),
              a.clamp(-0.4, 0.6),
              a.clamp_min(0.1),
              a.clamp_max(b),
              a.addcmul(a, b, 0.2),
              a.addcdiv(b, p, 4),
              a.lerp(b, 0.3),
              a.relu(),
              p.rsqrt(),
              p.sqrt()});
}

Tensor functions(Q q) {
  const Tensor p = q.exp();
  const Tensor u = q.sigmoid();
  return mix({q.expm1(),
              q.exp2(),
              p.log1p(),
              p.log2(),
              p.log10(),
              q.sin(),
              q.cos(),
              u.tan(),
              u.asin(),
              u.acos(),
              u.atanh(),
              q.atan(),
              q.atan2(p),
              q.sinh(),
              q.cosh(),
              q.tanh(),
              q.erf(),
              q.erfc(),
              u.logit(),
              at::log_sigmoid(q),
              at::softplus(q),
              at::softplus(q, 2, 1),
              q.logaddexp(q.flip(0)),
              q.xlogy(p),
              at::special_xlog1py(q, p),
              at::binary_cross_entropy_with_logits(q, u.detach().gt(-1) * 0.3, {}, {}, 0)});
}

Tensor logic(Q q) {
  const Tensor a = q > 0;
  const Tensor b = q.flip(0) <= 0.3;
  return mix({at::where(a & b, q, q * q), at::where(a | ~b, 2, q), at::where(a ^ b, q, 0.5),
              q.masked_fill(a.logical_and(q < 1), 3), q * a.logical_or(b).logical_not(),
              q * (q >= 0.2).logical_xor(q != 1), q * q.log().isnan(), q * (1 / q.relu()).isinf(),
              q * q.isfinite(), q * a.any(), q * a.all(), q * a.sum()});
}

Tensor reductions(Q q) {
  const Tensor m = q.view({20, 3, 10});
  return mix({m.sum(0), m.sum({1, 2}), m.sum(-1, true) * m, m.mean(1), m.mean() * q[0], m.amax(0),
              m.amin({0, 2}), (m * 1.3 + m.sin()).max(), m.min(), m.logsumexp(1), m.logsumexp(0),
              m.softmax(2), m.log_softmax(0), m.var(0), m.std(), m.norm(), m.cumsum(1),
              (1 + m / 10).prod(1), (1 + m / 100).prod()});
}

Tensor products(Q q) {
  const Tensor a = q.slice(0, 0, 120).view({12, 10});
  const Tensor b = q.slice(0, 120, 150).view({10, 3});
  const Tensor v = q.slice(0, 150);
  return mix({a.mm(b).tanh().mm(b.t()), a.mv(v), v.matmul(b), v.dot(v), v.outer(v),
              at::addmm(b[0], a, b, 0.5, 2), at::addmv(a.select(1, 0), a, v),
              a.view({2, 6, 10}).bmm(a.view({2, 10, 6})), at::linear(a, b.t(), b[1])});
}

Tensor movements(Q q, Q rows, Q columns) {
  const Tensor m = q.view({6, 10});

  const Tensor some = at::tensor({4, 0, 2}, at::kLong);
  return mix({m.index({rows}),
              m.index({rows, columns}),
              m.index_select(1, columns).exp(),
              m.gather(1, columns.view({6, 5})),
              q.take(rows),
              m.flip({0, 1}),
              m.roll(3),
              m.repeat({2, 1}),
              m.tril(),
              m.triu(1),
              m.diagonal().diag_embed(),
              m.t().reshape(-1),
              at::constant_pad_nd(m, {1, 2}),
              at::cat({m, at::ones({1, 10}), m.sin()}),
              at::stack({m, m * m}, 2),
              q.index({at::arange(60) % 3 == 0}),
              q.slice(0, 1, 50, 7),
              q.slice(0, 1) - q.slice(0, 0, -1),
              m.index_add(0, some, m.slice(0, 0, 3).exp()),
              m.index_copy(0, some, m.slice(0, 3).cos()),
              m.index_put({some}, m[0].exp()),
              m.scatter_add(1, columns.view({6, 5}), m.slice(1, 0, 5)),
              q.split(25)[2]});
}

Tensor writes(Q q) {
  Tensor m = at::ones({4, 12});
  m[1].copy_(q.sin());
  m.select(1, 3).mul_(q.slice(0, 0, 4));
  const Tensor earlier = m.sum(0);
  m.slice(0, 2).add_(q);
  m[0].zero_();
  m[3][5].fill_(2.5);
  return mix({m, earlier, (q * 2).exp_(), (q + 1).pow_(2).sin_()});
}

Tensor recurrence(Q q, int64_t steps) {
  const Tensor y = at::arange(steps).sin();
  Tensor s = at::zeros({steps});
  for (int64_t t = 1; t < steps; ++t) s[t].copy_(q[0].tanh() * s[t - 1] + q[1] * y[t]);
  return -(s - 1).square().sum();
}

Tensor gaussian_process(Q q) {
  const Tensor x = at::arange(6) * 0.9;
  const Tensor covariance = (-(x.unsqueeze(1) - x).square() * q[0].exp()).exp() + 0.1 * at::eye(6);
  return mix(at::linalg_cholesky(covariance).mv(q.slice(0, 1)).sin());
}

Tensor routines(Q q) {
  const Tensor m = q.view({2, 9, 9});
  const Tensor spread = m.bmm(m.mT()) + at::eye(9);
  const Tensor strong = m / 4 + 3 * at::eye(9);
  const Tensor sides = q.slice(0, 0, 27).view({9, 3});
  return mix({at::linalg_cholesky(spread), at::linalg_cholesky(spread[1], /*upper=*/true),
              at::linalg_solve_triangular(strong, sides, /*upper=*/false),
              at::linalg_solve_triangular(strong[0], m.slice(1, 0, 2), true, /*left=*/false,
                                          /*unitriangular=*/true),
              at::linalg_inv(strong.flip(1)), strong.tril().cholesky_inverse(),
              strong[0].triu().cholesky_inverse(/*upper=*/true), q.cumsum(0), m.cumsum(1)});
}

Tensor eliminations(Q q) {
  // Its rows must be exchanged, differently in each chain.
  const Tensor m = q.view({2, 5, 5}) / 2 + 4 * at::eye(5).roll(2, 0) + 3 * at::eye(5).roll(-1, 0);
  const Tensor sides = q.slice(0, 0, 15).view({5, 3});
  const auto [sign, logarithm] = at::linalg_slogdet(m);
  return mix({at::linalg_solve(m, sides), at::linalg_solve(m[0], q.slice(0, 45)),
              at::linalg_solve(m[1].t(), sides.t(), /*left=*/false), sign * logarithm,
              m[0].t().det() / 1e3, at::cholesky_solve(sides, m[0].tril() / 9 + at::eye(5))});
}

Tensor large_cholesky(Q q) { return mix(at::linalg_cholesky(q.outer(q) / 70 + at::eye(70))); }

Tensor network(Q q, Q inputs) {
  const Tensor hidden = inputs.mm(q.slice(0, 0, 160).view({10, 16})).tanh();
  return mix(hidden.mv(q.slice(0, 160)).exp()) + mix(hidden.logsumexp(1));
}

std::vector<TestProgram> make_examples() {
  const Tensor wide = noise({700, 100}, 3) / 10;
  const Tensor rows = indices(30, 6, 1);
  const Tensor columns = indices(30, 10, 2);
  const Tensor tall = noise({20'000}, 4);
  return {
      {"arithmetic", density_of(24, arithmetic)},
      {"functions", density_of(11, functions)},
      {"gamma_functions",
       density_of(30, [](Q q) { return mix({(q * 3).lgamma(), (q * 4).exp().log1p().lgamma()}); })},
      {"logic", density_of(13, logic)},
      {"reductions", density_of(600, reductions)},
      {"products", density_of(160, products)},
      {"movements", density_of(60, [=](Q q) { return movements(q, rows, columns); })},
      {"writes", density_of(12, writes)},
      {"recurrence", density_of(2, [](Q q) { return recurrence(q, 150); })},
      {"constant", density_of(3, [](Q) { return at::ones({}); })},
      {"unused_parameters", density_of(40, [](Q q) { return q[7] * q[30]; })},
      {"empty_data", density_of(2, [](Q q) { return (q[0] * at::ones({0})).sum() + q[1] * q[1]; })},
      {"small_regression", multilevel_regression(50, 3, 7, 1)},
      {"large_regression", multilevel_regression(9'000, 11, 200, 2)},
      {"many_rows",
       density_of(2, [=](Q q) { return (q[0] * tall + q[1]).logsumexp(0) + (q[1] * tall).max(); })},
      {"large_product", density_of(100, [=](Q q) { return mix(wide.mv(q).sigmoid()); })},
      {"network", density_of(176, [=](Q q) { return network(q, wide.slice(1, 0, 10)); })},
      {"cholesky", density_of(7, gaussian_process)},
      {"routines", density_of(162, routines)},
      {"eliminations", density_of(50, eliminations)},
      {"two_inner_loops",
       density_of(
           132,
           [=](Q q) { return mix(wide.slice(1, 0, 12).mm(q.view({12, 11})).log_softmax(1)); })},
      {"tabulated", density_of(3,
                               [=](Q q) {
                                 const Tensor count = (tall.slice(0, 0, 500) * 3).abs().floor();
                                 return mix((count + q[0].exp()).lgamma() *
                                            (q[1] * tall.slice(0, 500, 1000)).sigmoid());
                               })},
      {"large_cholesky", density_of(70, large_cholesky), {"mm"}},
      {"condensed", density_of(13,
                               [=](Q q) {
                                 return (wide.select(1, 20) -
                                         wide.slice(1, 0, 10).mv(q.slice(0, 3)) -
                                         q.index({at::arange(700) % 3}))
                                     .square()
                                     .sum();
                               })},
      {"unknown_operators",
       density_of(40,
                  [](Q q) {
                    return mix({std::get<0>(q.sort()), q.cumsum(0).asinh(), q.take(q.argmax())});
                  }),
       {"sort", "scatter", "asinh", "argmax", "take", "put"}},
  };
}

// Draws the same choices at every evaluation.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(uint64_t seed) : random_(seed) {}

  Tensor run(Q q) {
    const std::vector<std::vector<int64_t>> shapes = {{},      {3},     {17},      {2, 3},
                                                      {11, 3}, {9, 10}, {2, 9, 3}, {70}};
    for (int i = 0; i < 3; ++i) {
      const auto& shape = shapes[below(std::ssize(shapes))];
      const int64_t size = c10::multiply_integers(shape);
      values_.push_back(q.narrow(0, below(q.numel() - size + 1), size).view(shape));
    }
    for (int i = 0; i < 14; ++i) values_.push_back(step(pick()));
    return mix({values_.back(), pick(), pick(), pick()});
  }

 private:
  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % end); }

  // Prefers recent values, which makes deep programs.
  Tensor pick() {
    const int64_t first = below(std::ssize(values_));
    return values_[std::max(first, below(std::ssize(values_)))];
  }

  Tensor constant(at::IntArrayRef shape) {
    const auto phase = static_cast<double>(below(100));
    return (at::arange(c10::multiply_integers(shape)) * 1.3 + phase).sin().view(shape);
  }

  Tensor positions(int64_t count, int64_t end) {
    std::vector<int64_t> list(count);
    for (int64_t& position : list) position = below(end);
    return at::tensor(list);
  }

  // Another value, cut or repeated to fit.
  Tensor shaped(at::IntArrayRef shape) {
    const Tensor flat = pick().reshape(-1);
    const int64_t size = c10::multiply_integers(shape);
    if (size <= flat.numel())
      return flat.narrow(0, below(flat.numel() - size + 1), size).reshape(shape);
    return flat.index({positions(size, flat.numel())}).view(shape);
  }

  Tensor partner(Q x) {
    std::vector<int64_t> shape = x.sizes().vec();
    for (int64_t& size : shape) size = below(3) == 0 ? 1 : size;
    return below(4) == 0 ? constant(shape) : shaped(shape);
  }

  Tensor elementwise(Q x) {
    const Tensor y = partner(x);
    // clang-format off
    switch (below(7)) {
      case 0: return x + y;
      case 1: return (x * y).tanh();
      case 2: return x / (1 + y * y);
      case 3: return at::where(constant(x.sizes()) > 0, x, y);
      case 4: return x.logaddexp(y);
      case 5: return y - 0.7 * x.sigmoid();
      default: return (1 + x.square()).log() - y.sin();
    }
    // clang-format on
  }

  Tensor step(Q x) {
    if (x.dim() == 0) return x * pick().sin();
    const int64_t axis = below(x.dim());
    const int64_t size = x.size(axis);
    if (x.numel() > 400) return x.mean(axis);
    const int64_t start = below(size);
    const int64_t count = 1 + below(20);
    switch (below(18)) {
      case 0:
        return x.sum(axis, below(2) == 0) / 3;
      case 1:
        return x.logsumexp(axis, below(2) == 0);
      case 2:
        return x.softmax(axis);
      case 3:
        return x.transpose(axis, below(x.dim()));
      case 4:
        return x.slice(axis, start, size, 1 + below(2));
      case 5:
        return x.select(axis, start);
      case 6:
        return x.index_select(axis, positions(count, size));
      case 7:
        return at::cat({x, shaped(x.sizes()).narrow(axis, 0, start)}, axis);
      case 8:
        return x.matmul(shaped({x.size(-1), count})).tanh();
      case 9:
        return at::zeros({count * 5}).index_add(0, positions(x.numel(), count * 5), x.reshape(-1));
      case 10: {
        const Tensor copy = x.clone();
        const Tensor part = copy.slice(axis, start);
        below(2) == 0 ? part.copy_(shaped(part.sizes())) : part.mul_(shaped(part.sizes()).cos());
        return copy;
      }
      case 11:
        return x.unsqueeze(axis) * shaped({size % 4 + 1}).sum();
      case 12:
        return x.dim() > 1 ? x.diagonal() : x.flip(0);
      case 13:
        return x.reshape({-1, x.numel() % 3 == 0 ? 3 : 1});
      default:
        return elementwise(x);
    }
  }

  std::mt19937_64 random_;
  std::vector<Tensor> values_;
};

}  // namespace

Tensor noise(at::IntArrayRef shape, uint64_t seed) {
  return at::randn(shape, at::detail::createCPUGenerator(seed), at::kDouble);
}

LogDensity density_of(int64_t dim, std::function<Tensor(Q)> function) {
  return {std::move(function), noise({dim}, 99)};
}

LogDensity multilevel_regression(int64_t rows, int64_t predictors, int64_t groups, uint64_t seed) {
  const Tensor x = noise({rows, predictors}, seed);
  const Tensor group = indices(rows, groups, seed);
  const Tensor sign = noise({rows}, seed + 100).sign();
  return density_of(1 + predictors + groups, [=](Q q) {
    const Tensor effects = q[0].exp() * q.slice(0, 1 + predictors);
    const Tensor logit = x.mv(q.narrow(0, 1, predictors)) + effects.index({group});
    return at::log_sigmoid(sign * logit).sum() - q.square().sum() / 2;
  });
}

LogDensity every_kind_of_row() {
  const Tensor x = noise({300, 10}, 1) / 3;
  const Tensor group = indices(300, 100, 2);
  return density_of(176, [=](Q q) {
    const Tensor row = x.mv(q.slice(0, 0, 10)) + q.index({group});
    const Tensor positive = row.exp() + 1;
    return network(q / 3, x) + at::log_sigmoid(row).sum() + positive.log().sum() +
           mix({positive.lgamma(), positive.pow(q[0] / 4), positive.sqrt().erf(), row.maximum(q[1]),
                at::where(q[2] > 0, row.sin(), q[3] * (x.select(1, 0) < 0))});
  });
}

const std::vector<TestProgram>& example_programs() {
  static const std::vector<TestProgram> programs = make_examples();
  return programs;
}

LogDensity random_program(uint64_t seed) {
  return density_of(100, [seed](Q q) { return ProgramBuilder(seed).run(q); });
}

}  // namespace bayesgpu::test

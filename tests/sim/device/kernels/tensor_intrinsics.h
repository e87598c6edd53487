// Host versions of kernels/tensor_intrinsics.h. Where each element lies is written out here as the
// PTX ISA's tables give it, element by element, and not in the kernels' own shorthand.
#pragma once

#include <vector>

#include "kernels/intrinsics.h"
#include "machine/faults.h"

namespace sim {

constexpr int kIllegalInstruction = 715;

struct Element {
  unsigned bits;
  float (*decode)(unsigned code);
  double rate;              ///< of multiply-adds, against FP16's
  unsigned kept_bits = 24;  ///< of a sum
  const char* name = "";    ///< as a fault's `format`

  unsigned depth() const { return 256 / bits; }
  float at(const unsigned* words, unsigned index) const {
    return decode(static_cast<unsigned>(words[index * bits / 32] >> (index * bits % 32) &
                                        ((1ULL << bits) - 1)));
  }
};

constexpr Element kFp16 = {16, [](unsigned code) { return static_cast<float>(decode_half(code)); },
                           1, 24, "fp16"};
constexpr Element kBf16 = {16, [](unsigned code) { return std::bit_cast<float>(code << 16); }, 1,
                           24, "bf16"};
constexpr Element kTf32 = {32, [](unsigned code) { return std::bit_cast<float>(code & ~0x1fffU); },
                           0.5, 24, "tf32"};
constexpr Element kFp8 = {8, [](unsigned code) { return static_cast<float>(decode(code, 4, 3)); },
                          2, 14, "fp8"};
constexpr Element kInt8 = {
    8, [](unsigned code) { return static_cast<float>(static_cast<std::int8_t>(code)); }, 2, 24,
    "int8"};

/// Holds A by rows and B by k, and multiplies them. Sums of small whole numbers are exact, so
/// neither order nor rounding matters to them.
struct Product {
  std::vector<float> a, b, d;
  bool is_full_width = false;
  mutable std::vector<float> spoiled_d{};

  /// D as a unit with that fault has it.
  const std::vector<float>& spoiled(const Fault& fault, const Element& element) const {
    if (!spoiled_d.empty()) return spoiled_d;
    const std::size_t depth = element.depth();
    const std::size_t columns = b.size() / depth;
    for (std::size_t i = 0; i < d.size(); ++i) {
      double sum = d[i];
      for (std::size_t k = 0; k < depth; ++k) {
        sum += error_in_product(fault, element.name, a[i / columns * depth + k],
                                b[k * columns + i % columns]);
      }
      spoiled_d.push_back(static_cast<float>(sum));
    }
    return spoiled_d;
  }

  void multiply(unsigned rows, unsigned columns, unsigned depth) {
    is_full_width = std::ranges::any_of(a, [](float value) { return value != std::trunc(value); });
    d.assign(rows * columns, 0);
    for (unsigned row = 0; row < rows; ++row) {
      for (unsigned k = 0; k < depth; ++k) {
        for (unsigned column = 0; column < columns; ++column)
          d[row * columns + column] += a[row * depth + k] * b[k * columns + column];
      }
    }
  }
};

/// A tensor core aligns its terms to the largest, and cuts off what does not fit. So adding a
/// product does not quite undo taking it away, and long runs drift. Subnormal sums are lost.
inline float add_aligned(float sum, float term, unsigned kept_bits) {
  const auto power = std::bit_cast<float>(
      std::bit_cast<unsigned>(std::max({std::abs(sum), std::abs(term), 0x1p-103F})) & 0x7f800000U);
  const float last_place = power / static_cast<float>(1U << (kept_bits - 1));
  return (std::trunc(sum / last_place) + std::trunc(term / last_place)) * last_place;
}

/// Faults that only full-width operands bring out.
inline void spoil_full_width(float& sum) {
  const auto is_here = [](const Fault* fault) {
    return fault != nullptr && (fault->sm < 0 || std::cmp_equal(fault->sm, running.sm));
  };
  if (const Fault* fault = fault_at("full-width", "offset", running.gpu); is_here(fault))
    sum += static_cast<float>(fault->factor);
  if (is_here(fault_at("full-width", "nan", running.gpu))) sum = NAN;
}

/// A faulty unit gets a thread's first sum wrong by one, in a way that does not cancel.
template <class Sum>
void accumulate(const Element& element, Sum* sums, unsigned count, const Product& product,
                unsigned row_of_warp, unsigned columns) {
  const unsigned lane = running.thread_index.x % 32;
  const bool errs =
      use(Unit::tensor, static_cast<std::uint64_t>(count * element.depth() / element.rate));
  const Fault* narrowed = errs ? narrowed_fault("tensor") : nullptr;
  const float* terms =
      (narrowed != nullptr ? product.spoiled(*narrowed, element) : product.d).data();
  for (unsigned i = 0; i < count; ++i) {
    const unsigned row = row_of_warp + lane / 4 + (i % 4 >= 2 ? 8 : 0);
    const float term = terms[row * columns + i / 4 * 8 + lane % 4 * 2 + (i & 1)];
    if constexpr (std::is_integral_v<Sum>) {
      sums[i] += static_cast<int>(term);
    } else {
      sums[i] =
          product.is_full_width ? add_aligned(sums[i], term, element.kept_bits) : sums[i] + term;
    }
  }
  if constexpr (std::is_floating_point_v<Sum>) {
    running.has_full_width_operands = product.is_full_width;
    if (product.is_full_width && lane == 5) spoil_full_width(sums[3]);
  }
  if (errs && narrowed == nullptr) sums[0] += 1;
}

/// Each lane's four registers of A and two of B.
using Fragments = std::array<std::array<unsigned, 6>, 32>;

inline Product product_of(const Element& element, const Fragments& lanes) {
  const unsigned depth = element.depth();
  const unsigned per_register = 32 / element.bits;
  Product product{std::vector<float>(16 * depth), std::vector<float>(8 * depth), {}};
  for (unsigned lane = 0; lane < 32; ++lane) {
    const unsigned group = lane / 4;
    for (unsigned i = 0; i < 4 * per_register; ++i) {
      const unsigned row = group + (i / per_register % 2 == 1 ? 8 : 0);
      const unsigned k =
          lane % 4 * per_register + i % per_register + (i >= 2 * per_register ? depth / 2 : 0);
      product.a[row * depth + k] = element.at(&lanes[lane][0], i);
    }
    for (unsigned i = 0; i < 2 * per_register; ++i) {
      const unsigned k =
          lane % 4 * per_register + i % per_register + (i >= per_register ? depth / 2 : 0);
      product.b[k * 8 + group] = element.at(&lanes[lane][4], i);
    }
  }
  product.multiply(16, 8, depth);
  return product;
}

template <const Element& kElement, class Sum>
void mma(Sum* sums, gpuproof::Quad a, gpuproof::Pair b) {
  struct Gathering {
    Fragments lanes;
    unsigned arrived;
    const Product* product;
  };
  // Two for each warp, so that one barrier does: no lane can be more than one product ahead.
  static Gathering gatherings[32][2];
  static unsigned turns[1024];
  static std::map<Fragments, Product> known;  // a benchmark repeats a few products
  const unsigned thread = running.thread_index.x;
  Gathering& gathering = gatherings[thread / 32][turns[thread]++ % 2];
  gathering.lanes[thread % 32] = {a.x, a.y, a.z, a.w, b.x, b.y};
  if (++gathering.arrived % 32 == 0) {
    Product& product = known[gathering.lanes];
    if (product.d.empty()) product = product_of(kElement, gathering.lanes);
    gathering.product = &product;
  }
  wait_for_warp();
  accumulate(kElement, sums, 4, *gathering.product, 0, 8);
}

/// Shared memory as wgmma addresses it: 18 bits, of which the rest of a host address is kept here.
inline std::uintptr_t shared_window;

inline float matrix_element(const Element& element, std::uint64_t descriptor, unsigned line,
                            unsigned k) {
  const auto field = [&](int shift) { return (descriptor >> shift & 0x3fff) << 4; };
  const unsigned byte = k * element.bits / 8;
  const std::uintptr_t start = shared_window + (field(0) - shared_window) % (1 << 18);
  const auto* core =
      reinterpret_cast<const unsigned*>(start + line / 8 * field(32) + byte / 16 * field(16));
  return element.at(core + line % 8 * 4, k % (128 / element.bits));
}

struct GroupState {
  bool published = false;
  bool fenced = false;
  std::vector<std::function<void()>> pending;
  /// By the descriptors. Shared memory does not change once it has been published.
  static inline std::map<std::pair<std::uint64_t, std::uint64_t>, Product> products;
};
inline GroupState group_states[1024];

template <class Sum>
void wgmma(const Element& element, Sum* sums, std::uint64_t a, std::uint64_t b) {
  GroupState& state = group_states[running.thread_index.x];
  if (!state.published || !state.fenced || !running.exact_architecture) trap(kIllegalInstruction);
  Product& product = GroupState::products[{a, b}];
  if (product.d.empty()) {
    const unsigned depth = element.depth();
    for (unsigned i = 0; i < 64 * depth; ++i)
      product.a.push_back(matrix_element(element, a, i / depth, i % depth));
    for (unsigned i = 0; i < 256 * depth; ++i)
      product.b.push_back(matrix_element(element, b, i % 256, i / 256));
    product.multiply(64, 256, depth);
  }
  // The sums change only when they are waited for.
  state.pending.emplace_back([&element, sums, &product] {
    accumulate(element, sums, 128, product, running.thread_index.x % 128 / 32 * 16, 256);
  });
}

}  // namespace sim

namespace gpuproof {

inline void multiply_fp16(float* d, Quad a, Pair b) {
  sim::mma<sim::kFp16>(d, a, b);
}
inline void multiply_bf16(float* d, Quad a, Pair b) {
  sim::mma<sim::kBf16>(d, a, b);
}
inline void multiply_tf32(float* d, Quad a, Pair b) {
  sim::mma<sim::kTf32>(d, a, b);
}
inline void multiply_fp8(float* d, Quad a, Pair b) {
  sim::mma<sim::kFp8>(d, a, b);
}
inline void multiply_int8(u32* d, Quad a, Pair b) {
  sim::mma<sim::kInt8>(d, a, b);
}

inline u64 matrix_descriptor(const void* shared, u32 along_k, u32 across_k) {
  const auto address = reinterpret_cast<std::uintptr_t>(shared);
  sim::shared_window = address - (1 << 17);
  return (address & 0x3ffff) >> 4 | u64{along_k >> 4} << 16 | u64{across_k >> 4} << 32;
}
inline void publish_to_tensor_cores() {
  sim::group_states[sim::running.thread_index.x].published = true;
  sim::GroupState::products.clear();
}
template <class Sum>
void begin_group_multiplies(Sum (&)[128]) {
  sim::group_states[sim::running.thread_index.x].fenced = true;
}
template <class Sum>
void await_group_multiplies(Sum (&)[128]) {
  sim::GroupState& state = sim::group_states[sim::running.thread_index.x];
  for (const auto& product : std::exchange(state.pending, {})) product();
  state.fenced = false;
}
inline void group_multiply_fp16(float (&d)[128], u64 a, u64 b) {
  sim::wgmma(sim::kFp16, d, a, b);
}
inline void group_multiply_fp8(float (&d)[128], u64 a, u64 b) {
  sim::wgmma(sim::kFp8, d, a, b);
}
inline void group_multiply_bf16(float (&d)[128], u64 a, u64 b) {
  sim::wgmma(sim::kBf16, d, a, b);
}
inline void group_multiply_tf32(float (&d)[128], u64 a, u64 b) {
  sim::wgmma(sim::kTf32, d, a, b);
}
inline void group_multiply_int8(u32 (&d)[128], u64 a, u64 b) {
  sim::wgmma(sim::kInt8, d, a, b);
}

}  // namespace gpuproof

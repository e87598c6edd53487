// Host versions of kernels/intrinsics.h, which this file hides by coming first on the include path.
// Each counts its work for the virtual clock, and gets one bit wrong on a faulty SM.
#pragma once

#include <bit>
#include <cmath>
#include <utility>

#include "device/executor.h"
#include "device/numbers.h"
#include "device/operand_faults.h"
#include "kernels/kernel.h"

namespace sim {

constexpr int kMisalignedAddress = 716;

template <class Number>
Number flipped(Number result) {
  using Bits = std::conditional_t<sizeof(Number) == 8, std::uint64_t, std::uint32_t>;
  return std::bit_cast<Number>(static_cast<Bits>(std::bit_cast<Bits>(result) ^ 0x100));
}

template <class Number>
Number through(Unit unit, Number result, std::uint64_t amount = 1) {
  return use(unit, amount) ? flipped(result) : result;
}

template <class Real>
[[gnu::cold, gnu::noinline]] Real spoiled_ieee(Real result, Real a, Real b) {
  const char* name = sizeof(Real) == 8 ? "fp64" : "fp32";
  const Fault* fault = narrowed_fault(name);
  return fault == nullptr ? flipped(result)
                          : static_cast<Real>(result + error_in_product(*fault, name, a, b));
}

/// `a` and `b` are the factors, if the result has a product in it.
template <class Real>
Real through_ieee(Real result, Real a = 0, Real b = 0) {
  return use(sizeof(Real) == 8 ? Unit::fp64 : Unit::fp32) ? spoiled_ieee(result, a, b) : result;
}

/// Off by up to `bound`, by an amount that depends on the argument.
inline float approximated(float x, double exact, double bound) {
  const double share = (std::bit_cast<std::uint32_t>(x) * 0x9e3779b9U >> 8) * 0x1p-23 - 1;
  const auto rough = static_cast<float>(exact + share * bound);
  return through(Unit::special,
                 std::abs(rough - exact) <= bound ? rough : static_cast<float>(exact));
}

inline void require_alignment(const void* pointer, std::size_t bytes) {
  if (reinterpret_cast<std::uintptr_t>(pointer) % bytes != 0) trap(kMisalignedAddress);
}

/// Each lane offers a value, and `pick` makes its result from all 32.
template <class Value, class Pick>
auto exchange(const Value& value, Pick pick) {
  static Value offered[1024];
  offered[running.thread_index.x] = value;
  wait_for_warp();
  const auto result = pick(&offered[running.thread_index.x / 32 * 32]);
  wait_for_warp();
  return result;
}

template <class Word>
Word update(Word* cell, Word value) {
  return std::exchange(*cell, through(Unit::atomic, value));
}

}  // namespace sim

namespace gpuproof {

inline u32 compiled_architecture() {
  return sim::running.architecture;
}
inline bool compiled_for_exact_architecture() {
  return sim::running.exact_architecture;
}
inline u32 sm_id() {
  return sim::running.sm;
}
inline u64 sm_cycles() {
  // Each SM's counter has a start of its own.
  return (u64{sim::running.sm} << 40) + sim::running.timeline->first_cycle +
         ++sim::running.thread_cycles;
}
inline u64 global_nanoseconds() {
  // A thread that does nothing but poll the timer still spends a cycle each time.
  std::uint64_t& cycles = sim::running.thread_cycles;
  if (cycles == sim::running.timer_read_at) ++cycles;
  sim::running.timer_read_at = cycles;
  return std::llround(1e9 * sim::running.timeline->time_after(cycles));
}

inline Quad load_quad(const Quad* from) {
  sim::require_alignment(from, sizeof(Quad));
  sim::running.loaded.include(from);
  Quad quad = *from;
  quad.y = sim::through(sim::Unit::global, quad.y, sizeof(Quad));
  return quad;
}
inline Quad load_quad_from_l2(const Quad* from) {
  return load_quad(from);
}
template <class Pointer>
Pointer load_pointer(const Pointer* from) {
  sim::wait_for_load(static_cast<const void*>(from));
  return *from;
}
inline void store_quad(Quad* to, Quad quad) {
  sim::require_alignment(to, sizeof(Quad));
  sim::running.stored.include(to);
  sim::use(sim::Unit::global, sizeof(Quad));
  if (const sim::FlawedStore& flawed = sim::running.memory->flawed_store) [[unlikely]] {
    flawed(to, &quad);
  } else {
    *to = quad;
  }
}
inline u32* dynamic_shared_words() {
  return static_cast<u32*>(sim::running.dynamic_shared);
}
inline u32 load_shared(const u32* from) {
  return sim::through(sim::Unit::shared, *from, sizeof(u32));
}

inline Quad load_shared(const Quad* from) {
  Quad quad = *from;
  quad.y = sim::through(sim::Unit::shared, quad.y, sizeof(Quad));
  return quad;
}

inline u32 atomic_add(u32* to, u32 value) {
  if (sim::additions != nullptr) sim::additions->emplace_back(to, value);
  return sim::update(to, *to + value);
}
inline u64 atomic_add(u64* to, u64 value) {
  return sim::update(to, *to + value);
}
inline u32 atomic_xor(u32* to, u32 value) {
  return sim::update(to, *to ^ value);
}
inline u32 atomic_max(u32* to, u32 value) {
  return sim::update(to, std::max(*to, value));
}
inline u32 atomic_swap_if(u32* to, u32 expected, u32 value) {
  return sim::update(to, *to == expected ? value : *to);
}

inline void sync_block() {
  sim::wait_for_block();
}
inline u32 warp_read(u32 value, u32 lane) {
  return sim::through(sim::Unit::shuffle,
                      sim::exchange(value, [&](const u32* lanes) { return lanes[lane % 32]; }));
}
inline u32 warp_read_xor(u32 value, u32 mask) {
  return warp_read(value, sim::running.thread_index.x ^ mask);
}
inline u32 warp_ballot(bool vote) {
  return sim::exchange(vote, [](const bool* lanes) {
    u32 votes = 0;
    for (u32 lane = 0; lane < 32; ++lane) votes |= u32{lanes[lane]} << lane;
    return votes;
  });
}

inline u32 multiply_high(u32 a, u32 b) {
  return sim::through(sim::Unit::integer, static_cast<u32>(u64{a} * b >> 32));
}
inline u32 multiply_add(u32 a, u32 b, u32 c) {
  return sim::through(sim::Unit::integer, a * b + c);
}
inline u32 count_ones(u32 word) {
  return std::popcount(word);
}
inline u32 count_leading_zeros(u32 word) {
  return std::countl_zero(word);
}

inline u32 bits_of(u32 word) {
  return word;
}
inline u32 bits_of(float value) {
  return std::bit_cast<u32>(value);
}
inline u64 bits_of(double value) {
  return std::bit_cast<u64>(value);
}
inline float real_from_bits(u32 bits) {
  return std::bit_cast<float>(bits);
}
inline double real_from_bits(u64 bits) {
  return std::bit_cast<double>(bits);
}
template <class Real>
Real exact_fma(Real a, Real b, Real c) {
  return sim::through_ieee(std::fma(a, b, c), a, b);
}
template <class Real>
Real exact_add(Real a, Real b) {
  return sim::through_ieee(a + b);
}
template <class Real>
Real exact_multiply(Real a, Real b) {
  return sim::through_ieee(a * b, a, b);
}
template <class Real>
Real exact_divide(Real a, Real b) {
  return sim::through_ieee(a / b);
}
template <class Real>
Real exact_sqrt(Real a) {
  return sim::through_ieee(std::sqrt(a));
}

inline float approximate_exp2(float x) {
  return sim::approximated(x, std::exp2(double{x}), std::exp2(x - 22.5));
}
inline float approximate_log2(float x) {
  return sim::approximated(x, std::log2(double{x}), std::exp2(-22.6));
}
inline float approximate_sin(float x) {
  return sim::approximated(x, std::sin(double{x}), std::exp2(-20.9));
}
inline float approximate_cos(float x) {
  return sim::approximated(x, std::cos(double{x}), std::exp2(-20.9));
}
inline float approximate_reciprocal(float x) {
  return sim::approximated(x, 1.0 / x, 0x1p-23 / x);
}
inline float approximate_rsqrt(float x) {
  return sim::approximated(x, 1 / std::sqrt(double{x}), std::exp2(-22.4) / std::sqrt(x));
}

inline u32 half2_fma(u32 a, u32 b, u32 c) {
  const auto half = [&](int shift) {
    return sim::encode_half(sim::decode_half(a >> shift) * sim::decode_half(b >> shift) +
                            sim::decode_half(c >> shift))
           << shift;
  };
  return sim::through(sim::Unit::fp16, half(0) | half(16), 2);
}

inline void warp_multiply_16x16(float* d, const u16* a, const u16* b) {
  for (const void* tile : std::array<const void*, 3>{d, a, b}) sim::require_alignment(tile, 32);
  sim::wait_for_warp();
  for (u32 element = sim::running.thread_index.x % 32; element < 256; element += 32) {
    float sum = 0;
    for (u32 term = 0; term < 32; ++term) {
      const u32 k = term % 16;
      sum = sim::add_truncating(sum, sim::decode_half(a[element / 16 * 16 + k]) *
                                         sim::decode_half(b[k * 16 + element % 16]));
    }
    d[element] = sim::through(sim::Unit::tensor, sum, 32);
  }
  sim::wait_for_warp();
}

}  // namespace gpuproof

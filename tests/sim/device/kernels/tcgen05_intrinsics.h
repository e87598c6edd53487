// Host versions of kernels/tcgen05_intrinsics.h. The descriptors are decoded as the bit fields of
// CUTLASS's cute/arch/mma_sm100_desc.hpp. What the PTX ISA leaves undefined is a trap, and a
// product lands only when it is waited for, and not at the first try.
#pragma once

#include <map>

#include "kernels/narrow_formats.h"

namespace gpuproof {

struct Tcgen05Product {
  u32 instruction;
  u32 d, scales_of_a, scales_of_b;
  u64 b;
};

}  // namespace gpuproof

namespace sim::tcgen05 {

constexpr unsigned kLanes = 128;
constexpr unsigned kColumns = 512;

enum class Kind { f16, tf32, i8, f8f6f4, mxf4nvf4 };

struct InstructionDescriptor {
  unsigned sparsity_and_saturation : 4, d_format : 2, : 1, a_format : 3, b_format : 3,
      negated_and_transposed : 4, n_over_8 : 6, scale_format : 1, m_over_16 : 5, rest : 3;
};

/// All of A B, by rows.
struct Terms {
  const Element* element = nullptr;
  unsigned columns = 0;
  std::vector<float> values;
};

struct Issued {
  const Terms* terms;
  unsigned first_column;
  bool accumulates;
};

/// Blocks run one after another, so one of these serves all SMs.
struct State {
  unsigned memory[kLanes][kColumns];
  unsigned first_column = 0, columns = 0;  ///< of the allocation
  const void* barrier = nullptr;
  unsigned phases_ended = 0;
  bool is_committed = false;
  bool was_tried = false;
  std::vector<Issued> issued;
  std::map<std::tuple<unsigned, std::uint64_t, std::uint64_t>, Terms> known;
};
inline State state;

inline bool require(bool condition) {
  if (!condition) trap(kIllegalInstruction);
  return condition;
}

inline bool is_allocated(unsigned first_column, unsigned count) {
  return first_column >= state.first_column &&
         first_column + count <= state.first_column + state.columns;
}

/// This thread's words at that address, for the shape 32x32b. Null after a trap.
inline unsigned* own_words(unsigned address, unsigned count) {
  wait_for_warp();
  const unsigned thread = running.thread_index.x % kLanes;
  const bool is_allowed = address >> 16 == thread / 32 * 32 &&
                          is_allocated(address & 0xffff, count) && state.issued.empty();
  return require(is_allowed) ? &state.memory[thread][address & 0xffff] : nullptr;
}

/// Null for a combination that is invalid, or not modelled.
inline const Element* element_of(Kind kind, InstructionDescriptor fields) {
  struct Row {
    Kind kind;
    unsigned d_format, format;
    const Element* element;
  };
  constexpr Row kRows[] = {{Kind::f16, 1, 0, &kFp16},   {Kind::f16, 1, 1, &kBf16},
                           {Kind::tf32, 1, 2, &kTf32},  {Kind::i8, 2, 1, &kInt8},
                           {Kind::f8f6f4, 1, 0, &kFp8}, {Kind::mxf4nvf4, 0, 1, &kFp4}};
  for (const Row& row : kRows) {
    if (row.kind == kind && row.d_format == fields.d_format && row.format == fields.a_format &&
        row.format == fields.b_format)
      return row.element;
  }
  return nullptr;
}

/// One row of A or column of B. Where there are scales, they are read from the quarter of the lanes
/// that holds `row` of D.
inline std::vector<float> line_of(const Element& element, std::uint64_t descriptor, unsigned line,
                                  unsigned scales, unsigned row) {
  std::vector<float> values(256 / element.bits);
  for (unsigned k = 0; k < values.size(); ++k) {
    values[k] = matrix_element(element, descriptor, line, k);
    if (&element != &kFp4) continue;
    const unsigned word = state.memory[row / 32 * 32 + line % 32][scales + line / 32];
    values[k] *= static_cast<float>(decode_ue4m3(word >> (k / 16 * 8) & 0xff));
  }
  return values;
}

inline Terms multiply(const Element& element, const gpuproof::Tcgen05Product& product,
                      std::uint64_t a, unsigned columns) {
  Terms terms{&element, columns, std::vector<float>(kLanes * columns)};
  std::vector<std::vector<float>> b(columns);
  for (unsigned row = 0; row < kLanes; ++row) {
    const std::vector<float> left = line_of(element, a, row, product.scales_of_a, row);
    for (unsigned column = 0; column < columns; ++column) {
      if (row % 32 == 0) b[column] = line_of(element, product.b, column, product.scales_of_b, row);
      float sum = 0;
      for (unsigned k = 0; k < left.size(); ++k) sum += left[k] * b[column][k];
      terms.values[row * columns + column] = sum;
    }
  }
  return terms;
}

inline void issue(Kind kind, const gpuproof::Tcgen05Product& product, std::uint64_t a,
                  bool accumulates) {
  const auto fields = std::bit_cast<InstructionDescriptor>(product.instruction);
  const Element* element = element_of(kind, fields);
  const unsigned columns = 8 * fields.n_over_8;
  const bool has_scales = is_allocated(product.scales_of_a, kLanes / 32) &&
                          is_allocated(product.scales_of_b, columns / 32);
  const bool is_plain = fields.sparsity_and_saturation == 0 && fields.negated_and_transposed == 0 &&
                        fields.scale_format == 0 && fields.rest == 0;
  // The version is 1, and there is neither a swizzle nor a base offset.
  if (!require(a >> 46 == 1 && product.b >> 46 == 1) ||
      !require(element != nullptr && is_plain && 16 * fields.m_over_16 == kLanes) ||
      !require(columns <= 256 && is_allocated(product.d, columns)) ||
      !require(kind != Kind::mxf4nvf4 || has_scales) ||
      !require(kind != Kind::i8 || running.architecture != 103) ||
      !require(group_states[running.thread_index.x].published))
    return;
  Terms& terms = state.known[{product.instruction, a, product.b}];
  if (terms.element == nullptr) terms = multiply(*element, product, a, columns);
  state.issued.push_back({&terms, product.d, accumulates});
}

/// A faulty unit gets one sum wrong by one.
template <class Sum>
void land(const Issued& issued) {
  const Terms& terms = *issued.terms;
  const unsigned columns = terms.columns;
  const bool errs = use(Unit::tensor, std::uint64_t{kLanes} * columns * 16);
  for (unsigned row = 0; row < kLanes; ++row) {
    unsigned* words = &state.memory[row][issued.first_column];
    const float* values = &terms.values[row * columns];
    if (!issued.accumulates) std::fill_n(words, columns, 0);
    for (unsigned i = 0; i < columns; ++i)
      words[i] =
          std::bit_cast<unsigned>(std::bit_cast<Sum>(words[i]) + static_cast<Sum>(values[i]));
    if (errs && row == 77) words[200] = std::bit_cast<unsigned>(std::bit_cast<Sum>(words[200]) + 1);
  }
}

}  // namespace sim::tcgen05

namespace gpuproof {

inline bool is_elected() {
  sim::wait_for_warp();
  return sim::running.thread_index.x % 32 == 3;
}

/// It holds what its last user left, and need not begin at column 0.
inline void allocate_tensor_memory(u32* shared_result, u32 columns) {
  using namespace sim::tcgen05;
  if (!is_elected()) return;
  require(sim::running.architecture / 10 == 10 && sim::running.exact_architecture);
  require(state.columns == 0);  // or the last block ended without freeing its own
  if (!require(std::has_single_bit(columns) && columns >= 32 && columns <= kColumns)) return;
  std::memset(state.memory, 0xa5, sizeof state.memory);
  state.known.clear();
  state.columns = columns;
  *shared_result = state.first_column = kColumns - columns;
}

inline void free_tensor_memory(u32 address, u32 columns) {
  using namespace sim::tcgen05;
  if (is_elected())
    require(address == state.first_column && columns == std::exchange(state.columns, 0));
}

inline void load_tensor_memory(u32 (&words)[8], u32 address) {
  const u32* own = sim::tcgen05::own_words(address, 8);
  for (u32 i = 0; i < 8; ++i) words[i] = own != nullptr ? own[i] : 0;
}

inline void store_tensor_memory(u32 address, u32 word) {
  if (u32* own = sim::tcgen05::own_words(address, 1)) *own = word;
}

inline void sync_tensor_memory() {
  sync_block();
}

inline void issue_f16(const Tcgen05Product& product, u64 a, bool accumulates) {
  sim::tcgen05::issue(sim::tcgen05::Kind::f16, product, a, accumulates);
}
inline void issue_tf32(const Tcgen05Product& product, u64 a, bool accumulates) {
  sim::tcgen05::issue(sim::tcgen05::Kind::tf32, product, a, accumulates);
}
inline void issue_i8(const Tcgen05Product& product, u64 a, bool accumulates) {
  sim::tcgen05::issue(sim::tcgen05::Kind::i8, product, a, accumulates);
}
inline void issue_f8f6f4(const Tcgen05Product& product, u64 a, bool accumulates) {
  sim::tcgen05::issue(sim::tcgen05::Kind::f8f6f4, product, a, accumulates);
}
inline void issue_mxf4nvf4(const Tcgen05Product& product, u64 a, bool accumulates) {
  sim::tcgen05::issue(sim::tcgen05::Kind::mxf4nvf4, product, a, accumulates);
}

inline void make_commit_barrier(const u64* barrier) {
  sim::require_alignment(barrier, sizeof(u64));
  sim::tcgen05::state.barrier = barrier;
  sim::tcgen05::state.phases_ended = 0;
  sim::tcgen05::state.issued.clear();
}

inline void commit_products(const u64* barrier) {
  using namespace sim::tcgen05;
  require(barrier == state.barrier);
  state.is_committed = !sim::fault_on_this_sm("tcgen05.commit", "do-nothing");
  state.was_tried = false;
}

inline bool try_await_products(const u64* barrier, u32 parity) {
  using namespace sim::tcgen05;
  constexpr u64 kCyclesOfAVainTry = 10000;
  require(barrier == state.barrier);
  if (state.is_committed && std::exchange(state.was_tried, true)) {
    for (const Issued& issued : std::exchange(state.issued, {}))
      (issued.terms->element == &sim::kInt8 ? land<int> : land<float>)(issued);
    state.is_committed = false;
    ++state.phases_ended;
  }
  const bool has_ended = state.phases_ended % 2 != parity;
  if (!has_ended && !state.is_committed) sim::running.thread_cycles += kCyclesOfAVainTry;
  return has_ended;
}

}  // namespace gpuproof

// Host versions of kernels/mma_intrinsics.h. Each gathers the warp's registers into whole matrices,
// element by element as the PTX ISA's "Matrix Fragments" sections place them.
#pragma once

#include <map>

#include "kernels/narrow_formats.h"

namespace sim {

/// What each lane gives to one instruction: A's registers, then B's, then any others.
using WarpRegisters = std::array<std::array<unsigned, 9>, 32>;
/// What it adds to each lane's sums.
using WarpTerms = std::array<std::array<double, 8>, 32>;

/// A faulty unit gets a thread's first sum wrong by one. `work` is in FP16 multiply-adds.
template <WarpTerms (*kModel)(const WarpRegisters&), class Sum>
void warp_mma(Sum* sums, unsigned count, unsigned work, const WarpRegisters::value_type& own) {
  struct Gathering {
    WarpRegisters lanes;
    unsigned arrived;
    const WarpTerms* terms;
  };
  // Two for each warp, so that one barrier does: no lane can be more than one product ahead.
  static Gathering gatherings[32][2];
  static unsigned turns[1024];
  static std::map<WarpRegisters, WarpTerms> known;
  const unsigned thread = running.thread_index.x;
  Gathering& gathering = gatherings[thread / 32][turns[thread]++ % 2];
  gathering.lanes[thread % 32] = own;
  if (++gathering.arrived % 32 == 0) {
    const auto [entry, is_new] = known.try_emplace(gathering.lanes);
    if (is_new) entry->second = kModel(gathering.lanes);
    gathering.terms = &entry->second;
  }
  wait_for_warp();
  for (unsigned i = 0; i < count; ++i)
    sums[i] += static_cast<Sum>((*gathering.terms)[thread % 32][i]);
  if (use(Unit::tensor, work)) sums[0] += 1;
}

/// The operands of the m16n8 shapes, whose sums all lie alike.
struct Tile {
  double a[16][64] = {};
  double b[64][8] = {};

  WarpTerms terms() const {
    WarpTerms terms{};
    for (unsigned lane = 0; lane < 32; ++lane) {
      for (unsigned i = 0; i < 4; ++i) {
        const unsigned row = (lane >> 2) + (i >= 2 ? 8 : 0);
        const unsigned column = lane % 4 * 2 + (i & 1);
        for (unsigned k = 0; k < 64; ++k) terms[lane][i] += a[row][k] * b[k][column];
      }
    }
    return terms;
  }
};

inline WarpTerms m8n8k4_terms(const WarpRegisters& lanes) {
  WarpTerms terms{};
  for (unsigned lane = 0; lane < 32; ++lane) {
    // A computation's low group has lines 0 to 3, and its high group, 16 lanes on, lines 4 to 7.
    const auto holder = [&](unsigned line) -> const auto& {
      return lanes[(lane & 0b1100) + (line < 4 ? line : line - 4 + 16)];
    };
    for (unsigned i = 0; i < 8; ++i) {
      const unsigned row = (lane & 0b1) + (i & 0b10) + (lane < 16 ? 0 : 4);
      const unsigned column = (i & 0b100) + (lane & 0b10) + (i & 0b1);
      for (unsigned k = 0; k < 4; ++k)
        terms[lane][i] += double{kFp16.at(&holder(row)[0], k)} * kFp16.at(&holder(column)[2], k);
    }
  }
  return terms;
}

inline WarpTerms fp64_terms(const WarpRegisters& lanes) {
  Tile tile;
  for (unsigned lane = 0; lane < 32; ++lane) {
    std::memcpy(&tile.a[lane >> 2][lane % 4], &lanes[lane][0], sizeof(double));
    std::memcpy(&tile.a[(lane >> 2) + 8][lane % 4], &lanes[lane][2], sizeof(double));
    std::memcpy(&tile.b[lane % 4][lane >> 2], &lanes[lane][4], sizeof(double));
  }
  return tile.terms();
}

inline WarpTerms sparse_terms(const WarpRegisters& lanes) {
  Tile tile;
  for (unsigned lane = 0; lane < 32; ++lane) {
    const unsigned group = lane >> 2;
    for (unsigned i = 0; i < 8; ++i) {
      const unsigned row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
      const unsigned first_column = lane % 4 * 4 + (i >= 4 ? 16 : 0);
      // Selector 0: the group's first lane has columns 0 to 15, and its second the rest.
      const unsigned metadata = lanes[4 * group + first_column / 16][8];
      const unsigned chunk = metadata >> (row / 8 * 16 + first_column % 16) & 0xf;
      if (chunk % 4 >= chunk / 4) trap(kIllegalInstruction);  // it is not ordered
      tile.a[row][first_column + (i % 2 == 0 ? chunk % 4 : chunk / 4)] =
          kFp16.at(&lanes[lane][0], i);
      tile.b[lane % 4 * 2 + (i & 1) + i / 2 * 8][group] = kFp16.at(&lanes[lane][4], i);
    }
  }
  return tile.terms();
}

template <const Element& kElement, unsigned kBlocks, double (*kDecodeScale)(unsigned)>
WarpTerms scaled_terms(const WarpRegisters& lanes) {
  const unsigned depth = 256 / kElement.bits;
  const unsigned per_register = 32 / kElement.bits;
  const auto scale = [&](unsigned word, unsigned k) {
    return kDecodeScale(word >> (k / (depth / kBlocks) * 8) & 0xff);
  };
  Tile tile;
  for (unsigned lane = 0; lane < 32; ++lane) {
    const unsigned group = lane >> 2;
    for (unsigned i = 0; i < 4 * per_register; ++i) {
      const bool is_lower = i / per_register % 2 == 1;
      const unsigned k =
          lane % 4 * per_register + i % per_register + (i >= 2 * per_register ? depth / 2 : 0);
      tile.a[is_lower ? group + 8 : group][k] =
          kElement.at(&lanes[lane][0], i) * scale(lanes[4 * group + (is_lower ? 1 : 0)][6], k);
    }
    for (unsigned i = 0; i < 2 * per_register; ++i) {
      const unsigned k =
          lane % 4 * per_register + i % per_register + (i >= per_register ? depth / 2 : 0);
      tile.b[k][group] = kElement.at(&lanes[lane][4], i) * scale(lanes[4 * group][7], k);
    }
  }
  return tile.terms();
}

template <const Element& kElement, unsigned kBlocks, double (*kDecodeScale)(unsigned)>
void scaled_mma(float* d, gpuproof::Quad a, gpuproof::Pair b, unsigned scales_of_a,
                unsigned scales_of_b) {
  if (running.architecture / 10 != 12 || !running.exact_architecture) trap(kIllegalInstruction);
  warp_mma<scaled_terms<kElement, kBlocks, kDecodeScale>>(
      d, 4, 64, {a.x, a.y, a.z, a.w, b.x, b.y, scales_of_a, scales_of_b});
}

}  // namespace sim

namespace gpuproof {

inline void multiply_fp16_m8n8k4(float* d, Pair a, Pair b) {
  sim::warp_mma<sim::m8n8k4_terms>(d, 8, 32, {a.x, a.y, b.x, b.y});
}

inline void multiply_fp64(double* d, double upper, double lower, double b) {
  const double operands[] = {upper, lower, b};
  sim::WarpRegisters::value_type registers{};
  std::memcpy(registers.data(), operands, sizeof operands);
  const unsigned times_slower = sim::running.architecture >= 100 ? 64 : 16;
  sim::warp_mma<sim::fp64_terms>(d, 4, 16 * times_slower, registers);
}

inline void multiply_sparse_fp16(float* d, Quad a, Quad b, u32 metadata) {
  sim::warp_mma<sim::sparse_terms>(d, 4, 64, {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w, metadata});
}

inline void multiply_mxfp8(float* d, Quad a, Pair b, u32 scales_of_a, u32 scales_of_b) {
  sim::scaled_mma<sim::kFp8, 1, sim::decode_ue8m0>(d, a, b, scales_of_a, scales_of_b);
}
inline void multiply_mxfp4(float* d, Quad a, Pair b, u32 scales_of_a, u32 scales_of_b) {
  sim::scaled_mma<sim::kFp4, 2, sim::decode_ue8m0>(d, a, b, scales_of_a, scales_of_b);
}
inline void multiply_nvfp4(float* d, Quad a, Pair b, u32 scales_of_a, u32 scales_of_b) {
  sim::scaled_mma<sim::kFp4, 4, sim::decode_ue4m3>(d, a, b, scales_of_a, scales_of_b);
}

}  // namespace gpuproof

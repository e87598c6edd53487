#include "step/load_input.h"

#include <limits>

#include "util/text.h"

namespace gpuproof {

std::string LoadInput::text() const {
  return fmt::format("{}:{}:{:08x}:{}", load, phase, seed, size);
}

std::optional<LoadInput> LoadInput::parse(std::string_view text) {
  constexpr std::size_t kLongest = 100;
  constexpr std::size_t kSeedDigits = 8;
  const Strings parts = split(text, ':');
  if (text.size() > kLongest || parts.size() != 4 || parts[1].empty() ||
      parts[1].find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") != std::string::npos ||
      parts[2].size() != kSeedDigits) {
    return std::nullopt;
  }
  const std::int64_t seed = parse_integer(parts[2], 16).value_or(-1);
  const std::int64_t size = parse_integer(parts[3]).value_or(0);
  if (seed < 0 || size < 1 || size > std::numeric_limits<std::uint32_t>::max()) return std::nullopt;
  return LoadInput{parts[0], parts[1], static_cast<std::uint32_t>(seed),
                   static_cast<std::uint32_t>(size)};
}

}  // namespace gpuproof

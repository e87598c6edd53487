// Whether a function that is declared by hand is called as NVIDIA's own is.
#pragma once

#include <array>
#include <type_traits>

#include "cuda/api.h"

namespace gpuproof {

/// What a type comes to in a call: an enumeration is an int, and an opaque handle is any pointer.
template <class T>
struct Passed {
  using Type =
      std::conditional_t<std::is_enum_v<T>, int, std::conditional_t<std::is_class_v<T>, void, T>>;
};
template <class T>
struct Passed<T*> {
  using Type = typename Passed<std::remove_const_t<T>>::Type*;
};
/// A struct that is passed by value comes to its bytes.
template <class T>
using PassedArgument =
    std::conditional_t<std::is_class_v<T>, std::array<char, sizeof(T)>, typename Passed<T>::Type>;
template <class Result, class... Arguments>
struct Passed<Result (*)(Arguments...)> {
  using Type = typename Passed<Result>::Type (*)(PassedArgument<Arguments>...);
};
template <class Pointer>
struct Passed<Call<Pointer>> : Passed<Pointer> {};

template <class Ours, class Theirs>
constexpr bool kAlike = std::is_same_v<typename Passed<Ours>::Type, typename Passed<Theirs>::Type>;

#define EXPECT_ALIKE(member, function) EXPECT_TRUE((kAlike<decltype(member), decltype(&function)>))

}  // namespace gpuproof

// What NVIDIA's libraries have in common: loaded at run time, with calls that return a status.
#pragma once

#include <initializer_list>
#include <stdexcept>
#include <string>

#include "platform/shared_library.h"

namespace gpuproof {

enum class Component {
  driver,
  nvml,
  cudart,
  cublas,
  cudnn,
  nccl,
  cufft,
  curand,
  cusparse,
  cusolver,
  nvrtc
};

/// A call that returned an error, or that the library does not have.
class CallError : public std::runtime_error {
 public:
  static constexpr int kMissing = -1;

  CallError(Component failed_component, std::string failed_function, int status,
            const std::string& message);

  Component component;
  std::string function;
  int code;
};

class Api {
 public:
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;
  virtual ~Api() = default;

  std::string path() const { return library_.path(); }
  /// The functions that were asked for and that the library has under none of their names.
  const Strings& missing() const { return missing_; }
  /// Whether any library that this process has loaded is one of the simulator's.
  static bool any_simulated();

  /// The first of `names` that the library has, or null.
  void* resolve(std::initializer_list<const char*> names);
  [[noreturn]] void fail(const char* function, int status) const;

 protected:
  /// Throws platform::LibraryLoadError.
  Api(Component component, const std::string& name_or_path);
  /// The library's own name for a status; null if it has none.
  virtual const char* status_name(int status) const = 0;

 private:
  Component component_;
  platform::SharedLibrary library_;
  Strings missing_;
};

template <class Pointer>
class Call;

/// One function of an Api. All of these libraries return 0 for success.
template <class Result, class... Arguments>
class Call<Result (*)(Arguments...)> {
 public:
  /// An older name may follow, if it has the same signature.
  template <class... Names>
  Call(Api* api, const char* name, Names... older_names)
      : api_(api),
        name_(name),
        function_(
            reinterpret_cast<Result (*)(Arguments...)>(api->resolve({name, older_names...}))) {}

  explicit operator bool() const { return function_ != nullptr; }

  /// Throws CallError unless it succeeds.
  void operator()(Arguments... arguments) const { check(unchecked(arguments...)); }

  /// Throws only if the function is missing.
  Result unchecked(Arguments... arguments) const {
    if (function_ == nullptr) api_->fail(name_, CallError::kMissing);
    return function_(arguments...);
  }

  void check(Result status) const {
    if (status != Result{}) api_->fail(name_, static_cast<int>(status));
  }

  /// False if the function is missing or fails.
  bool succeeds(Arguments... arguments) const noexcept {
    return function_ != nullptr && function_(arguments...) == Result{};
  }

 private:
  const Api* api_;
  const char* name_;
  Result (*function_)(Arguments...);
};

}  // namespace gpuproof

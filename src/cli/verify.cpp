#include "cli/recording.h"

namespace gpuproof::cli {

Command verify_command() {
  return {.name = "verify",
          .summary = "Prove every GPU in seconds, with a few headline timings",
          .flags = measuring_flags({experimental_flag()}),
          .run = [](const Arguments& arguments) {
            return run_and_print("verify", read_request(arguments), arguments);
          }};
}

}  // namespace gpuproof::cli

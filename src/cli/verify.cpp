#include "cli/also.h"
#include "cli/recording.h"

namespace gpuproof::cli {

Command verify_command() {
  return {.name = "verify",
          .summary = "Prove every GPU in seconds, with a few headline timings",
          .flags = measuring_flags({also_flag(), experimental_flag()}),
          .run = [](const Arguments& arguments) {
            Request request = read_request(arguments);
            read_user_commands(arguments, request);
            return run_and_print("verify", request, arguments);
          }};
}

}  // namespace gpuproof::cli

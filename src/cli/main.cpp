#include "cli/output.h"
#include "platform/system.h"
#include "util/usage_error.h"
#include "worker/command_keeper.h"
#include "worker/worker.h"

// NOLINTNEXTLINE(bugprone-exception-escape): only if the message itself cannot be built
int main(int count, char** arguments) {
  using namespace gpuproof;
  try {
    const Strings words = platform::command_words(count, arguments);
    if (words.size() > 2 && words[0] == worker::kKeeperArgument) {
      worker::keep_command(words[1], {words.begin() + 2, words.end()});
      return cli::kExitOk;
    }
    if (words != Strings{worker::kWorkerArgument}) return cli::run_command_line(words);
    worker::serve_supervisor();
    return cli::kExitOk;
  } catch (const UsageError& error) {
    cli::complain(error.what());
    return cli::kExitUsage;
  } catch (const std::exception& error) {
    cli::complain(fmt::format("internal error: {}", error.what()));
    return cli::kExitDefect;
  }
}

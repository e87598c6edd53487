// What the commands that write a record share.
#pragma once

#include "cli/command.h"
#include "verdict/spec/spec.h"
#include "worker/worker.h"

namespace gpuproof::cli {

/// A command's own flags, and those of every command that writes a record.
std::vector<Flag> recording_flags(std::vector<Flag> own);
/// Those, and the flags that choose steps and libraries.
std::vector<Flag> measuring_flags(std::vector<Flag> own);
Flag experimental_flag();

Request read_request(const Arguments& arguments);
worker::Limits read_limits(const Arguments& arguments);

/// Runs the command, prints its record, and compares it with any baseline. Returns the exit code.
int run_and_print(const std::string& command, const Request& request, const Arguments& arguments);
/// The same, for a command that has read --spec already. A pipe can be read only once.
int run_and_print(const std::string& command, const Request& request, const Arguments& arguments,
                  std::optional<verdict::Spec> spec);

/// For a record whose verdicts have been decided.
int exit_code_of(const Record& record);
/// The record in the format that the flags ask for.
std::string render_record(const Record& record, const Arguments& arguments,
                          const std::string& saved_to = "");

}  // namespace gpuproof::cli

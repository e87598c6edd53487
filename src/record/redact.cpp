#include "record/io.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <ranges>
#include <set>

#include "record/reflection.h"

namespace gpuproof {
namespace {

constexpr const char* kUserStandIn = "USER";
constexpr const char* kRemoved = "REDACTED";
constexpr const char* kUuidCharacters = "0123456789abcdefABCDEF-";

bool is_in_a_word(const std::string& text, std::size_t at) {
  return at < text.size() &&
         (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
}

std::string stand_in_uuid(std::string_view uuid) {
  const std::uint64_t hash = stable_hash(lower_case(uuid));
  return fmt::format("{:08x}-0000-0000-0000-{:012x}", hash >> 32, hash & 0xffffffffU);
}

/// How many characters from `at` are a UUID. After "GPU-" or "MIG-" that may be a prefix, as
/// CUDA_VISIBLE_DEVICES accepts.
std::size_t length_of_uuid(const std::string& text, std::size_t at) {
  constexpr std::size_t kWhole = 36;
  constexpr std::size_t kMarker = 4;
  if (at > 0 && is_in_a_word(text, at - 1)) return 0;
  const std::string ahead = text.substr(at, kWhole);
  const std::size_t length = std::min(ahead.find_first_not_of(kUuidCharacters), ahead.size());
  if (length == kWhole && ahead[8] == '-' && std::ranges::count(ahead, '-') == 4) return length;
  const std::string marker = at < kMarker ? "" : text.substr(at - kMarker, kMarker);
  const std::size_t shortest = marker == "GPU-" || marker == "MIG-" ? 4 : 8;
  const bool is_marked = lower_case(marker) == "gpu-" || lower_case(marker) == "mig-";
  return is_marked && length >= shortest && !is_in_a_word(text, at + length) ? length : 0;
}

std::string without_uuids(const std::string& text) {
  std::string changed;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t length = length_of_uuid(text, at);
    changed += length > 0 ? stand_in_uuid(text.substr(at, length)) : text.substr(at, 1);
    at += std::max<std::size_t>(length, 1);
  }
  return changed;
}

std::string without_path_part(const std::string& text, const std::string& part,
                              const std::string& stand_in) {
  if (part.empty() || part == "/" || part == "\\" || !contains(text, part)) return text;
  std::string changed = text + '\n';
  for (const char* ending : {"/", "\\", ":", ";", "\"", " ", "\n", ",", ")", "'", "`"}) {
    const std::string whole_part = part + ending;
    changed = replace_all(changed, whole_part, fmt::format("{}{}", stand_in, ending));
  }
  changed.pop_back();
  return changed;
}

/// In either case, and not as a part of a longer word.
std::string without_word(const std::string& text, const std::string& word,
                         const std::string& stand_in) {
  const std::string lower = lower_case(text);
  const std::string wanted = lower_case(word);
  std::string changed;
  std::size_t copied = 0;
  for (std::size_t at = lower.find(wanted); at != std::string::npos && !word.empty();
       at = lower.find(wanted, at + word.size())) {
    if ((at > 0 && is_in_a_word(text, at - 1)) || is_in_a_word(text, at + word.size())) continue;
    changed += text.substr(copied, at - copied) + stand_in;
    copied = at + word.size();
  }
  return changed + text.substr(copied);
}

/// Replaces what follows each marker and any `gap`, up to one of `endings`. Adds it to `found`.
std::string without_values(std::string text, std::string_view marker, const char* gap,
                           const char* endings, const std::string& stand_in, Strings& found) {
  for (std::size_t at = text.find(marker); at != std::string::npos; at = text.find(marker, at)) {
    const std::size_t after = at + marker.size();
    at = std::min(text.find_first_not_of(gap, after), text.size());
    const std::size_t length = std::min(text.find_first_of(endings, at), text.size()) - at;
    // Where there may be a gap, only a colon makes the marker a key.
    if (length == 0 || (*gap != '\0' && !contains(text.substr(after, at - after), ":"))) continue;
    add_once(found, text.substr(at, length));
    text.replace(at, length, stand_in);
  }
  return text;
}

/// Other people's homes appear in their processes, and in a record from their machine.
std::string without_homes(std::string text, Strings& owners) {
  for (const char* marker : {"/home/", "/homes/", "/scratch/", "/users/"})
    text = without_values(text, marker, "", "/: \n'`\",)", kUserStandIn, owners);
  // A name on Windows may hold spaces.
  for (const char* marker : {"/Users/", "\\Users\\", ":/users/", ":\\users\\"})
    text = without_values(text, marker, "", "/\\;\n'`\"", kUserStandIn, owners);
  return text;
}

/// What the driver logs of a board and of the process that it was serving.
std::string without_logged_names(std::string text) {
  Strings unused;
  for (const char* key : {"Serial Number", "GPU PDI", "Fabric GUID"})
    text = without_values(text, key, " :", " ,\n", kRemoved, unused);
  if (!contains(text, "NVRM") && !contains(text, "Xid") && !contains(lower_case(text), "nvidia"))
    return text;
  text = without_values(text, " name=", "", ",\n", kRemoved, unused);
  text = without_values(text, " client '", "", "'\n", kRemoved, unused);
  return without_values(text, " Comm", " :", " \n", kRemoved, unused);
}

/// Whether a run of hexadecimal digits, colons and dots is an address. Four numbers with dots may
/// be a version, so they count only if `is_endpoint`, or with a port.
bool is_address(const std::string& word, bool is_endpoint) {
  const Strings groups = split(word, ':');
  const auto is_ipv4 = [](const std::string& text) {
    const Strings numbers = split(text, '.');
    return numbers.size() == 4 && std::ranges::all_of(numbers, [](const std::string& number) {
             return parse_integer(number).value_or(256) < 256;
           });
  };
  if (groups.size() <= 2 && is_ipv4(groups.front())) return is_endpoint || groups.size() == 2;
  if (groups.size() == 2) return is_endpoint && is_ipv4(groups.back());  // "ib0:10.0.0.1"
  // "c10::add" is C++.
  if (contains(word, "::"))
    return is_endpoint || groups.front().size() == 4 || word.starts_with("::ffff:");
  const auto all_have = [&](std::size_t digits) {
    return std::ranges::all_of(groups, [&](const std::string& it) { return it.size() == digits; });
  };
  return groups.size() >= 8 || (groups.size() == 4 && all_have(4)) ||
         (groups.size() == 6 && all_have(2));
}

using Change = std::function<std::string(std::string_view key, const std::string& text)>;

/// Passes every free text through `change`, with the key of the member that holds it.
void change_text(codec::Slot slot, std::string_view key, const Change& change) {
  if (auto* text = slot.as<std::string>()) *text = change(key, *text);
  if (slot.type->list == nullptr) return;
  codec::Members members;
  members.list(slot);
  const bool is_struct = slot.type->kind == codec::Kind::object;
  for (const codec::Member& member : members) {
    const bool is_name = member.key == "id" || member.key == "command" || member.key == "unit";
    if (!is_name || !is_struct) change_text(member.slot, is_struct ? member.key : key, change);
  }
}

class Redactor {
 public:
  Redactor(const Record& record, const std::string& user, std::string home)
      : host_(stand_in_host(record.host.name)), home_(std::move(home)) {
    for (const Device& device : record.devices) models_ += " " + device.name;
    add_host(record.host.name);
    if (record.network) learn_from(*record.network);
    add_name(user, kUserStandIn);
    add_serial(record.host.chassis_serial);
    for (const Device& device : record.devices) learn_from(device);
    Strings owners;
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): each text is written back
    Record copy = record;
    change_text(copy, "", [&](std::string_view, const std::string& text) {
      without_homes(text, owners);
      return text;
    });
    for (const std::string& owner : owners) {
      if (!is_common(owner)) add_name(owner, kUserStandIn);
    }
  }

  const std::string& host() const { return host_; }

  std::string change(std::string_view key, std::string text) const {
    for (const auto& [line, program] : commands_) text = replace_all(text, line, program);
    for (const std::string& serial : serials_) text = without_word(text, serial, kRemoved);
    text = without_path_part(without_logged_names(without_uuids(text)), home_, "~");
    text = without_addresses(text);
    // A text of one word is mostly a term that rules go by, such as "compute" or "pip".
    const bool is_prose = key != "name" && key != "os" && key != "product" && contains(text, " ");
    const bool is_typed = key == "label" || key == "environment" || key == "spec" ||
                          text.find_first_of("/\\") != std::string::npos;
    for (const auto& [name, stand_in] : names_) {
      const bool is_a_name = key == "label" || key == "host" || key == "hosts" || key == "partner";
      if (is_a_name && text == name) return stand_in;
      for (const std::string separator : {"/", "\\"})
        text = without_path_part(text, separator + name, separator + stand_in);
      if ((is_prose || is_typed) && !is_common(name)) text = without_word(text, name, stand_in);
    }
    Strings unused;
    return without_homes(text, unused);
  }

  /// For an id with the user's own names in it. All but the private ones stay, so that two
  /// records' results can still be paired.
  std::string change_id(std::string id) const {
    Strings unused;
    id = without_homes(without_path_part(without_uuids(id), home_, "~"), unused);
    for (const auto& [name, stand_in] : names_) {
      if (!is_common(name)) id = without_word(id, name, stand_in);
    }
    return id;
  }

 private:
  /// A user or a host may be called "cuda". Such a name tells nothing, and replacing it wherever it
  /// stands would spoil the record.
  bool is_common(const std::string& name) const {
    constexpr std::size_t kShortest = 3;
    constexpr std::string_view kWords =
        " admin bin build cache compute conda cuda data debian default dev driver env envs gpu "
        "gpuproof host lib linux local localhost memory node nvidia opt python root run server "
        "shared test tmp torch ubuntu user users usr venv ";
    const std::string word = " " + lower_case(name) + " ";
    return name.size() < kShortest || parse_integer(name) || contains(kWords, word) ||
           contains(lower_case(models_) + " ", word);
  }

  void add_name(const std::string& name, const std::string& stand_in) {
    if (!name.empty()) names_.emplace_back(name, stand_in);
  }

  void add_host(const std::string& name) {
    add_name(name, stand_in_host(name));
    // An address has no short form.
    if (const std::string first = split(name, '.').front(); !parse_integer(first))
      add_name(first, stand_in_host(name));
  }

  void learn_from(const NetworkRun& run) {
    std::set<std::string> hosts;
    for (const NetworkNode& node : run.cluster.nodes) hosts.insert(node.host);
    for (const NetworkFinding& it : run.cluster.findings)
      hosts.insert(it.hosts.begin(), it.hosts.end());
    for (const RailTrial& trial : run.trials) hosts.insert(trial.partner);
    // One may be the beginning of another.
    for (const std::string& host : std::views::reverse(hosts)) {
      if (!contains(host, " ")) add_host(host);  // "rank 5" is no name
    }
  }

  void add_serial(const std::optional<std::string>& serial) {
    constexpr std::size_t kShortest = 5;  // a shorter one would match plain numbers
    if (serial && serial->size() >= kShortest) add_once(serials_, *serial);
  }

  void learn_from(const Device& device) {
    if (device.identity) {
      add_serial(device.identity->serial);
      add_serial(device.identity->chassis_serial);
    }
    if (!device.facts || !device.facts->processes) return;
    for (const GpuProcess& process : *device.facts->processes) {
      // An account with no name is given by its number.
      if (process.user && !parse_integer(*process.user)) add_name(*process.user, kUserStandIn);
      // Its folders may name anyone, and any project.
      const std::string line = process.command_line.value_or("");
      if (const std::size_t slash = line.find_last_of("/\\"); slash != std::string::npos)
        commands_.emplace_back(line, line.substr(slash + 1));
    }
    // One may be the beginning of another.
    std::ranges::sort(commands_, std::greater());
  }

  std::string host_;
  std::string home_;
  std::string models_;
  Strings serials_;
  std::vector<std::pair<std::string, std::string>> names_;     // each with its stand-in
  std::vector<std::pair<std::string, std::string>> commands_;  // each with its last file's name
};

/// --devices takes any beginning of a UUID, with or without "GPU-".
void spell_out_chosen_uuids(Record& record) {
  for (std::string& chosen : record.request.devices) {
    const auto begins = [&](const Device& device) {
      const std::string uuid = lower_case(device.uuid);
      const std::string typed = lower_case(chosen);
      return uuid.starts_with(typed) || uuid.substr(uuid.find('-') + 1).starts_with(typed);
    };
    const auto device = std::ranges::find_if(record.devices, begins);
    const bool is_an_index = chosen.size() <= 3 && parse_integer(chosen);
    if (is_an_index || contains(chosen, ":")) continue;
    // Otherwise it named the parent of a MIG instance, or the driver listed no GPU.
    if (device != record.devices.end()) {
      chosen = device->uuid;
    } else if (!contains(Strings{"gpu-", "mig-"}, lower_case(chosen.substr(0, 4)))) {
      chosen = "GPU-" + chosen;
    }
  }
}

void remove_guids_and_endpoints(HostNetwork& network) {
  for (RdmaPort& port : network.ports) port.guid.reset();
  for (auto& [name, value] : network.nccl_settings) {
    for (const char* part : {"ADDR", "COMM_ID", "HOST", "_IP", "KEY", "TOKEN"}) {
      if (contains(name, part) && !name.ends_with("FAMILY")) value = kRemoved;
    }
  }
}

void remove_accounts_and_serials(Record& record, const std::string& user) {
  record.host.chassis_serial.reset();
  for (Device& device : record.devices) {
    if (device.identity) device.identity->serial = device.identity->chassis_serial = std::nullopt;
    if (!device.facts || !device.facts->processes) continue;
    for (GpuProcess& process : *device.facts->processes) {
      if (process.user) process.user = kUserStandIn;
    }
  }
  if (!record.facts || !record.facts->kernel) return;
  for (DeviceNode& node : record.facts->kernel->nodes) {
    if (node.group == user && user != "root") node.group = kUserStandIn;
  }
}

/// A command's folders may name any project, and its arguments may hold secrets, which its last
/// output may repeat.
void remove_arguments(UserCommand& command, Record& record) {
  constexpr std::size_t kShortest = 5;  // a shorter one would match plain numbers and words
  if (command.words.empty()) return;
  const std::string path = command.words.front();
  const std::string program = path.substr(path.find_last_of("/\\") + 1);
  for (Device& device : record.devices) {
    Check* check = find_by_id(device.checks, command.id);
    if (check == nullptr) continue;
    check->detail = replace_all(check->detail, path, program);
    for (const std::string& word : std::span(command.words).subspan(1)) {
      const std::string value = word.substr(word.find('=') + 1);
      if (value.size() >= kShortest) check->detail = without_word(check->detail, value, kRemoved);
    }
  }
  command.words = {program};
}

void redact_user_commands(const Redactor& redactor, Record& record) {
  // Two ids may differ only in a name that goes, and a record holds no id twice.
  std::map<std::string, std::string> new_ids;
  std::set<std::string> taken;
  const auto change = [&](std::string& id) {
    const auto [known, is_new] = new_ids.try_emplace(id, redactor.change_id(id));
    while (is_new && !taken.insert(known->second).second) known->second += '_';
    id = known->second;
  };
  for (UserCommand& command : *record.request.also) {
    remove_arguments(command, record);
    for (std::string& word : command.words) word = redactor.change_id(word);
    change(command.id);
  }
  for (Device& device : record.devices) {
    for (Check& check : device.checks) {
      if (check.also) change(check.id);
    }
    for (Metric& metric : device.metrics) {
      if (!metric.also) continue;
      change(metric.id);
      change(*metric.also);
    }
  }
  for (std::string& pattern : record.request.only) pattern = redactor.change_id(pattern);
  if (!record.acceptance) return;
  for (LineResult& line : record.acceptance->lines) line.key = redactor.change_id(line.key);
}

}  // namespace

std::string stand_in_host(const std::string& name) {
  return fmt::format("host-{:08x}", stable_hash(name) >> 32);
}

std::string without_addresses(const std::string& text) {
  constexpr const char* kCharacters = "0123456789abcdefABCDEF:.";
  std::string changed;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find_first_not_of(kCharacters, at), text.size());
    std::string word = text.substr(at, std::max<std::size_t>(end - at, 1));
    // It may follow a key, or end a sentence.
    while (word.size() > 1 && (word.ends_with('.') || word.ends_with(':'))) word.pop_back();
    if (word.starts_with(':') && !word.starts_with("::")) word = ":";
    const std::size_t after = at + word.size();
    // NCCL writes "10.0.0.1<4242>", and "fe80::1%eth0<4242>".
    const bool is_endpoint = after + 1 < text.size() &&
                             (text[after] == '<' ? text[after + 1] >= '0' && text[after + 1] <= '9'
                                                 : text[after] == '%' && contains(word, ":"));
    const bool stands_alone =
        !is_in_a_word(text, after) && (at == 0 || !is_in_a_word(text, at - 1));
    changed += (is_endpoint || stands_alone) && is_address(word, is_endpoint) ? kRemoved : word;
    at = after;
  }
  return changed;
}

Record redacted(const Record& record, const std::string& user, const std::string& home) {
  const Redactor redactor(record, user, home);
  Record result = record;
  spell_out_chosen_uuids(result);
  if (result.request.also) redact_user_commands(redactor, result);
  change_text(result, "", [&](std::string_view key, const std::string& text) {
    return redactor.change(key, text);
  });
  remove_accounts_and_serials(result, user);
  if (result.host.network) remove_guids_and_endpoints(*result.host.network);
  result.host.name = redactor.host();
  result.redacted = true;
  return result;
}

}  // namespace gpuproof

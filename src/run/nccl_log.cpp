// The lines are those of NCCL 2.4 to 2.28, of its SHARP plugin and of AWS's Libfabric plugin.
#include "run/nccl_log.h"

#include <algorithm>
#include <map>

namespace gpuproof::run {
namespace {

using NicNames = std::map<std::int64_t, std::string>;

/// What follows the first `marker`, if there is one.
std::optional<std::string_view> text_after(std::string_view text, std::string_view marker) {
  const std::size_t found = text.find(marker);
  if (found == std::string_view::npos) return std::nullopt;
  return text.substr(found + marker.size());
}

std::string_view text_before(std::string_view text, std::string_view any_of) {
  return text.substr(0, text.find_first_of(any_of));
}

std::optional<std::int64_t> leading_number(std::string_view text) {
  return parse_integer(text.substr(0, text.find_first_not_of("0123456789")));
}

/// " [0]mlx5_0:1/IB [1]={[1] mlx5_1:1/IB, [2] mlx5_2:1/IB} [RO]; OOB eth0:10.0.0.1<0>"
void read_nic_list(std::string_view list, NicNames& names) {
  list = text_before(list, ";");
  while (const auto item = text_after(list, "[")) {
    const auto number = leading_number(*item);
    list = text_after(*item, "]").value_or("");
    if (!number) continue;
    if (!list.starts_with("={")) {
      names[*number] = text_before(list, ":");
      continue;
    }
    Strings fused;
    for (const std::string& part : split(text_before(list, "}"), ','))
      fused.emplace_back(text_before(text_after(part, "] ").value_or(""), ":"));
    names[*number] = join(fused, "+");
    list = text_after(list, "}").value_or("");
  }
}

/// By the numbers that the channels go by. A later line knows better: NCCL may fuse two ports into
/// one device, which it then calls "mlx5_0+mlx5_1".
NicNames read_nic_names(const Strings& lines, const std::string& network) {
  const std::string list_marker = network == "Socket" ? "NET/Socket : Using" : "NET/IB : Using";
  const bool has_list = network == "Socket" || network.starts_with("IB");
  const std::string device_marker = "NET/" + network + " : GPU Direct RDMA ";
  NicNames names;
  for (const std::string& line : lines) {
    if (const auto list = text_after(line, list_marker); list && has_list)
      read_nic_list(*list, names);
    const auto device = text_after(text_after(line, device_marker).value_or(""), "for HCA ");
    if (const auto number = leading_number(device.value_or("")))
      names[*number] = text_before(text_after(*device, "'").value_or(""), "'");
  }
  return names;
}

std::optional<bool> is_rdma(const std::string& network, std::string_view log) {
  if (network == "Socket") return false;
  if (network.starts_with("IB")) return true;
  if (!contains(network, "Libfabric") && network != "OFI") return std::nullopt;
  auto provider = text_after(log, "NET/OFI Selected provider is ");
  if (!provider) provider = text_after(log, "NET/OFI Selected Provider is ");
  const std::string_view name = text_before(provider.value_or(""), " ,;\n");
  if (name == "efa" || name == "verbs" || name == "cxi") return true;
  if (name == "tcp" || name == "sockets" || name == "udp") return false;
  return std::nullopt;
}

}  // namespace

NcclPath read_nccl_path(std::string_view log, std::size_t from) {
  NcclPath path;
  const Strings lines = split(log, '\n');
  // Some releases say so only once in a process.
  for (const std::string& line : lines) {
    if (const auto name = text_after(line, "NCCL INFO Using network ")) path.network = trim(*name);
  }
  std::vector<std::int64_t> used;
  for (const std::string& line : split(log.substr(std::min(from, log.size())), '\n')) {
    // "[send] via NET/IB/3(5)/GDRDMA/Shared", where rank 5 lends its NIC.
    const auto way = text_after(line, "] via NET/");
    const auto device = leading_number(text_after(way.value_or(""), "/").value_or(""));
    if (!device) continue;
    path.network = text_before(*way, "/");
    path.gpudirect = path.gpudirect.value_or(true) && contains(*way, "/GDRDMA");
    used.push_back(*device);
  }
  path.rdma = is_rdma(path.network, log);
  const NicNames names = read_nic_names(lines, path.network);
  for (const std::int64_t device : used) {
    const auto found = names.find(device);
    if (found == names.end()) continue;
    for (const std::string& name : split(found->second, '+')) add_once(path.nics, printable(name));
  }
  path.network = printable(path.network);
  return path;
}

std::string last_nccl_warning(std::string_view log) {
  constexpr std::string_view kMarker = "NCCL WARN ";
  const std::size_t found = log.rfind(kMarker);
  if (found == std::string_view::npos) return "";
  return printable(trim(text_before(log.substr(found + kMarker.size()), "\n")));
}

}  // namespace gpuproof::run

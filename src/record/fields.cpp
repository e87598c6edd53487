// The members of each record type that are stored, under their own names.
#include "record/facts.h"
#include "record/health.h"
#include "record/record.h"
#include "record/reflection.h"

namespace gpuproof {

#define F GPUPROOF_FIELD
GPUPROOF_FIELDS(SmCoverage, F(reached), F(total), F(faulty), F(same_mismatch))
GPUPROOF_FIELDS(Replay, F(input), F(reruns), F(wrong_reruns), F(command))
GPUPROOF_FIELDS(Check, F(id), F(status), F(seconds), F(detail), F(skip_reason), F(sms), F(memory),
                F(wrong_results), F(cause), F(phase), F(cuda_status), F(low_metrics), F(advisory),
                F(also), F(exit_status), F(replay))
GPUPROOF_FIELDS(ReferenceRange, F(basis), F(from), F(to), F(threshold), F(power_limit_w))
GPUPROOF_FIELDS(Metric, F(id), F(unit), F(better), F(value), F(rounds), F(counting), F(method),
                F(shared), F(peak), F(share_of_peak), F(measured_clock_mhz),
                F(share_at_measured_clock), F(note), F(workload), F(readings), F(throttled_rounds),
                F(rating), F(reference), F(reference_range), F(low_reason), F(experimental),
                F(also))
GPUPROOF_FIELDS(OutputHash, F(id), F(call), F(hash), F(repeats), F(problem))
GPUPROOF_FIELDS(CurvePoint, F(bytes), F(value))
GPUPROOF_FIELDS(Curve, F(id), F(unit), F(points))
GPUPROOF_FIELDS(Image, F(arch), F(kind), F(toolkit), F(hash))
GPUPROOF_FIELDS(DeviceAttributes, F(sm_count), F(memory_bytes), F(l2_bytes), F(sm_clock_khz),
                F(memory_clock_khz), F(memory_bus_bits), F(integrated), F(watchdog),
                F(managed_memory), F(compute_mode), F(mps))
GPUPROOF_FIELDS(Readings, F(memory_total_bytes), F(memory_used_bytes), F(memory_reserved_bytes),
                F(utilization_percent), F(temperature_c), F(memory_temperature_c), F(power_w),
                F(power_limit_w), F(default_power_limit_w), F(sm_clock_mhz), F(memory_clock_mhz),
                F(throttle_reasons), F(pcie_generation), F(pcie_width), F(pcie_max_generation),
                F(pcie_max_width), F(compute_processes))
GPUPROOF_FIELDS(GpuIdentity, F(serial), F(part_number), F(vbios), F(inforom), F(gsp_firmware),
                F(module_id), F(chassis_serial))
GPUPROOF_FIELDS(Device, F(uuid), F(name), F(compute_capability), F(pci_bus_id), F(index),
                F(mig_index), F(parent_uuid), F(verdict), F(sharing), F(attributes),
                F(readings_before), F(image), F(checks), F(metrics), F(curves), F(facts), F(health),
                F(timeline), F(identity), F(hashes))
GPUPROOF_FIELDS(GpuLink, F(from), F(to), F(topology), F(peer_access), F(checks), F(metrics))
GPUPROOF_FIELDS(OtherDevice, F(uuid), F(name), F(index), F(reason))
GPUPROOF_FIELDS(Finding, F(id), F(severity), F(summary), F(evidence), F(fix), F(verdict),
                F(devices), F(framework), F(possible_causes))
GPUPROOF_FIELDS(PciDevice, F(address), F(vendor_id), F(device_id), F(driver), F(unresponsive),
                F(problem_code), F(numa_node), F(root_port))
GPUPROOF_FIELDS(PcieLink, F(generation), F(width))
GPUPROOF_FIELDS(RdmaPort, F(device), F(port), F(kind), F(state), F(physical_state), F(rate_gbps),
                F(model), F(firmware), F(guid), F(pci_bus_id), F(pcie_link), F(card_link),
                F(slot_link), F(accessible), F(gpu_distances), F(errors_before), F(errors_after))
GPUPROOF_FIELDS(HostNetwork, F(ports), F(management_nics), F(gpudirect), F(memlock_unlimited),
                F(memlock_bytes), F(shm_bytes), F(nccl_settings))
GPUPROOF_FIELDS(Host, F(name), F(os), F(kernel), F(architecture), F(pci_gpus), F(device_nodes),
                F(kernel_module_version), F(kernel_log_readable), F(may_use_all_gpus),
                F(virtual_machine), F(container), F(wsl), F(jetson), F(laptop), F(on_battery),
                F(environment), F(os_id), F(os_like), F(os_version), F(container_runtime),
                F(product), F(chassis_serial), F(nvswitches), F(network))
GPUPROOF_FIELDS(FailedStep, F(step), F(code), F(message), F(cause), F(phase))
GPUPROOF_FIELDS(Library, F(path), F(version), F(cuda_version))
GPUPROOF_FIELDS(Stack, F(driver_version), F(driver_cuda_version), F(libraries), F(mapped_libraries),
                F(toolkits), F(cuda_failure), F(nvml_failure), F(nvml_interruption),
                F(joint_cuda_failure), F(gpus_missing_from_cuda), F(unmatched_mask_entries),
                F(fabric_manager_version), F(nvidia_peermem), F(iommu), F(acs))
GPUPROOF_FIELDS(NetworkRail, F(gpu), F(nics), F(state), F(bandwidth), F(expected_bandwidth),
                F(peer_bandwidth), F(latency_us), F(transport), F(rdma), F(gpudirect))
GPUPROOF_FIELDS(NetworkNode, F(rank), F(host), F(verdict), F(attendance), F(rails))
GPUPROOF_FIELDS(NetworkFinding, visit_fields(self.finding, visit), F(ranks), F(hosts), F(nics))
GPUPROOF_FIELDS(Collectives, F(nodes), F(gpus), F(metrics), F(curves))
GPUPROOF_FIELDS(Cluster, F(run_id), F(verdict), F(simulated), F(size), F(rounds), F(started_at),
                F(seconds), F(nodes), F(findings), F(collectives))
GPUPROOF_FIELDS(RailTrial, F(round), F(turn), F(rail), F(partner), F(partner_rail), F(alone),
                F(outcome), F(detail), F(bandwidth), F(latency_us), F(nics), F(transport), F(rdma),
                F(gpudirect))
GPUPROOF_FIELDS(NetworkRun, F(rank), F(launcher), F(cluster), F(trials))
GPUPROOF_FIELDS(Tool, F(version))
GPUPROOF_FIELDS(UserCommand, F(id), F(words))
GPUPROOF_FIELDS(Request, F(only), F(skip), F(devices), F(require), F(expect_gpus), F(env),
                F(strict), F(seed), F(rounds), F(quick), F(duration_seconds), F(memory_share),
                F(memory_bytes), F(experimental), F(also), F(replay))
GPUPROOF_FIELDS(Observation, F(gpu), F(observed), F(value), F(met))
GPUPROOF_FIELDS(LineResult, F(key), F(required), F(met), F(left_to), F(observations))
GPUPROOF_FIELDS(Acceptance, F(spec), F(met), F(lines))
GPUPROOF_FIELDS(Record, F(schema_version), F(schema_revision), F(command), F(verdict), F(simulated),
                F(started_at), F(seconds), F(label), F(stopped_by), F(unfinished), F(redacted),
                F(tool), F(request), F(host), F(stack), F(facts), F(devices), F(other_devices),
                F(links), F(xids), F(findings), F(acceptance), F(text), F(program), F(network))

GPUPROOF_FIELDS(GpuProcess, F(pid), F(kind), F(gpu_memory_bytes), F(sm_percent), F(user),
                F(command_line), F(cpu_percent), F(host_memory_bytes), F(running_seconds))
GPUPROOF_FIELDS(DeviceFacts, F(fan_percent), F(memory_free_bytes), F(driver_model), F(compute_mode),
                F(mig_enabled), F(vgpu_licensed), F(processes))
GPUPROOF_FIELDS(DeviceNode, F(path), F(mode), F(group), F(access), F(major_number),
                F(kernel_major_number))
GPUPROOF_FIELDS(KernelFacts, F(release), F(boot_options), F(modules), F(module_flavor),
                F(module_on_disk), F(disk_version), F(other_kernels_with_module),
                F(broken_dkms_entries), F(secure_boot), F(log), F(hmm_disabled), F(suspends),
                F(preserves_video_memory), F(nvswitches), F(fabric_manager_running),
                F(dev_char_links), F(nodes), F(driver_packages))
GPUPROOF_FIELDS(LibraryCopy, F(name), F(path), F(real_path), F(version), F(source), F(picked))
GPUPROOF_FIELDS(Dependency, F(name), F(needed_by), F(path), F(found_by), F(version),
                F(missing_symbols), F(other_release), F(better_copies), F(other_versions))
GPUPROOF_FIELDS(CodeGroup, F(cubins), F(ptx), F(ptx_isa), F(zstd), F(containers))
GPUPROOF_FIELDS(Package, F(name), F(version), F(installer), F(location), F(build), F(requirements),
                F(missing_requirements), F(required_by))
GPUPROOF_FIELDS(FrameworkRun, F(gpu), F(outcome), F(detail), F(passes_with_memory_growth),
                F(mapped_libraries), F(reported))
GPUPROOF_FIELDS(Framework, F(name), F(version), F(location), F(build), F(cuda), F(cudnn),
                F(needs_from_table), F(packages), F(code_file), F(code), F(dependencies), F(runs))
GPUPROOF_FIELDS(PackageModule, F(path), F(is_extension), F(cuda), F(code), F(picks_its_images),
                F(unmet), F(framework), F(missing_symbols), F(defined_as))
GPUPROOF_FIELDS(GpuPackage, F(package), F(build), F(modules), F(cuda_choices), F(compiler),
                F(compiler_cuda))
GPUPROOF_FIELDS(SharedFiles, F(owners), F(paths))
GPUPROOF_FIELDS(PythonEnvironment, F(prefix), F(kind), F(chosen_by), F(windows), F(interpreter),
                F(version), F(import_path), F(frameworks), F(packages), F(installer), F(project),
                F(has_pip), F(externally_managed), F(gpu_packages), F(shared_files))
GPUPROOF_FIELDS(Toolkit, F(path), F(version), F(on_path))
GPUPROOF_FIELDS(StalePath, F(variable), F(path))
GPUPROOF_FIELDS(MachineFacts, F(kernel), F(libraries), F(dependencies), F(toolkits), F(stale_paths),
                F(python), F(other_environments), F(frameworks_run), F(system))

GPUPROOF_FIELDS(NvLink, F(index), F(active), F(crc_errors), F(replays), F(recoveries),
                F(receive_errors), F(symbol_errors), F(integrity_errors))
GPUPROOF_FIELDS(Fabric, F(state), F(error), F(faults))
GPUPROOF_FIELDS(HealthCounters, F(ecc_corrected), F(ecc_uncorrected), F(sram_threshold_exceeded),
                F(remapped_rows), F(remapped_rows_uncorrected), F(remap_pending), F(remap_failed),
                F(retired_pages), F(retirement_pending), F(pcie_replays), F(nvlinks),
                F(throttle_reasons), F(recovery_action), F(channel_repair_pending),
                F(tpc_repair_pending), F(unrepairable_memory), F(fabric), F(switch_links))
GPUPROOF_FIELDS(TemperatureLimits, F(operating_c), F(slowdown_c), F(memory_c), F(target_c))

GPUPROOF_FIELDS(LoadReadings, F(samples), F(throttled_samples), F(peak_temperature_c),
                F(peak_memory_temperature_c), F(peak_power_w), F(lowest_sm_clock_mhz),
                F(highest_sm_clock_mhz), F(best_link), F(host_bandwidth))
GPUPROOF_FIELDS(Health, F(before), F(after), F(limits), F(hears_xids), F(lost), F(load),
                F(card_link), F(slot_link), F(persistence_mode))
GPUPROOF_FIELDS(Xid, F(pci_bus_id), F(code), F(during_run), F(count), F(text), F(nvswitch))
GPUPROOF_FIELDS(TimelinePoint, F(seconds), F(load), F(temperature_c), F(power_w), F(sm_clock_mhz),
                F(relative_speed), F(errors), F(throttle_reasons))
GPUPROOF_FIELDS(MemoryError, F(pattern), F(offset), F(address), F(expected), F(actual),
                F(second_read))
GPUPROOF_FIELDS(MemoryCoverage, F(tested_bytes), F(free_bytes), F(rounds), F(errors))

GPUPROOF_FIELDS(TextFact, F(topic), F(subject), F(value), F(line), F(quote))
GPUPROOF_FIELDS(TextFacts, F(lines), F(facts))
GPUPROOF_FIELDS(ProgramFile, F(path), F(code), F(cuda_libraries), F(picks_its_images))
GPUPROOF_FIELDS(ProgramRun, F(name), F(seconds), F(exit_status), F(signal), F(timed_out),
                F(libraries), F(driver_log), F(contexts), F(files), F(unseen))
#undef F

}  // namespace gpuproof

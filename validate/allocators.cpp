// The driver's ways to get memory on which frameworks build their allocators.
#include <algorithm>

#include "cuda/driver_features.h"
#include "validate/affine_sequence.h"
#include "validate/refusals.h"

namespace gpuproof::validate {
namespace {

constexpr std::size_t kWindowBytes = AffineSequence::kWords * sizeof(u32);

// The second stream allocates while the first stream's free is queued but still to come, so it must
// get other memory. The first stream's next allocation may get the same.
std::string check_pool(StepContext& context) {
  constexpr std::size_t kTurns = 3;
  Gpu& gpu = context.gpu;
  const Driver& driver = gpu.driver;
  skip_unless_offered(gpu, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, "stream-ordered pools");
  const MemoryPools api(driver);
  const auto delay = gpu.load(kernels::delay);
  gpu.load(kernels::affine);  // loading it later might wait for the streams
  const u64 millisecond = std::max(gpu.attributes().sm_clock_khz, 1);
  const Owned<CUstream> streams[] = {gpu.make_stream(), gpu.make_stream()};
  const Owned<CUevent> filled = gpu.make_event();
  std::vector<u32> seeds;
  std::vector<DeviceBuffer<u32>> data;
  for (std::size_t turn = 0; turn < kTurns; ++turn) {
    seeds.push_back(context.fresh_seed());
    data.emplace_back(gpu, pattern_words(AffineSequence::kWords, seeds.back()));
  }

  std::vector<AffineSequence> sequences;
  for (std::size_t turn = 0; turn < kTurns; ++turn) {
    CUstream stream = streams[turn % 2].get();
    if (turn == 1) driver.stream_wait(stream, filled.get(), 0);
    CUdeviceptr block = 0;
    unless_refused(gpu, "a stream-ordered pool",
                   [&] { api.allocate(&block, kWindowBytes, stream); });
    driver.copy_on_device(block, data[turn].address(), kWindowBytes, stream);
    if (turn == 0) {
      driver.event_record(filled.get(), stream);
      delay.launch_on(stream, {}, {2 * millisecond});
    }
    sequences.emplace_back(context, reinterpret_cast<u32*>(block)).launch_on(stream);
    driver.copy_on_device(data[turn].address(), block, kWindowBytes, stream);
    api.free(block, stream);
  }
  driver.stream_synchronize(streams[1].get());
  driver.stream_synchronize(streams[0].get());
  for (std::size_t turn = 0; turn < kTurns; ++turn)
    sequences[turn].expect("a block from the pool", data[turn].download(), seeds[turn]);
  return fmt::format("{} blocks, allocated and freed in two streams, each kept their own contents",
                     kTurns);
}

/// Physical memory, in pages of the driver's granularity.
using Pages = std::vector<Owned<CUmemGenericAllocationHandle>>;

/// A range of addresses in which pages come and go, as in PyTorch's expandable segments.
class Segment {
 public:
  explicit Segment(const Gpu& gpu) : gpu_(gpu), api_(gpu.driver) {
    place_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    place_.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    place_.location.id = gpu.ordinal();
    ask([&] {
      api_.granularity(&page_bytes_, &place_, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
      // PyTorch reserves as much.
      bytes_ = gpu.attributes().memory_bytes / 8 * 9 / page_bytes_ * page_bytes_;
      api_.reserve(&start_, bytes_, 0, 0, 0);
    });
  }
  Segment(const Segment&) = delete;
  ~Segment() { api_.free_addresses.succeeds(start_, bytes_); }

  std::size_t bytes() const { return bytes_; }
  std::size_t page_bytes() const { return page_bytes_; }
  CUdeviceptr address_of(std::size_t page) const { return start_ + page * page_bytes_; }

  Pages make_two_pages() const {
    Pages pages;
    ask([&] {
      while (pages.size() < 2) {
        pages.push_back(make_owned<CUmemGenericAllocationHandle>(api_.create, api_.release,
                                                                 page_bytes_, &place_, 0ULL));
      }
    });
    return pages;
  }

  /// One by one, as a segment grows. They stay until the result goes.
  std::vector<Owned<CUdeviceptr>> map(const Pages& pages, std::size_t first) const {
    const CUmemAccessDesc access = {place_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    std::vector<Owned<CUdeviceptr>> mappings;
    ask([&] {
      for (const auto& page : pages) {
        const CUdeviceptr address = address_of(first + mappings.size());
        api_.map(address, page_bytes_, 0, page.get(), 0);
        mappings.emplace_back(address, [this](CUdeviceptr mapped) {
          // Unlike cuMemFree, this need not wait for work that uses the memory.
          gpu_.driver.context_synchronize.succeeds();
          api_.unmap.succeeds(mapped, page_bytes_);
        });
        api_.set_access(address, page_bytes_, &access, 1);
      }
    });
    return mappings;
  }

 private:
  void ask(const std::function<void()>& request) const {
    unless_refused(gpu_, "virtual memory mapping", request);
  }

  const Gpu& gpu_;
  VirtualMemory api_;
  CUmemAllocationProp place_{};
  std::size_t page_bytes_ = 0;
  std::size_t bytes_ = 0;
  CUdeviceptr start_ = 0;
};

// Two pages move to the far end of the range and others take their place, so a translation that
// outlives its mapping shows as well as one that was never made.
std::string check_mapping(StepContext& context) {
  const Gpu& gpu = context.gpu;
  skip_unless_offered(gpu, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                      "virtual memory mapping");
  const Segment segment(gpu);
  const Pages moved = segment.make_two_pages();
  const Pages fresh = segment.make_two_pages();
  const std::size_t last_two = segment.bytes() / segment.page_bytes() - 2;
  // The words lie across the seam between two pages.
  const auto window = [&](std::size_t first) {
    return segment.address_of(first + 1) - kWindowBytes / 2;
  };
  const auto write = [&](u32 seed) {
    const DeviceBuffer<u32> words(gpu, pattern_words(AffineSequence::kWords, seed));
    gpu.driver.copy_on_device(window(0), words.address(), kWindowBytes, gpu.stream());
    AffineSequence sequence(context, reinterpret_cast<u32*>(window(0)));
    sequence.launch_on(gpu.stream());
    gpu.synchronize();
    return sequence;
  };
  const auto read = [&](std::size_t first) {
    const DeviceBuffer<u32> words(gpu, AffineSequence::kWords);
    gpu.driver.copy_on_device(words.address(), window(first), kWindowBytes, gpu.stream());
    return words.download();
  };

  const u32 seeds[] = {context.fresh_seed(), context.fresh_seed()};
  auto at_start = segment.map(moved, 0);
  const AffineSequence before = write(seeds[0]);
  before.expect("mapped memory", read(0), seeds[0]);
  at_start.clear();

  const auto at_end = segment.map(moved, last_two);
  const auto in_their_place = segment.map(fresh, 0);
  write(seeds[1]).expect("new pages at an old address", read(0), seeds[1]);
  before.expect("pages that moved to a new address", read(last_two), seeds[0]);
  return fmt::format("pages of {} were mapped, moved and replaced in a range of {}",
                     byte_size(segment.page_bytes()), byte_size(segment.bytes()));
}

}  // namespace

std::vector<Step> allocator_checks() {
  return {{.id = "memory.pool",
           .summary = "The stream-ordered pool keeps two streams' blocks apart",
           .run = check_pool},
          {.id = "memory.mapping",
           .summary = "Virtual memory is mapped and remapped, as for expandable segments",
           .run = check_mapping}};
}

}  // namespace gpuproof::validate

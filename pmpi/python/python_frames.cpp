#include "pmpi/python/python_frames.hpp"

#include "pmpi/core/thread.hpp"
#include "pmpi/core/thread_birth.hpp"
#include "pmpi/kernel/kernel_events.hpp"
#include "pmpi/stacks/stacks.hpp"

namespace pmpi::python {
namespace {

/// Late snapshots are worth a warning if there are that many, and they are such a part of all.
constexpr std::uint64_t fewest_late = 50, late_one_in = 5;

/// 0 while the interpreter starts or ends, when it frees the states of other threads.
[[gnu::always_inline]] inline Address own_state(const Runtime* runtime) {
    return runtime != nullptr && runtime->is_initialized() != 0 ? runtime->own_thread_state() : 0;
}

}  // namespace

std::shared_ptr<Snapshots> PythonFrames::Location::exchange(std::shared_ptr<Snapshots> next) {
    const std::lock_guard lock(mutex);
    return std::exchange(snapshots, std::move(next));
}

std::shared_ptr<Snapshots> PythonFrames::Location::current() {
    const std::lock_guard lock(mutex);
    return snapshots;
}

void PythonFrames::add_location(Thread& /*thread*/) {
    if (!has_searched_) search();
}

void PythonFrames::search() {
    Stacks& stacks = recorder_.source<Stacks>();
    if (!stacks.is_wanted()) return;
    const std::lock_guard lock(recorder_.code().loader_mutex());
    has_searched_ = true;
    const Search found = find_runtime();
    if (!found.obstacle.empty()) {
        recorder_.warn("no Python frames: this Python " + found.obstacle +
                       ". Call stacks show the interpreter's own functions.");
    }
    const Runtime* known = runtime_;
    if (found.runtime && known != nullptr && *known == *found.runtime) return;
    runtime_ = found.runtime ? &runtimes_.emplace_back(*found.runtime) : nullptr;
    if (found.runtime) stacks.set_interpreter(this);
}

void PythonFrames::start_thread(Thread& thread) {
    const Runtime* runtime = runtime_;
    follow(thread, runtime != nullptr && !runtime->shares_module && runtime->contains(first_function_of_thread));
}

/// A thread that Python did not start is followed once it has been seen in Python code, so that those of a BLAS or of
/// OpenMP are left alone, and so is a program that links the interpreter and does not use it.
void PythonFrames::follow(Thread& thread, bool is_pythons) {
    const Runtime* runtime = runtime_;
    if (runtime == nullptr) return;
    Location& location = locations_[thread];
    const std::lock_guard lock(location.following);
    const pid_t id = thread.id();
    Stacks& stacks = recorder_.source<Stacks>();
    KernelEvents& kernel = recorder_.source<KernelEvents>();
    const std::shared_ptr<Snapshots> old = location.current();
    if (id == 0 || (old && &old->runtime() == runtime) || stacks.of_samples(thread) == nullptr ||
        !kernel.records(thread, kernelbridge::Class::samples))
        return;
    if (!CopiedMemory::is_allowed() || state_id(*runtime, id) == 0) {
        if (tgkill(getpid(), id, 0) != 0) return;
        return recorder_.warn(
            "no Python frames for samples: process_vm_readv or get_robust_list is forbidden; in a container, allow it");
    }
    CopiedMemory memory;
    if (!is_pythons && find_thread_state(*runtime, memory, state_id(*runtime, id)) == 0) return;
    const auto snapshots = std::make_shared<Snapshots>(*runtime, stacks, id);
    location.exchange(snapshots);
    kernel.follow_samples(thread, snapshots);
}

void PythonFrames::end_thread(Thread& thread) {
    Location& location = locations_[thread];
    const std::lock_guard lock(location.following);
    location.exchange(nullptr);
}

bool PythonFrames::tick() {
    if (runtime_ == nullptr) return false;
    for (Thread* thread : recorder_.threads()) follow(*thread, false);
    return false;
}

void PythonFrames::end() {
    if (late_samples_ < fewest_late || late_samples_ * late_one_in < samples_) return;
    recorder_.note(otf2writer::names::rank_property::warning,
                   "Python's frames were often read too long after a sample, and such samples lack the native frames "
                   "below their Python line. It helps to give each rank a core.");
}

bool PythonFrames::is_in(std::span<const Frame> frames) {
    const Runtime* runtime = runtime_;
    return runtime != nullptr &&
           std::ranges::any_of(frames, [&](const Frame& frame) { return runtime->contains(frame.address); });
}

std::uint64_t PythonFrames::fingerprint(Thread& /*thread*/, std::span<const Frame> /*frames*/) noexcept {
    const Runtime* runtime = runtime_.load(std::memory_order_acquire);
    std::uint64_t hash = 1;
    if (const Address state = own_state(runtime)) {
        OwnMemory memory;
        walk_frames(
            *runtime, memory, state,
            [&](Position position) { hash = mix(hash, fingerprint_of(runtime->layout, memory, position)); },
            [&](Address /*anchor*/) { ++hash; });
    }
    return hash;
}

void PythonFrames::rewrite_call(Thread& thread, std::vector<Frame>& frames, bool& complete) {
    const Runtime* runtime = runtime_;
    const Address state = own_state(runtime);
    if (state == 0) return;
    std::optional<StackReader>& reader = locations_[thread].calls;
    if (!reader) reader.emplace(recorder_.source<Stacks>());
    OwnMemory memory;
    if (!reader->walk(*runtime, memory, state)) return;
    if (const std::optional<PythonStack> stack = reader->name(*runtime, memory))
        interleave(*runtime, *stack, frames, complete);
}

void PythonFrames::rewrite_sample(const Sample& sample, std::vector<Frame>& frames, bool& complete) {
    const std::shared_ptr<Snapshots> snapshots = locations_[sample.thread].current();
    // A program that embeds Python may have been in its own code.
    if (!snapshots || (complete && !is_in(frames))) return;
    ++samples_;
    if (!snapshots->rewrite(sample.time, frames, complete)) ++late_samples_;
}

}  // namespace pmpi::python

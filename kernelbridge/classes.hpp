// The classes of kernel events that a user can ask for.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace kernelbridge {

/// The numbers travel between the recorder and mpirecordd: add to the end only.
enum class Class : std::uint8_t { sched, faults, samples, wakeups, irq, syscalls, block, tcp };

struct ClassInfo {
    Class id;
    std::string_view name;
    bool privileged;
    std::string_view gives;
};

inline constexpr ClassInfo all_classes[] = {
    {Class::sched, "sched", false, "time preempted or blocked, and the core"},
    {Class::faults, "faults", false, "page faults and their time"},
    {Class::samples, "samples", false, "the functions that run between MPI calls"},
    {Class::wakeups, "wakeups", true, "who preempted a rank and who woke it"},
    {Class::irq, "irq", true, "hard and soft interrupts"},
    {Class::syscalls, "syscalls", true, "system calls, without polls"},
    {Class::block, "block", true, "requests to block devices"},
    {Class::tcp, "tcp", true, "TCP transfers and retransmits"},
};

inline constexpr std::size_t max_tracepoints = 32;

/// A value of --kernel.
class Classes {
public:
    Classes() = default;
    Classes(std::initializer_list<Class> classes);

    static Classes defaults() { return {Class::sched, Class::faults, Class::samples}; }

    /// Takes class names, "default", "all", "none" and tracepoints as SYSTEM:EVENT. Empty text is the default.
    /// Each word that it leaves out adds a sentence to `problems`; if no word is valid, the result is the default.
    static Classes parse(std::string_view text, std::vector<std::string>& problems);

    bool has(Class id) const { return (bits_ >> static_cast<unsigned>(id) & 1U) != 0; }
    void add(Class id) { bits_ |= 1U << static_cast<unsigned>(id); }
    void add(const Classes& other);
    void add_tracepoint(std::string_view name);
    const std::vector<std::string>& tracepoints() const { return tracepoints_; }
    bool empty() const { return bits_ == 0 && tracepoints_.empty(); }

    /// The part that needs mpirecordd or CAP_PERFMON.
    Classes privileged() const;
    Classes without(const Classes& other) const;

    /// Comma-separated names, or "none". `parse` reads it back.
    std::string text() const;

    bool operator==(const Classes&) const = default;

private:
    std::uint32_t bits_ = 0;
    std::vector<std::string> tracepoints_;
};

}  // namespace kernelbridge

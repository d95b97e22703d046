#include "pmpi/core/clock.hpp"

#include <unistd.h>

#include <array>

#include "otf2writer/salvage.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

std::string contents_or_nothing(const char* path) noexcept {
    try {
        return std::string(support::trim(support::read_file(path)));
    } catch (const std::exception&) {
        return {};
    }
}

bool kernel_uses_counter() noexcept {
    const std::string source = contents_or_nothing("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    return source == "tsc" || source == "arch_sys_counter";
}

/// Both clocks at one instant: the tightest of a few tries, since any may be interrupted.
otf2writer::TickScale read_both() {
    if (!counter_is_trusted) {
        const std::uint64_t now = read_clock();
        return {now, now};
    }
    otf2writer::TickScale best;
    Ticks narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < 4; ++attempt) {
        const Ticks before = read_ticks();
        const std::uint64_t time = read_clock();
        const Ticks width = read_ticks() - before;
        if (width < narrowest) {
            narrowest = width;
            best = {before + width / 2, time};
        }
    }
    return best;
}

}  // namespace

const bool counter_is_trusted = kernel_uses_counter();

namespace {
const otf2writer::TickScale origin = read_both();
}

otf2writer::TickScale current_scale() {
    otf2writer::TickScale scale = read_both();
    if (scale.ticks > origin.ticks) {
        scale.slope = (static_cast<unsigned __int128>(scale.time - origin.time) << 32) / (scale.ticks - origin.ticks);
    }
    return scale;
}

std::string host_name() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
}

std::string clock_identity() {
    std::string identity = host_name() + " " + otf2writer::boot_id();
    for (const std::string& word : support::split_list(contents_or_nothing("/proc/self/timens_offsets"))) {
        identity += " " + word;
    }
    return identity;
}

}  // namespace pmpi

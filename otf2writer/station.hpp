#pragma once

#include <optional>
#include <string>

#include "otf2writer/compact.hpp"
#include "support/file.hpp"

namespace otf2writer {

/// The folder on a node's own storage in which a recording's processes keep their journals, definitions and statuses.
///
/// Each process holds a lock on one file in it, so anybody on the node can tell when the last has gone. Whoever joins
/// it, empties it or reads it for recovery holds its gate meanwhile.
struct Station {
    std::string path;

    /// What the folder says about itself.
    struct Sign {
        NodeKey node{};
        std::string output;
    };
    std::optional<Sign> sign() const;
    /// Throws std::system_error.
    void put_up(const Sign& sign) const;

    class Gate {
    public:
        /// Waits for its turn. It is not held if the folder is gone, or others may write in it.
        explicit Gate(const Station& station);
        Gate(const Gate&) = delete;
        Gate& operator=(const Gate&) = delete;
        ~Gate();

        explicit operator bool() const { return static_cast<bool>(folder_); }

    private:
        support::Descriptor folder_;
    };

    enum class Role : std::uint8_t { member, courier };
    /// The process has that role until it ends or closes the result. It must then ask `has` no more, since closing any
    /// descriptor of a file drops the locks on it. Throws std::system_error.
    support::Descriptor take(Role role) const;
    /// Whether another process has the role.
    bool has(Role role) const;
    static bool has(Role role, const support::Descriptor& own);

    void remove() const;
};

}  // namespace otf2writer

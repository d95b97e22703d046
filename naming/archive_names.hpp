#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "naming/names_file.hpp"

namespace naming {

/// The names that the OTF2 archive with this anchor keeps. It need not have any, and nothing here throws for that.
class ArchiveNames {
public:
    explicit ArchiveNames(const std::string& anchor);

    using Visit = std::function<void(std::string_view)>;
    /// Waits while a keeper is at the user's own files, and calls `waiting` meanwhile. If none is at work and names are
    /// lacking, adds them for the strings that `each_string` visits, as far as the archive can be written.
    void complete(const std::function<void(const Visit&)>& each_string, const std::function<void()>& waiting) const;

    /// Has `read` and `other_paths` cover another archive too.
    void join(const std::string& anchor) { joined_.emplace_back(anchor); }

    KeptNames read() const;
    /// Gives them to another archive of the same run.
    void copy_to(const std::string& anchor) const;

    /// Where the archive may hold the binary with that path.
    std::vector<std::string> other_paths(const std::string& path) const;

private:
    std::string stem_;
    std::vector<ArchiveNames> joined_;
};

}  // namespace naming

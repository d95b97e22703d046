// The options of every command that can write a page.
#pragma once

#include <optional>
#include <vector>

#include "analyzer/apps/command.hpp"
#include "analyzer/export/html/html.hpp"

namespace analyzer::cli {

/// `options`, and then --html and those that go with it.
std::vector<Option> with_page_options(std::vector<Option> options);

/// An empty page for that many runs, if --html asks for one. Throws UsageError.
std::optional<html::Report> requested_page(const Arguments& arguments, std::size_t runs);

}  // namespace analyzer::cli

#pragma once
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bayesgpu::html {

/// How every report starts, by which one is told from other files.
inline constexpr std::string_view kOpening =
    "<!DOCTYPE html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'>\n"
    "<meta name='generator' content='bayesgpu'>\n";

/// These take plain text.
std::string paragraph(std::string_view text, std::string_view style = "");
std::string list(const std::vector<std::string>& items);

using Facts = std::vector<std::pair<std::string, std::string>>;
/// Names and values, as "tiles" or "facts".
std::string definitions(const Facts& facts, std::string_view style);

struct Section {
  std::string heading;
  /// How to read it.
  std::string caption;
  /// Markup.
  std::string body;
};

/// `opening` is the markup between the title and the list of sections.
std::string page(std::string_view title, std::string_view opening,
                 const std::vector<Section>& sections);

}  // namespace bayesgpu::html

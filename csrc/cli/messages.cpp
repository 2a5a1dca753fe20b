#include "csrc/cli/messages.h"

#include <algorithm>
#include <cctype>
#include <iostream>
#include <set>

#include "csrc/cli/command.h"

namespace bayesgpu::cli {
namespace {

/// The flag of any command for the library's option, or "".
std::string flag_for(std::string_view option) {
  static const std::set<std::string> known = [] {
    std::set<std::string> names;
    for (const Command& command : Registration::commands()) {
      Flags flags;
      command.declare(flags);
      for (const Flag& flag : flags.all()) names.insert(flag.name);
    }
    return names;
  }();
  std::string flag = std::string("--").append(option);
  std::ranges::replace(flag, '_', '-');
  return known.contains(flag) ? flag : "";
}

bool is_in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }

/// The length of the quoted text, word or single character that `text` starts with.
size_t token_length(std::string_view text) {
  size_t length = 1;
  if (text[0] == '"') {
    while (length < text.size() && text[length] != '"') length += text[length] == '\\' ? 2 : 1;
    return std::min(length + 1, text.size());
  }
  if (text[0] == '\n') return text.size();
  if (!is_in_word(text[0])) return 1;
  return std::ranges::find_if_not(text, is_in_word) - text.begin();
}

bool remove_suffix(std::string& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.resize(text.size() - suffix.size());
  return true;
}

}  // namespace

std::string with_flags(std::string_view message) {
  std::string text;
  bool in_list = false;  // As in "options chains and draws:".
  while (!message.empty()) {
    const std::string_view token = message.substr(0, token_length(message));
    message.remove_prefix(token.size());
    const std::string flag = is_in_word(token[0]) ? flag_for(token) : "";
    if (flag.empty()) {
      in_list = in_list && token != ":";
      text += token;
    } else if (message.starts_with('`') && remove_suffix(text, "`")) {
      text += flag;
      message.remove_prefix(1);
    } else if (message.starts_with('=')) {
      text += flag + ' ';
      message.remove_prefix(1);
    } else {
      in_list = in_list || (text == "options " && remove_suffix(text, "options "));
      // No plain word and no likely parameter is named like these.
      const bool is_unmistakable = token == "init" || token == "max_depth" ||
                                   token == "max_iterations" || token == "max_draws" ||
                                   token == "target_accept";
      text += in_list || remove_suffix(text, "option ") || is_unmistakable ? flag : token;
    }
  }
  return text;
}

void print_error(std::string_view message) {
  std::cerr << "bayesgpu: " + with_flags(message) + '\n';
}

void print_notices(const std::vector<std::string>& notices) {
  for (const std::string& notice : notices) std::cerr << "Note: " + with_flags(notice) + '\n';
}

}  // namespace bayesgpu::cli

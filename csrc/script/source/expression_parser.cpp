#include "csrc/script/source/expression_parser.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "csrc/script/errors.h"

namespace bayesgpu::script {
namespace {

constexpr int kMaxNesting = 200;
constexpr int kMaxHeight = 1000;

bool is_keyword(const std::string& word) {
  static const std::set<std::string> words = {
      "and",    "as",   "assert", "async",  "await",  "break",   "class",    "continue",
      "def",    "del",  "elif",   "else",   "except", "finally", "for",      "from",
      "global", "if",   "import", "in",     "is",     "lambda",  "nonlocal", "not",
      "or",     "pass", "raise",  "return", "try",    "while",   "with",     "yield"};
  return words.contains(word);
}

// From the loosest, 1, to the tightest. 0 for anything but a binary operator.
int level_of(const Token& token) {
  static const std::map<std::string, int> levels = {{"|", 1},  {"^", 2},  {"&", 3}, {"<<", 4},
                                                    {">>", 4}, {"+", 5},  {"-", 5}, {"*", 6},
                                                    {"/", 6},  {"//", 6}, {"%", 6}, {"@", 6}};
  const auto found = levels.find(token.text);
  return token.kind == Token::Kind::kSymbol && found != levels.end() ? found->second : 0;
}

}  // namespace

ExpressionParser::Nesting::Nesting(ExpressionParser& parser) : depth_(parser.depth_) {
  if (++depth_ > kMaxNesting) parser.refuse("the code is nested too deeply. Split it up.");
}

void ExpressionParser::adopt(Node& parent, Node child) const {
  parent.height = std::max(parent.height, child.height + 1);
  if (parent.height > kMaxHeight) refuse("the expression is too long. Split it up.");
  // A call that spans lines is reported at its first.
  parent.line = std::min(parent.line, child.line);
  parent.children.push_back(std::move(child));
}

Node ExpressionParser::constant(Value value) const {
  Node node = make(Kind::kConstant);
  node.constant = std::move(value);
  return node;
}

const Token& ExpressionParser::peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::advance() {
  if (peek().kind == Token::Kind::kEnd) expected("more");
  return tokens_[next_++];
}

bool ExpressionParser::at(std::string_view text, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == Token::Kind::kSymbol || token.kind == Token::Kind::kName) &&
         token.text == text;
}

bool ExpressionParser::accept(std::string_view text) {
  if (!at(text)) return false;
  advance();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) expected(in_quotes(text));
}

void ExpressionParser::refuse(const std::string& problem) const {
  fail(place_in(file_, peek().line), ": ", problem);
}

void ExpressionParser::expected(const std::string& what) const {
  if (at(":=")) refuse("the := operator is not supported. Assign on a line of its own.");
  const Token& token = peek();
  const std::string found = token.kind == Token::Kind::kNewline  ? "the end of the line"
                            : token.kind == Token::Kind::kIndent ? "an indent"
                            : token.kind > Token::Kind::kIndent  ? "the end of the block"
                                                                 : in_quotes(token.text);
  refuse("expected " + what + " but found " + found + ".");
}

std::string ExpressionParser::name() {
  if (peek().kind != Token::Kind::kName || is_keyword(peek().text)) expected("a name");
  return advance().text;
}

bool ExpressionParser::starts_expression() const {
  if (peek().kind == Token::Kind::kName)
    return !is_keyword(peek().text) || at("not") || at("lambda");
  if (peek().kind != Token::Kind::kSymbol) return peek().kind < Token::Kind::kSymbol;
  return at("(") || at("[") || at("{") || at("-") || at("+") || at("~") || at("*") || at("...");
}

template <class Item>
Node ExpressionParser::tuple_or_one(const Item& item) {
  Node first = item();
  if (!at(",")) return first;
  Node tuple = make(Kind::kTuple, "", std::move(first));
  while (accept(",") && starts_expression()) adopt(tuple, item());
  return tuple;
}

Node ExpressionParser::expressions() {
  return tuple_or_one([&] { return starred(); });
}

Node ExpressionParser::loop_target() {
  Node target = tuple_or_one([&] { return at("*") ? starred() : postfix(); });
  check_target(target);
  return target;
}

void ExpressionParser::check_target(const Node& target) const {
  if (target.kind == Kind::kTuple || target.kind == Kind::kList || target.kind == Kind::kStarred) {
    for (const Node& part : target.children) check_target(part);
  } else if (target.kind != Kind::kName && target.kind != Kind::kSubscript) {
    refuse("only a name or an indexed entry can be assigned to.");
  }
}

Node ExpressionParser::parameters(std::string_view end) {
  Node all = make(Kind::kTuple);
  while (!accept(end)) {
    if (at("**")) refuse("**kwargs parameters are not supported. Name each one.");
    const bool rest = at("*") && !at(",", 1);
    if (!(accept("*") || accept("/")) || rest) {
      Node parameter = make(rest ? Kind::kStarred : Kind::kLabelled, name());
      if (end != ":" && accept(":")) expression();
      if (accept("=")) adopt(parameter, expression());
      adopt(all, std::move(parameter));
    }
    if (!at(end)) expect(",");
  }
  return all;
}

Node ExpressionParser::starred() {
  return accept("*") ? make(Kind::kStarred, "*", binary(1)) : expression();
}

Node ExpressionParser::expression() {
  const Nesting nesting(*this);
  if (accept("lambda")) {
    Node names = parameters(":");
    return make(Kind::kFunction, "lambda", std::move(names), make(Kind::kReturn, "", expression()));
  }
  Node value = logical(true);
  if (!accept("if")) return value;
  Node test = logical(true);
  expect("else");
  return make(Kind::kConditional, "", std::move(test), std::move(value), expression());
}

Node ExpressionParser::logical(bool disjunction) {
  const char* word = disjunction ? "or" : "and";
  const auto operand = [&] { return disjunction ? logical(false) : negation(); };
  Node left = operand();
  while (accept(word)) left = make(Kind::kLogical, word, std::move(left), operand());
  return left;
}

std::string ExpressionParser::comparison_symbol() {
  for (const char* symbol : {"<", ">", "<=", ">=", "==", "!=", "in"}) {
    if (accept(symbol)) return symbol;
  }
  if (accept("is")) return accept("not") ? "is not" : "is";
  return at("in", 1) && accept("not") && accept("in") ? "not in" : "";
}

Node ExpressionParser::negation() {
  if (accept("not")) {
    const Nesting nesting(*this);
    return make(Kind::kUnary, "not", negation());
  }
  Node chain = make(Kind::kComparison, "", binary(1));
  for (std::string symbol; !(symbol = comparison_symbol()).empty();) {
    adopt(chain, make(Kind::kLabelled, symbol, binary(1)));
  }
  return std::move(chain.children.size() == 1 ? chain.children[0] : chain);
}

Node ExpressionParser::binary(int level) {
  Node left = unary();
  while (level_of(peek()) >= level) {
    const Token& symbol = advance();
    left = make(Kind::kBinary, symbol.text, std::move(left), binary(level_of(symbol) + 1));
  }
  return left;
}

Node ExpressionParser::unary() {
  const Nesting nesting(*this);
  for (const char* symbol : {"-", "+", "~"}) {
    if (accept(symbol)) return make(Kind::kUnary, symbol, unary());
  }
  Node base = postfix();
  if (accept("**")) return make(Kind::kBinary, "**", std::move(base), unary());
  return base;
}

Node ExpressionParser::postfix() {
  Node value = atom();
  while (true) {
    if (accept(".")) {
      value = make(Kind::kAttribute, name(), std::move(value));
    } else if (accept("(")) {
      value = make(Kind::kCall, "", std::move(value));
      while (!accept(")")) {
        adopt(value, argument());
        if (!at(")")) expect(",");
      }
    } else if (accept("[")) {
      Node index = subscript();
      if (at(",")) index = make(Kind::kTuple, "", std::move(index));
      while (accept(",") && !at("]")) adopt(index, subscript());
      expect("]");
      value = make(Kind::kSubscript, "", std::move(value), std::move(index));
    } else {
      return value;
    }
  }
}

Node ExpressionParser::argument() {
  if (accept("**")) return make(Kind::kStarred, "**", expression());
  if (at("=", 1)) {
    const std::string keyword = name();
    advance();
    return make(Kind::kLabelled, keyword, expression());
  }
  Node value = starred();
  if (at("for")) return make(Kind::kCollect, "(", clauses(std::move(value)));
  return value;
}

Node ExpressionParser::subscript() {
  const auto bound = [&] { return starts_expression() ? expression() : constant(); };
  Node start = at(":") ? constant() : expression();
  if (!accept(":")) return start;
  Node stop = bound();
  return make(Kind::kSlice, "", std::move(start), std::move(stop),
              accept(":") ? bound() : constant());
}

Node ExpressionParser::atom() {
  const Token::Kind kind = peek().kind;
  if (kind == Token::Kind::kNumber) return number();
  if (kind == Token::Kind::kString || kind == Token::Kind::kFormat) return strings();
  if (at("(") || at("[") || at("{")) return bracketed(advance().text);
  if (accept("...")) return constant(box(Ellipsis{}));
  if (accept("None")) return constant();
  if (at("True") || at("False")) return constant(advance().text == "True");
  if (at("yield")) refuse("yield is not supported. Return a list.");
  if (kind != Token::Kind::kName || is_keyword(peek().text)) expected("a value");
  return make(Kind::kName, name());
}

Node ExpressionParser::bracketed(const std::string& open) {
  const char* close = open == "(" ? ")" : open == "[" ? "]" : "}";
  Node all = make(open == "(" ? Kind::kTuple : open == "[" ? Kind::kList : Kind::kDict);
  while (!accept(close)) {
    Node item = starred();
    if (open == "{") {
      if (!accept(":")) refuse("sets are not supported. Use a list.");
      item = make(Kind::kTuple, "", std::move(item), expression());
    }
    if (all.children.empty() && at("for")) {
      all = make(Kind::kCollect, open, clauses(std::move(item)));
      expect(close);
      break;
    }
    if (all.children.empty() && open == "(" && accept(close)) return item;
    adopt(all, std::move(item));
    if (!at(close)) expect(",");
  }
  return all;
}

// The `for` and `if` of a comprehension, as the statements that they stand for.
Node ExpressionParser::clauses(Node element) {
  const Nesting nesting(*this);
  if (accept("if")) {
    Node test = logical(true);
    return make(Kind::kIf, "", std::move(test), clauses(std::move(element)), make(Kind::kBlock));
  }
  if (!accept("for")) return make(Kind::kYield, "", std::move(element));
  Node target = loop_target();
  expect("in");
  Node values = logical(true);
  return make(Kind::kFor, "", std::move(values), clauses(std::move(element)), make(Kind::kBlock),
              std::move(target));
}

Node ExpressionParser::number() {
  std::string text = peek().text;
  std::erase(text, '_');
  const auto read = [&](auto value) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
      refuse(in_quotes(text) + " is not a decimal number that fits 64 bits.");
    }
    advance();
    return constant(value);
  };
  return text.find_first_of(".eE") == std::string::npos ? read(int64_t{}) : read(double{});
}

Node ExpressionParser::strings() {
  Node format = make(Kind::kFormat);
  format.line = peek().line;
  while (peek().kind == Token::Kind::kString || peek().kind == Token::Kind::kFormat) {
    const Token& token = advance();
    if (token.kind == Token::Kind::kFormat) {
      add_fields(format, token);
    } else {
      adopt(format, constant(token.text));
    }
  }
  const bool plain = format.children.size() == 1 && format[0].constant.isString();
  return std::move(plain ? format.children[0] : format);
}

void ExpressionParser::add_fields(Node& format, const Token& token) const {
  std::string_view rest = token.text;
  while (!rest.empty()) {
    const bool doubled = rest.starts_with("{{") || rest.starts_with("}}");
    if (doubled || rest[0] != '{') {
      const size_t size = doubled ? 1 : std::min(rest.find_first_of("{}", 1), rest.size());
      adopt(format, constant(std::string(rest.substr(0, size))));
      rest.remove_prefix(doubled ? 2 : size);
      continue;
    }
    const size_t end = rest.find('}');
    if (end == std::string_view::npos) refuse("a { in this f-string is never closed.");
    const std::string_view field = rest.substr(1, end - 1);
    rest.remove_prefix(end + 1);
    if (field.find_first_of(":!=") != std::string_view::npos) {
      adopt(format, make(Kind::kUnsupported, "Fields of f-strings take no format. Write {value}."));
      continue;
    }
    ExpressionParser inner(tokenize("(" + std::string(field) + ")", file_, token.line), file_);
    adopt(format, inner.expression());
  }
}

}  // namespace bayesgpu::script

#pragma once
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "csrc/script/source/syntax.h"
#include "csrc/script/source/tokens.h"

namespace bayesgpu::script {

/// Python's grammar of expressions, over a cursor that the parser of statements shares.
class ExpressionParser {
 public:
  ExpressionParser(std::vector<Token> tokens, const std::string& file)
      : tokens_(std::move(tokens)), file_(file) {}

 protected:
  using Kind = Node::Kind;

  /// Counts levels of recursion while it lives, so that no file overflows the stack.
  class Nesting {
   public:
    explicit Nesting(ExpressionParser& parser);
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  template <class... Children>
  Node make(Kind kind, std::string text = "", Children... children) const {
    Node node{kind, tokens_[next_ > 0 ? next_ - 1 : 0].line, std::move(text)};
    (adopt(node, std::move(children)), ...);
    return node;
  }
  void adopt(Node& parent, Node child) const;
  Node constant(Value value = {}) const;

  const Token& peek(size_t ahead = 0) const;
  const Token& advance();
  /// Whether the symbol or keyword comes next.
  bool at(std::string_view text, size_t ahead = 0) const;
  bool accept(std::string_view text);
  void expect(std::string_view text);
  [[noreturn]] void refuse(const std::string& problem) const;
  [[noreturn]] void expected(const std::string& what) const;

  std::string name();
  Node expression();
  /// One expression, or a tuple without brackets.
  Node expressions();
  Node loop_target();
  Node parameters(std::string_view end);
  void check_target(const Node& target) const;

 private:
  bool starts_expression() const;
  template <class Item>
  Node tuple_or_one(const Item& item);
  Node starred();
  Node logical(bool disjunction);
  Node negation();
  std::string comparison_symbol();
  Node binary(int level);
  Node unary();
  Node postfix();
  Node argument();
  Node subscript();
  Node atom();
  Node bracketed(const std::string& open);
  Node clauses(Node element);
  Node number();
  Node strings();
  void add_fields(Node& format, const Token& token) const;

  std::vector<Token> tokens_;
  const std::string& file_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace bayesgpu::script

#include <map>
#include <utility>

#include "csrc/script/source/expression_parser.h"
#include "csrc/script/source/syntax.h"

namespace bayesgpu::script {
namespace {

class Parser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  Node statements_until(Token::Kind end) {
    Node block = make(Kind::kBlock);
    while (peek().kind != end) adopt(block, statement());
    return block;
  }

 private:
  Node statement() {
    const Nesting nesting(*this);
    if (at("@") || at("def") || at("class")) return definition();
    if (at_main_guard()) {
      skip_clause();
      return else_block();
    }
    if (accept("if")) return conditional();
    if (accept("while")) {
      Node test = expression();
      Node body = suite();
      return make(Kind::kWhile, "", std::move(test), std::move(body), else_block());
    }
    if (accept("for")) {
      Node target = loop_target();
      expect("in");
      Node values = expressions();
      Node body = suite();
      return make(Kind::kFor, "", std::move(values), std::move(body), else_block(),
                  std::move(target));
    }
    return unsupported_or_simple();
  }

  // What is not supported is an error only if it runs, so a file may hold code for Python alone.
  Node unsupported_or_simple() {
    static const std::map<std::string, const char*> remedies = {
        {"try", "Test for the case with if."},
        {"with", "To stop a gradient use detach()."},
        {"global", "Pass the value in and return it."},
        {"nonlocal", "Pass the value in and return it."},
        {"del", "Leave it out."}};
    const auto found = remedies.find(peek().text);
    if (found == remedies.end() || !at(found->first)) return simple_statements();
    Node node = make(Kind::kUnsupported, advance().text + " is not supported. " + found->second);
    node.line = peek().line;
    skip_clause();
    while (found->first == "try" && (at("except") || at("else") || at("finally"))) skip_clause();
    return node;
  }

  bool at_main_guard() const {
    const auto compares = [&](size_t name, size_t text) {
      return at("__name__", name) && peek(text).text == "__main__";
    };
    return at("if") && at("==", 2) && at(":", 4) && (compares(1, 3) || compares(3, 1));
  }

  // The rest of the line, and the block under it.
  void skip_clause() {
    while (advance().kind != Token::Kind::kNewline) {
    }
    for (int depth = 0; depth > 0 || peek().kind == Token::Kind::kIndent;) {
      const Token::Kind kind = advance().kind;
      depth += kind == Token::Kind::kIndent ? 1 : kind == Token::Kind::kDedent ? -1 : 0;
    }
  }

  void end_line() {
    if (peek().kind != Token::Kind::kNewline) expected("the end of the line");
    advance();
  }

  Node suite() {
    expect(":");
    if (peek().kind != Token::Kind::kNewline) return unsupported_or_simple();
    advance();
    if (peek().kind != Token::Kind::kIndent) expected("an indented block");
    advance();
    Node block = statements_until(Token::Kind::kDedent);
    advance();
    return block;
  }

  Node conditional() {
    const Nesting nesting(*this);
    Node test = expression();
    Node body = suite();
    return make(Kind::kIf, "", std::move(test), std::move(body), else_block());
  }

  Node else_block() {
    if (accept("elif")) return conditional();
    return accept("else") ? suite() : make(Kind::kBlock);
  }

  Node definition() {
    const Nesting nesting(*this);
    if (accept("@")) {
      Node decorator = expression();
      end_line();
      Node assignment = definition();
      if (assignment[0].text == "class") return assignment;
      return make(Kind::kAssign, "",
                  make(Kind::kCall, "", std::move(decorator), std::move(assignment.children[0])),
                  std::move(assignment.children[1]));
    }
    const bool is_class = accept("class");
    if (!is_class) expect("def");
    Node target = make(Kind::kName, name());
    if (is_class) {
      Node refusal =
          make(Kind::kUnsupported,
               "Classes are not supported. Use functions, or save a module from Python.");
      skip_clause();
      Node any = make(Kind::kTuple, "", make(Kind::kStarred, "arguments"));
      return make(Kind::kAssign, "",
                  make(Kind::kFunction, "class", std::move(any), std::move(refusal)),
                  std::move(target));
    }
    expect("(");
    Node names = parameters(")");
    if (accept("->")) expression();
    Node function = make(Kind::kFunction, target.text, std::move(names), suite());
    return make(Kind::kAssign, "", std::move(function), std::move(target));
  }

  bool at_statement_end() const { return at(";") || peek().kind == Token::Kind::kNewline; }

  Node simple_statements() {
    Node block = make(Kind::kBlock, "", simple_statement());
    while (accept(";") && !at_statement_end()) adopt(block, simple_statement());
    end_line();
    return std::move(block.children.size() == 1 ? block.children[0] : block);
  }

  Node simple_statement() {
    if (accept("pass")) return make(Kind::kBlock);
    if (accept("break")) return make(Kind::kBreak);
    if (accept("continue")) return make(Kind::kContinue);
    if (accept("return")) {
      return make(Kind::kReturn, "", at_statement_end() ? constant() : expressions());
    }
    if (accept("raise")) {
      const std::string type = name();
      return make(Kind::kRaise, type,
                  at("(") && !accept_empty_brackets() ? expression() : constant(""));
    }
    if (accept("assert")) {
      Node test = expression();
      Node failure =
          make(Kind::kRaise, "AssertionError", accept(",") ? expression() : constant(""));
      return make(Kind::kIf, "", std::move(test), make(Kind::kBlock), std::move(failure));
    }
    return at("import") || at("from") ? imports() : assignment();
  }

  bool accept_empty_brackets() { return at(")", 1) && accept("(") && accept(")"); }

  Node assignment() {
    Node value = expressions();
    const std::string symbol = peek().kind == Token::Kind::kSymbol ? peek().text : "";
    if (symbol.size() > 1 && symbol.ends_with('=') && symbol != ":=") {
      check_target(value);
      advance();
      return make(Kind::kAugmented, symbol.substr(0, symbol.size() - 1), std::move(value),
                  expressions());
    }
    if (accept(":")) {
      expression();
      if (!at("=")) return make(Kind::kBlock);
    }
    std::vector<Node> targets;
    while (accept("=")) {
      check_target(value);
      targets.push_back(std::exchange(value, expressions()));
    }
    Node node = make(Kind::kAssign, "", std::move(value));
    for (Node& target : targets) adopt(node, std::move(target));
    return node;
  }

  std::string dotted_name() {
    std::string path = name();
    while (accept(".")) path += "." + name();
    return path;
  }

  Node imports() {
    std::string prefix;
    if (accept("from")) {
      while (accept(".")) prefix += ".";
      if (!at("import")) prefix += dotted_name();
      prefix += ".";
    }
    expect("import");
    if (accept("*")) return make(Kind::kImport, prefix);
    Node block = make(Kind::kBlock);
    const bool bracketed = accept("(");
    do {
      std::string path = dotted_name();
      // `import a.b` binds a, and `import a.b as c` binds b.
      if (!at("as")) path = path.substr(0, path.find('.'));
      const std::string alias = accept("as") ? name() : path;
      adopt(block, make(Kind::kImport, prefix + path, make(Kind::kName, alias)));
    } while (accept(",") && !at(")"));
    if (bracketed) expect(")");
    return block;
  }
};

}  // namespace

Node parse(std::string_view source, const std::string& file) {
  return Parser(tokenize(source, file), file).statements_until(Token::Kind::kEnd);
}

}  // namespace bayesgpu::script

#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "csrc/script/value.h"

// LibTorch's own parser is not used, because it silently reads valid Python as something else:
// `0 < x < 2`, `a or b and c` and `~a & b` all group differently there.

namespace bayesgpu::script {

struct Node {
  /// Each comment lists the children.
  enum class Kind {
    kConstant,
    kName,
    kAttribute,    ///< object
    kCall,         ///< function, arguments...
    kLabelled,     ///< value: a keyword argument, a parameter's default, or a compared operand
    kStarred,      ///< value, after the `*` or `**` in `text`
    kSubscript,    ///< object, index
    kSlice,        ///< start, stop, step
    kTuple,        ///< items...
    kList,         ///< items...
    kDict,         ///< tuples of a key and a value...
    kFormat,       ///< parts...
    kUnary,        ///< operand
    kBinary,       ///< left, right
    kLogical,      ///< left, right
    kComparison,   ///< first, labelled operands...
    kConditional,  ///< test, if true, if false
    kCollect,      ///< a loop that ends in kYield, for the bracket in `text`
    kFunction,     ///< parameters, body

    kBlock,      ///< statements...
    kYield,      ///< element
    kAssign,     ///< value, targets...
    kAugmented,  ///< target, value
    kImport,     ///< none for `import *`, or else the name to bind
    kIf,         ///< test, block, else block
    kWhile,      ///< test, block, else block
    kFor,        ///< values, block, else block, target
    kReturn,     ///< value
    kRaise,      ///< message
    kBreak,
    kContinue,
    kUnsupported,  ///< Fails with `text` if it is reached.
  };

  Kind kind;
  size_t line = 0;
  std::string text;
  std::vector<Node> children;
  Value constant;
  int height = 0;

  const Node& operator[](size_t i) const { return children[i]; }
};

/// The block of a Python file's statements, less annotations and its `__main__` guard.
Node parse(std::string_view source, const std::string& file);

}  // namespace bayesgpu::script

#include "csrc/report/page.h"

#include "csrc/report/drawing/text.h"

namespace bayesgpu::html {
namespace {

using drawing::concat;
using drawing::escaped;

constexpr std::string_view kHead = R"(<meta name='viewport' content='width=device-width'>
<meta http-equiv='Content-Security-Policy' content="default-src 'none'; style-src 'unsafe-inline'">
<style>
html { color: #1c2530; background: #fff; font: 15px/1.5 Helvetica, Arial, sans-serif;
  print-color-adjust: exact; -webkit-print-color-adjust: exact }
body { max-width: 960px; margin: 32px auto 64px; padding: 0 24px; overflow-wrap: anywhere }
h1 { font-size: 27px; line-height: 1.2; margin: 0 0 16px }
h2 { font-size: 19px; margin: 0 0 2px; break-after: avoid }
section { margin-top: 28px; padding-top: 16px; border-top: 1px solid #dde1e5 }
p, ul { margin: 6px 0 }
ul { padding-left: 20px }
nav { margin-top: 16px; font-size: 14px }
nav a { color: #0067a1; margin-right: 14px; text-decoration: none; white-space: nowrap }
nav a:hover { text-decoration: underline }
svg { display: block; max-width: 100%; height: auto; margin: 8px auto 0; break-inside: avoid }
.caption { color: #5b6672; font-size: 13.5px; margin: 0 0 10px; break-after: avoid }
.verdict { padding: 10px 16px; margin-bottom: 10px; border-left: 5px solid #9aa3ad; background: #f4f5f7 }
.verdict strong { font-size: 18px; margin-right: 6px }
.good { border-color: #009e73; background: #eaf7f2 }
.bad { border-color: #d55e00; background: #fdf0e6 }
.doubt { border-color: #e69f00; background: #fdf6e3 }
.doubt strong, .note strong { font-size: 15px }
.missing { color: #5b6672; background: #f4f5f7; padding: 8px 14px }
.tiles { display: flex; flex-wrap: wrap; gap: 8px; margin: 0 }
.tiles div { flex: auto; padding: 7px 14px; border: 1px solid #dde1e5; border-radius: 4px }
.tiles dd { font-size: 19px }
dt { color: #5b6672; font-size: 13px }
dd { margin: 0 }
.facts { display: grid; grid-template-columns: repeat(4, 1fr); gap: 8px 16px; break-inside: avoid }
.columns { display: grid; grid-template-columns: repeat(3, 1fr); break-after: avoid }
.columns p { padding: 0 12px 0 0; margin: 0 }
.table { overflow-x: auto; margin-bottom: 6px }
summary { color: #0067a1; font-size: 13.5px; cursor: pointer }
table { width: 100%; border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 2px 7px; text-align: right; white-space: nowrap }
tr > :first-child { text-align: left; white-space: normal; min-width: 9em }
th { border-bottom: 1px solid #1c2530 }
tbody tr:nth-child(even) { background: #f6f7f9 }
tr { break-inside: avoid }
.long { white-space: normal }
.fails { color: #a84300; background: #fde6d5; font-weight: bold }
pre { padding: 10px 14px; background: #f6f7f9; font-size: 12.5px; white-space: pre-wrap; tab-size: 4 }
@page { margin: 14mm }
@media print {
  html { font-size: 12px }
  body { margin: 0; padding: 0 }
  nav, details:not([open]) { display: none }
  .tiles dd { font-size: 15px }
  table, pre, dt, .caption { font-size: 10.5px }
}
</style>
)";

}  // namespace

std::string paragraph(std::string_view text, std::string_view style) {
  return concat(style.empty() ? "<p>" : concat("<p class='", style, "'>"), escaped(text), "</p>\n");
}

std::string list(const std::vector<std::string>& items) {
  std::string markup;
  for (const std::string& item : items) markup += concat("<li>", escaped(item), "</li>\n");
  return items.empty() ? "" : concat("<ul>\n", markup, "</ul>\n");
}

std::string definitions(const Facts& facts, std::string_view style) {
  std::string markup = concat("<dl class='", style, "'>\n");
  for (const auto& [name, value] : facts) {
    if (value.empty()) continue;
    markup += concat("<div><dt>", escaped(name), "</dt><dd>", escaped(value), "</dd></div>\n");
  }
  return markup + "</dl>\n";
}

std::string page(std::string_view title, std::string_view opening,
                 const std::vector<Section>& sections) {
  std::string links;
  std::string bodies;
  for (size_t i = 0; i < sections.size(); ++i) {
    const auto& [heading, caption, body] = sections[i];
    links += concat("<a href='#section-", i, "'>", escaped(heading), "</a>\n");
    bodies += concat("<section id='section-", i, "'>\n<h2>", escaped(heading), "</h2>\n",
                     caption.empty() ? "" : paragraph(caption, "caption"), body, "</section>\n");
  }
  return concat(kOpening, "<title>", escaped(title), "</title>\n", kHead, "</head>\n<body>\n<h1>",
                escaped(title), "</h1>\n", opening, "<nav>\n", links, "</nav>\n", bodies,
                "</body>\n</html>\n");
}

}  // namespace bayesgpu::html

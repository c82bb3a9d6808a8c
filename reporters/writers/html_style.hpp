#pragma once

#include <string_view>

namespace collbench {

inline constexpr std::string_view kHtmlStyle = R"css(
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --soft: #59636e; --rule: #dde2e7;
  --panel: #f4f6f8; --good: #17753a; --warning: #8f6200; --bad: #c4202d;
  --s0: #0b6bcb; --s1: #d96b00; --s2: #0a8f6b; --s3: #9a4fc9;
  --s4: #8a7a00; --s5: #d2488f; --s6: #2aa0c4; --s7: #6b7480;
  --h0: #8fbfe8; --h1: #cfe3f3; --h2: #fbd979; --h3: #f59a42; --h4: #cf3b27; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11151b; --ink: #e3e8ee; --soft: #9aa5b1; --rule: #2e3640;
    --panel: #1a2029; --good: #56c878; --warning: #e0b040; --bad: #ff7b76;
    --s0: #5aaaff; --s1: #ffa04d; --s2: #3ecfa5; --s3: #c792f0;
    --s4: #d4c53f; --s5: #f587c0; --s6: #7fdcf5; --s7: #a3adb8;
    --h0: #33689c; --h1: #244058; --h2: #e0be5a; }
}
body { max-width: 1120px; margin: 0 auto; padding: 20px; background: var(--page);
  color: var(--ink); font: 15px/1.45 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { margin: 0; font-size: 26px; color: var(--tone); }
h2 { margin: 32px 0 8px; padding-bottom: 4px; font-size: 20px; border-bottom: 1px solid var(--rule); }
h3 { margin: 24px 0 6px; font-size: 16px; }
p { margin: 4px 0; }
.good { --tone: var(--good); } .warning { --tone: var(--warning); } .bad { --tone: var(--bad); }
.plain { --tone: var(--soft); }
.soft, figcaption, th, .legend { color: var(--soft); font-size: 13px; }
header, .finding { margin: 8px 0; padding: 10px 16px; border-left: 5px solid var(--tone);
  border-radius: 4px; background: var(--panel); }
.finding b, tr.good, tr.warning, tr.bad, summary.bad, h3.bad { color: var(--tone); }
details { margin: 6px 0; } details details { margin-left: 16px; }
summary { cursor: pointer; color: var(--soft); }
.scroll { overflow-x: auto; }
table { margin: 6px 0; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 12px; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: baseline; }
.n { text-align: right; white-space: nowrap; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)); gap: 8px 24px; }
figure { margin: 0; }
svg text { fill: var(--soft); font-size: 11px; }
.grid { stroke: var(--rule); }
.chart polyline { fill: none; stroke: var(--c); stroke-width: 1.8; stroke-linejoin: round; }
.chart .dashed polyline { stroke-dasharray: 5 3; }
.chart polygon { fill: var(--c); opacity: .2; }
.chart circle { fill: var(--c); stroke: transparent; stroke-width: 8; }
.chart circle.failed { fill: var(--page); stroke: var(--bad); stroke-width: 2.5; }
.chart .long polyline { stroke-width: 1; }
.mark { stroke: var(--c); fill: var(--c); stroke-width: 1.5; }
.mark.slower { --c: var(--bad); } .mark.faster { --c: var(--good); }
.mark.environment { --c: var(--soft); stroke-width: 1; stroke-dasharray: 3 3; }
.legend span { display: inline-block; margin-right: 16px; }
.legend i, .legend b { display: inline-block; margin-right: 6px; vertical-align: middle; }
.legend i { width: 20px; border-top: 3px solid var(--c); } .legend i.dashed { border-top-style: dashed; }
.legend b { width: 12px; height: 12px; background: var(--c); outline: 1px solid var(--rule); }
.s0 { --c: var(--s0); } .s1 { --c: var(--s1); } .s2 { --c: var(--s2); } .s3 { --c: var(--s3); }
.s4 { --c: var(--s4); } .s5 { --c: var(--s5); } .s6 { --c: var(--s6); } .s7 { --c: var(--s7); }
.h0 { --c: var(--h0); } .h1 { --c: var(--h1); } .h2 { --c: var(--h2); --on: #000; }
.h3 { --c: var(--h3); --on: #000; } .h4 { --c: var(--h4); --on: #fff; }
.dead { --c: var(--ink); --on: var(--page); } .wrong { --c: #b02fd0; --on: #fff; }
.died { --c: #9aa5b1; --on: #000; } .untested { --c: var(--panel); }
.rank { display: inline-block; min-width: 2em; margin: 1px; padding: 0 4px; border-radius: 3px;
  background: var(--c); color: var(--on, var(--ink)); font-size: 13px; text-align: center; }
.timeline rect { fill: var(--c); }
.map path, .map rect { fill: var(--c); shape-rendering: crispEdges; }
.map rect { stroke: var(--page); } .map.dense rect { stroke: var(--c); stroke-width: 2; }
.map text { font-family: ui-monospace, monospace; }
.map .cell text { fill: var(--on, var(--ink)); text-anchor: middle; }
.map .between { fill: none; stroke: var(--soft); pointer-events: none; }
.map .switch { fill: var(--ink); }
.map .suspect { fill: var(--bad); font-weight: bold; }
@media print {
  body { padding: 0; font-size: 12px; print-color-adjust: exact; } h1 { font-size: 21px; }
  table, .soft, figcaption, th, .legend { font-size: 11px; }
  th, td { padding: 2px 7px; } .scroll { overflow: visible; }
  .charts { grid-template-columns: 1fr 1fr; }
  section, figure, tr, .finding { break-inside: avoid; } h2, h3 { break-after: avoid; }
}
)css";

}  // namespace collbench

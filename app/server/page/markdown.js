// Markdown's blocks, as models write them: lenient about indentation, and about text that has not ended yet.
import { codeBlock } from "./code.js";
import { element, setChildren } from "./dom.js";
import { renderInline } from "./inline.js";

const DEEPEST = 12;
const FENCE = /^( *)(`{3,}(?=[^`]*$)|~{3,}) *(\S*)/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const UNDERLINE = /^(={3,}|-{3,}) *$/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ *> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)])(?: {1,4}|$)/;

const isBlank = (line) => !line.trim();
const indentOf = (line) => /^[ \t]*/.exec(line)[0].replaceAll("\t", "    ").length;

function dedent(line, width) {
  let i = 0;
  while (width > 0 && (line[i] === " " || line[i] === "\t")) width -= line[i++] === "\t" ? 4 : 1;
  return line.slice(i);
}

// The first line from `start` on that fails the test, or the end.
function skip(lines, start, test) {
  while (start < lines.length && test(lines[start], start)) start++;
  return start;
}

function closingFence(lines, at) {
  const [, indent, marks] = FENCE.exec(lines[at]);
  const closes = (line) => /^(`+|~+)$/.test(line.trim()) && line.includes(marks);
  return skip(lines, at + 1, (line) => !closes(line) || indentOf(line) > indent.length + 3);
}

function cellsOf(line) {
  const cells = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  return cells.split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}

function startsTable(lines, at) {
  const next = lines[at + 1] ?? "";
  const isDashes = (cell) => /^:?-+:?$/.test(cell);
  return lines[at].includes("|") && next.includes("|") && cellsOf(next).every(isDashes);
}

function continuesText(lines, at) {
  const starts = [FENCE, HEADING, RULE, QUOTE, ITEM].some((pattern) => pattern.test(lines[at]));
  return !starts && !isBlank(lines[at]) && !startsTable(lines, at);
}

// The page has the first two levels.
function heading(level, text) {
  return element(`h${Math.min(level + 2, 6)}`, { dir: "auto" }, renderInline(text.trim()));
}

// Each reader returns nothing if its block does not start at line `at`. Otherwise it returns the line after
// the block, and a function that builds it.

function readFence(lines, at) {
  const [, indent, marks, language] = FENCE.exec(lines[at]) ?? [];
  if (!marks) return null;
  const close = closingFence(lines, at);
  const code = () => lines.slice(at + 1, close).map((line) => dedent(line, indent.length));
  return { end: close + 1, build: () => codeBlock(code().join("\n"), language) };
}

function readIndented(lines, at, depth) {
  if (depth > 0 || indentOf(lines[at]) < 4) return null;
  const end = skip(lines, at, (line) => isBlank(line) || indentOf(line) >= 4);
  const code = () => lines.slice(at, end).map((line) => dedent(line, 4));
  return { end, build: () => codeBlock(code().join("\n").trimEnd(), "") };
}

function readHeading(lines, at) {
  const [, marks, text] = HEADING.exec(lines[at]) ?? [];
  return marks && { end: at + 1, build: () => heading(marks.length, text.replace(/ #+ *$/, "")) };
}

function readRule(lines, at) {
  return RULE.test(lines[at]) && { end: at + 1, build: () => element("hr") };
}

function readQuote(lines, at, depth) {
  if (depth >= DEEPEST || !QUOTE.test(lines[at])) return null;
  const end = skip(lines, at, (line) => QUOTE.test(line));
  const inner = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
  return { end, build: () => element("blockquote", { dir: "auto" }, buildBlocks(inner, depth + 1)) };
}

function endOfItem(lines, at) {
  const indent = indentOf(lines[at]);
  let end = at + 1;
  for (;;) {
    const next = skip(lines, end, isBlank);
    if (next >= lines.length) return end;
    const inside = indentOf(lines[next]) >= indent + 2 || (next === end && continuesText(lines, next));
    if (!inside) return end;
    end = (FENCE.test(lines[next]) ? closingFence(lines, next) : next) + 1;
  }
}

function readList(lines, at, depth) {
  const first = ITEM.exec(lines[at]);
  if (depth >= DEEPEST || !first) return null;
  const items = [];
  let end = at;
  for (let next = at; next < lines.length; next = skip(lines, end, isBlank)) {
    const marker = ITEM.exec(lines[next]);
    if (!marker || !marker[2] !== !first[2] || (next > at && RULE.test(lines[next]))) break;
    const width = marker[0].length;
    end = endOfItem(lines, next);
    items.push([lines[next].slice(width), ...lines.slice(next + 1, end).map((line) => dedent(line, width))]);
  }
  const [tag, numbering] = first[2] ? ["ol", { start: Number(first[2]) }] : ["ul", {}];
  const item = (inner) => element("li", {}, buildBlocks(inner, depth + 1));
  return { end, build: () => element(tag, numbering, items.map(item)) };
}

function buildTable([head, dashes, ...body]) {
  const sides = cellsOf(dashes).map((cell) => cell.endsWith(":") && (cell[0] === ":" ? "center" : "right"));
  const cell = (tag, text, i) => element(tag, sides[i] ? { className: sides[i] } : {}, renderInline(text));
  const row = (tag, line) => element("tr", {}, cellsOf(line).map((text, i) => cell(tag, text, i)));
  const table = element("table", {}, [
    element("thead", {}, [row("th", head)]),
    element("tbody", {}, body.map((line) => row("td", line))),
  ]);
  return element("div", { className: "table" }, [table]);
}

function readTable(lines, at) {
  if (!startsTable(lines, at)) return null;
  const end = skip(lines, at + 2, (line) => line.includes("|"));
  return { end, build: () => buildTable(lines.slice(at, end)) };
}

function readText(lines, at) {
  const underline = UNDERLINE.exec(lines[at + 1] ?? "");
  if (underline) return { end: at + 2, build: () => heading(underline[1][0] === "=" ? 1 : 2, lines[at]) };
  const end = skip(lines, at + 1, (_, i) => continuesText(lines, i));
  const text = () => lines.slice(at, end).join("\n").trim();
  return { end, build: () => element("p", { dir: "auto" }, renderInline(text())) };
}

const READERS = [readFence, readHeading, readRule, readQuote, readList, readIndented, readTable, readText];

function readBlocks(lines, depth) {
  const blocks = [];
  for (let at = skip(lines, 0, isBlank); at < lines.length; ) {
    let block;
    for (const read of READERS) block ||= read(lines, at, depth);
    blocks.push({ source: lines.slice(at, block.end).join("\n"), build: block.build });
    at = skip(lines, block.end, isBlank);
  }
  return blocks;
}

function buildBlocks(lines, depth) {
  return readBlocks(lines, depth).map((block) => block.build());
}

const sources = new WeakMap();

// Shows `text` in `parent`. While a reply grows, the blocks that have not changed keep their elements.
export function showMarkdown(parent, text) {
  if (sources.get(parent) === text) return;
  sources.set(parent, text);
  const nodes = readBlocks(text.split(/\r?\n/), 0).map(({ source, build }, i) => {
    const node = sources.get(parent.children[i]) === source ? parent.children[i] : build();
    sources.set(node, source);
    return node;
  });
  setChildren(parent, nodes);
}

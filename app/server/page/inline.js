// Markdown within a paragraph: code, emphasis and links. All else, HTML included, stays as it was written.
import { element } from "./dom.js";

const SAFE_URL = /^(https?:\/\/|mailto:)/i;
const MOST_OPEN = 16; // bounds the nesting

const TOKEN = new RegExp(
  [
    /(?<!`)(?<ticks>`+)(?!`)(?<code>[^]+?)(?<!`)\k<ticks>(?!`)/,
    /(?<tex>\\\(.{1,500}?\\\)|\\\[[^]{1,2000}?\\\]|\$\$[^]{1,2000}?\$\$)/,
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /!?\[(?<label>(?:[^[\]]|\[[^[\]]*\])*)\]\((?<target>(?:[^\s()]|\([^\s()]*\))+)(?: +"[^"\n]*")?\)/,
    /<(?<bracketed>(?:https?:\/\/|mailto:)[^\s<>]+)>/,
    /\b(?<bare>https?:\/\/(?:[^\s<>()[\]"`*\u3000-\u303f\uff00-\uffef]|\([^\s<>()]*\))+(?<![.,:;!?'_~]))/,
    /(?<run>\*+|_+|~~+)/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

// An image becomes a link too, since to load it would tell another host whatever the model put in its URL.
function link(href, children) {
  return element("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
}

function tokenNode(match, inLink) {
  const { code, tex, escaped, label, target, bracketed, bare } = match.groups;
  if (code) return element("code", {}, [code.replace(/^ (.+) $/, "$1")]);
  if (tex || escaped) return tex ?? escaped;
  if (inLink) return label ?? match[0];
  const url = target ?? bracketed ?? bare;
  return SAFE_URL.test(url) ? link(url, label ? renderInline(label, true) : [url]) : match[0];
}

// Unlike CommonMark, this leaves the stars of 2*3*4 alone.
function sidesOf(match) {
  const before = match.input[match.index - 1] ?? " ";
  const after = match.input[match.index + match[0].length] ?? " ";
  const word = match[0][0] === "_" ? /[\p{L}\p{N}]/u : /[A-Za-z0-9]/;
  const [wordBefore, wordAfter] = [word.test(before), word.test(after)];
  if (match[0] === "**" && wordBefore && wordAfter) return { opens: true, closes: true };
  return { opens: /\S/.test(after) && !wordBefore, closes: /\S/.test(before) && !wordAfter };
}

// `open` has the runs of marks that wait for their end, each as its place in `nodes`.
function addRun(nodes, open, match) {
  const { opens, closes } = sidesOf(match);
  let run = match[0];
  while (closes && run) {
    const i = open.findLastIndex((place) => nodes[place][0] === run[0]);
    if (i < 0) break;
    const place = open[i];
    const width = Math.min(2, run.length, nodes[place].length);
    const tag = run[0] === "~" ? "del" : width === 2 ? "strong" : "em";
    nodes.push(element(tag, {}, nodes.splice(place + 1)));
    nodes[place] = nodes[place].slice(width);
    run = run.slice(width);
    open.length = nodes[place] ? i + 1 : i;
  }
  if (run && opens && run.length <= 3 && open.length < MOST_OPEN) open.push(nodes.length);
  nodes.push(run);
}

// Returns elements and strings.
export function renderInline(text, inLink = false) {
  const nodes = [];
  const open = [];
  let done = 0;
  for (const match of text.matchAll(TOKEN)) {
    nodes.push(text.slice(done, match.index));
    done = match.index + match[0].length;
    if (match.groups.run) addRun(nodes, open, match);
    else nodes.push(tokenNode(match, inLink));
  }
  return [...nodes, text.slice(done)].filter((node) => node !== "");
}

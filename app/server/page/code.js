// A code block, coloured by the few rules that most languages share.
import { copyButton } from "./clipboard.js";
import { element } from "./dom.js";

const KEYWORDS = new Set(
  `and as async await bool break case catch char class const continue def default defer del do done double
  elif else enum esac except export extends false False fi finally float fn for from func function if impl
  import in int interface is lambda let long loop match mut new nil None not null NULL or package pass
  private pub public raise return self sizeof static struct switch then this throw trait true True try
  typedef typeof unsigned use var void while with yield`.split(/\s+/),
);

function rules(comment, singleQuoted) {
  const string = [/"""[^]*?(?:"""|$)/, /"(?:\\.|[^"\\\n])*"/, singleQuoted].map((r) => r.source).join("|");
  const number = /\b\d[\w.]*/.source;
  return new RegExp(`(?<comment>${comment.source})|(?<string>${string})|(?<number>${number})|\\w+`, "g");
}

const SLASHES = /\/\/.*|\/\*[^]*?(?:\*\/|$)/;
const QUOTED = /'(?:\\.|[^'\\\n])*'/;
const FAMILIES = [
  [/^(py(thon)?3?|(ba|z)?sh|shell|r|rb|ruby|toml|ya?ml)$/i, rules(/(?<!\S)#.*/, QUOTED)],
  [/^([jt]sx?|(java|type)script|jsonc?|php|dart)$/i, rules(SLASHES, QUOTED)],
  [/^(c|h|cpp|c\+\+|cs|csharp|go|java|kotlin|rs|rust|scala|swift|zig)$/i, rules(SLASHES, /'\\?.'/)],
];

function kindOf(match) {
  const kind = ["comment", "string", "number"].find((name) => match.groups[name]);
  if (kind) return kind;
  if (KEYWORDS.has(match[0])) return "keyword";
  return match.input[match.index + match[0].length] === "(" ? "call" : null;
}

function highlight(code, language) {
  const pattern = FAMILIES.find(([names]) => names.test(language))?.[1];
  const nodes = [];
  let done = 0;
  for (const match of pattern ? code.matchAll(pattern) : []) {
    const className = kindOf(match);
    if (!className) continue;
    nodes.push(code.slice(done, match.index), element("span", { className }, [match[0]]));
    done = match.index + match[0].length;
  }
  return [...nodes, code.slice(done)];
}

export function codeBlock(code, language) {
  return element("figure", { dir: "ltr" }, [
    element("figcaption", {}, [language || "text", copyButton("Copy code", () => code)]),
    element("pre", {}, [element("code", {}, highlight(code, language))]),
  ]);
}

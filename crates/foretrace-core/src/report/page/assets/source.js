import { addTabs, button, element, toned } from "./dom.js";

/** Lines that are shown on each side of a hot one. */
const CONTEXT = 2;
/** Entries of a ranking whose lines are shown before the reader asks for whole files. */
const HOT_ENTRIES = 5;
/** By the extension of a file. */
const GRAMMARS = {
  py: grammar(
    /#.*/,
    /(?:\b[bfrtu]{1,2})?(?:"""[\s\S]*?"""|'''[\s\S]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')/i,
    "and as assert async await break class continue def del elif else except finally for from global if import in " +
      "is lambda nonlocal not or pass raise return try while with yield None True False",
    /(?<=\b(?:def|class) )\w+/,
  ),
  go: grammar(
    /\/\/.*|\/\*[\s\S]*?\*\//,
    /`[^`]*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/,
    "break case chan const continue default defer else fallthrough for func go goto if import interface map package " +
      "range return select struct switch type var nil true false",
    /(?<=\b(?:func|type) (?:\([^()\n]*\) )?)\w+/,
  ),
};
const TOKEN_CLASSES = ["comment", "string", "keyword", "defined", "number"];

/** A pattern with one group for each of the classes. */
function grammar(comment, string, keywords, defined) {
  const patterns = [comment, string, new RegExp(`\\b(?:${keywords.replaceAll(" ", "|")})\\b`), defined, /\b\d[\w.]*/];
  return new RegExp(patterns.map((pattern) => `(${pattern.source})`).join("|"), "g");
}

/** For each line of code, its pieces as a class and a text. A string may span lines. */
function tokenise(lines, path = "") {
  const text = lines.join("\n");
  const pieces = [[]];
  const add = (kind, content) => {
    content.split("\n").forEach((part, at) => {
      if (at > 0) {
        pieces.push([]);
      }
      pieces.at(-1).push([kind, part]);
    });
  };
  let end = 0;
  for (const match of text.matchAll(GRAMMARS[path.split(".").at(-1)] ?? GRAMMARS.py)) {
    add("", text.slice(end, match.index));
    add(TOKEN_CLASSES[match.slice(1).findIndex((group) => group !== undefined)], match[0]);
    end = match.index + match[0].length;
  }
  add("", text.slice(end));
  return pieces;
}

function codeCells(number, pieces) {
  const spans = pieces.map(([kind, text]) => (kind ? element("span", kind, text) : text));
  return [element("th", "", `${number}`), element("td", "", element("pre", "", spans))];
}

function sourceTable(className, heads, rows) {
  const cells = heads.map((head) => element("th", "", head));
  const head = element("thead", "", element("tr", "", cells));
  return element("div", "scroll", element("table", className, head, element("tbody", "", rows)));
}

/** The lines that an item is about, each with what the truth and the chosen answer say of it, if they say anything. */
export function annotatedView({ title, lines, truth, predictions }, index) {
  const sides = Object.keys({ ...truth, ...predictions[index] }).length > 0 ? [truth, predictions[index]] : [];
  const notes = (number) => sides.map((side) => (side[number] ? toned("td", side[number]) : element("td", "")));
  const pieces = tokenise(lines.map(([, text]) => text));
  const rows = lines.map(([number], at) => element("tr", "", codeCells(number, pieces[at]), notes(number)));
  return sourceTable("source notes", ["", title, "Truth", "Answer"].slice(0, 2 + sides.length), rows);
}

/** One file with the measured heat of its lines, and the places that an answer gave them. */
function heatTable([path, listing], measured, predicted, isWhole) {
  const lines = listing.split("\n").flatMap((line) => {
    const found = /^(\d+)\| (.*)$/s.exec(line);
    return found ? [[Number(found[1]), found[2]]] : [];
  });
  const place = (entries, number) => entries.findIndex(({ name }) => name === `${path}:${number}`);
  const first = [measured, predicted].flatMap((entries) => entries.slice(0, isWhole ? undefined : HOT_ENTRIES));
  const hot = lines.map(([number]) => number).filter((number) => place(first, number) >= 0);
  const pieces = hot.length > 0 ? tokenise(lines.map(([, text]) => text), path) : [];
  const rows = [];
  let last = null;
  lines.forEach(([number], at) => {
    if (!hot.some((other) => isWhole || Math.abs(other - number) <= CONTEXT)) {
      return;
    }
    if (last !== null && number > last + 1) {
      rows.push(
        element(
          "tr",
          "gap",
          ["", "", "⋯", ""].map((text) => element("td", "", text)),
        ),
      );
    }
    last = number;
    const rank = place(predicted, number);
    const entry = measured[place(measured, number)] ?? predicted[rank];
    const heat = element("td", "measured", entry?.measured.text ?? "");
    const guess = element("td", "guess", rank >= 0 ? element("b", "", `#${rank + 1}`) : null);
    const row = element("tr", "", heat, guess, codeCells(number, pieces[at]));
    row.style.setProperty("--heat", Math.sqrt((entry?.percent ?? 0) / Math.max(measured[0]?.percent ?? 0, 1)));
    rows.push(row);
  });
  return rows.length > 0 ? [sourceTable("source heat", ["Measured", "Answer", "", path], rows)] : [];
}

/** A tab for each ranking of lines. `files` are paths with their listings. */
export function heatView(view, sheet, files) {
  const panels = view.rankings.flatMap((title, index) => {
    const [measured, predicted] = [view.truth, sheet].map((side) => side?.rankings[index].entries ?? []);
    const hottest = ([path]) => [...measured, ...predicted].findIndex(({ name }) => name.startsWith(`${path}:`));
    const ranked = files.filter((file) => hottest(file) >= 0).sort((a, b) => hottest(a) - hottest(b));
    if (ranked.length === 0) {
      return [];
    }
    const panel = element("div", "panel");
    const draw = (isWhole) => {
      const toggle = button("link", () => draw(!isWhole), isWhole ? "Show the hottest lines" : "Show the whole files");
      panel.replaceChildren(...ranked.flatMap((file) => heatTable(file, measured, predicted, isWhole)), toggle);
    };
    draw(false);
    panel.dataset.title = title;
    return [panel];
  });
  if (panels.length === 0) {
    return [];
  }
  const card = element("div", "heats", panels);
  addTabs(card);
  return [card];
}

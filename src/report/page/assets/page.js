// Text reaches the document only as text nodes, through `element`, so nothing in the data can become markup.

/** Entries of a ranking that are shown before the reader asks for the rest. */
const FIRST_ENTRIES = 5;
const ROLES = new Map([
  ["user", "Sent to the model"],
  ["reasoning", "Its reasoning"],
  ["assistant", "It wrote"],
  ["call", "It called"],
  ["tool", "The tool gave"],
]);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

function button(className, onClick, ...children) {
  const node = element("button", className, ...children);
  node.addEventListener("click", onClick);
  return node;
}

function markCurrent(nodes, index) {
  nodes.forEach((node, at) => {
    node.setAttribute("aria-current", at === index);
  });
}

/** A closed section whose body is made when it is first opened: a prompt can be half a megabyte. */
function disclosure(summary, makeBody) {
  const node = element("details", "", element("summary", "", summary));
  node.addEventListener("toggle", () => node.append(makeBody()), { once: true });
  return node;
}

function addTabs(card) {
  const panels = [...card.querySelectorAll(".panel")];
  const choose = (index) => {
    markCurrent(tabs, index);
    panels.forEach((panel, at) => {
      panel.hidden = at !== index;
    });
  };
  const tabs = panels.map((panel, index) => button("", () => choose(index), panel.dataset.title));
  card.prepend(element("div", "tabs", tabs));
  choose(0);
}

async function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function toned(tag, cell) {
  return element(tag, cell.tone, cell.text);
}

function author(answer) {
  return answer.sample > 0 ? `${answer.model}, sample ${answer.sample + 1}` : answer.model;
}

function changeView({ title, removed, added }) {
  const lines = [element("del", "", `− ${removed}`), element("ins", "", `+ ${added}`)];
  return element("div", "change", element("small", "", title), element("pre", "", lines));
}

/** The truth and every answer, a row each. Returns the answers' rows too. */
function comparison({ view, answers }, chooseAnswer) {
  const cells = (sheet) => sheet.cells.map((cell) => toned("td", cell));
  const rows = answers.map((answer, index) => {
    const sheet = view.predictions[index];
    const unread = element("td", "unread", answer.status.replace("_", " "));
    unread.colSpan = view.columns.length;
    const name = element("th", "", element("button", "", author(answer)));
    const row = element("tr", "answer", name, sheet ? cells(sheet) : unread);
    row.addEventListener("click", () => chooseAnswer(index));
    return row;
  });
  const heads = ["", ...view.columns].map((column) => element("th", "", column));
  const truth = element("tr", "truth", element("th", "", "Truth"), cells(view.truth));
  const head = element("thead", "", element("tr", "", heads));
  return [element("div", "scroll", element("table", "comparison", head, element("tbody", "", truth, rows))), rows];
}

function rankingView({ entries, more }) {
  const items = entries.map(({ name, code, measured, percent }, index) => {
    const label = element("code", "", element("bdi", "", name));
    const parts = [label, element("samp", "", code), toned("span", measured)];
    const item = element("li", index < FIRST_ENTRIES ? "" : "later", parts);
    item.title = code ? `${name}\n${code}` : name;
    item.style.setProperty("--share", `${percent}%`);
    return item;
  });
  const rest = more > 0 ? element("small", "later", `and ${more} more`) : null;
  return element("div", "", items.length > 0 ? element("ol", "", items) : element("small", "", "Nothing"), rest);
}

function rankingsView(view, sheet) {
  const pairs = view.rankings.flatMap((title, index) => [
    element("h5", "", title, element("small", "", " measured")),
    element("h5", "", element("small", "", "as answered, with what each really cost")),
    rankingView(view.truth.rankings[index]),
    sheet ? rankingView(sheet.rankings[index]) : element("small", "", "No readable answer"),
  ]);
  const grid = element("div", "rankings", pairs);
  const label = (whole) => (whole ? `Show the first ${FIRST_ENTRIES}` : "Show longer lists");
  const toggle = button("link", () => toggle.replaceChildren(label(grid.classList.toggle("whole"))), label(false));
  return pairs.length > 0 ? [grid, toggle] : [];
}

/** The lines that an item is about, each with what the truth and the chosen answer say of it. */
function sourceView({ title, lines, truth, predictions }, index) {
  const note = (cell) => (cell ? toned("td", cell) : element("td", ""));
  const rows = lines.map(([number, text]) => {
    const code = [element("th", "", `${number}`), element("td", "", element("pre", "", text))];
    return element("tr", "", code, note(truth[number]), note(predictions[index][number]));
  });
  const heads = ["", title, "Truth", "Answer"].map((head) => element("th", "", head));
  const head = element("thead", "", element("tr", "", heads));
  return element("div", "scroll", element("table", "source", head, element("tbody", "", rows)));
}

function joinLines(runs, lines) {
  return runs.map(({ start, end }) => lines.slice(start, end).join("")).join("");
}

function transcriptView(turns, lines) {
  const calls = turns.filter(([role]) => role === "call").length;
  const turnView = ([role, runs]) => [
    element("h5", "", ROLES.get(role) ?? role),
    element("pre", "text", joinLines(runs, lines)),
  ];
  const summary = `Transcript, in place of the prompt below: ${calls} tool ${calls === 1 ? "call" : "calls"}`;
  return disclosure(summary, () => element("div", "", turns.flatMap(turnView)));
}

function answerView({ view, answers }, index, lines) {
  const answer = answers[index];
  const text = (title, content) => disclosure(title, () => element("pre", "text", content));
  const tokens = [
    answer.input_tokens === null ? "" : `, ${answer.input_tokens.toLocaleString("en")} tokens in`,
    answer.output_tokens === null ? "" : `, ${answer.output_tokens.toLocaleString("en")} tokens out`,
    answer.cost_usd === null ? "" : `, $${answer.cost_usd.toFixed(4)}`,
  ];
  return [
    element("h4", "", author(answer)),
    ...(view.source ? [sourceView(view.source, index)] : []),
    ...rankingsView(view, view.predictions[index]),
    ...(answer.transcript.length > 0 ? [transcriptView(answer.transcript, lines)] : []),
    ...(answer.reasoning ? [text("Reasoning", answer.reasoning)] : []),
    text(`Raw response${tokens.join("")}`, answer.response),
  ];
}

function messageView([role, runs], lines) {
  const text = joinLines(runs, lines);
  const summary = `Prompt, ${role} message, ${[...text].length.toLocaleString("en")} characters`;
  return disclosure(summary, () => element("pre", "text", text));
}

/** The list of items beside the chosen one. The address names that item and its answer as `#item-3-0`. */
class Explorer {
  constructor(root, { items, lines }) {
    Object.assign(this, { root, items, lines, model: null });
    this.entries = items.map(({ view }, index) => {
      const summary = element("small", "", toned("b", view.tag), ` ${view.summary}`);
      const entry = button("", () => this.choose(index), element("code", "", element("bdi", "", view.title)), summary);
      entry.title = view.title;
      return entry;
    });
    this.list = element("div", "entries", this.entries);
    this.detail = element("article", "detail");
    root.replaceChildren(element("div", "list", this.list), this.detail);
  }

  choose(index) {
    const answer = this.show(index);
    history.replaceState(null, "", `#item-${index}-${answer}`);
  }

  followAddress() {
    const [, index, answer] = (/^#item-(\d+)-(\d+)$/.exec(location.hash) ?? []).map(Number);
    if (this.items[index]?.answers[answer]) {
      this.show(index, answer);
      this.list.scrollTop = this.entries[index].offsetTop - this.list.clientHeight / 3;
      this.root.scrollIntoView();
    }
  }

  /** Shows the model that was shown last, unless an answer is named. Returns the answer that it shows. */
  show(index, named) {
    const item = this.items[index];
    const { view, answers } = item;
    const answerPart = element("div", "chosen");
    const showAnswer = (answer) => {
      this.model = answers[answer].model;
      markCurrent(rows, answer);
      answerPart.replaceChildren(...answerView(item, answer, this.lines));
    };
    const [table, rows] = comparison(item, (answer) => {
      showAnswer(answer);
      history.replaceState(null, "", `#item-${index}-${answer}`);
    });
    const facts = [...view.facts, ["Item", item.id]].map(([name, value]) => `${name}: ${value}`);
    this.detail.replaceChildren(
      element("h3", "", view.title),
      element("p", "note", facts.join(" · ")),
      ...(view.change ? [changeView(view.change)] : []),
      ...view.warnings.map((warning) => element("p", "caution", warning)),
      table,
      element("p", "note", `Choose a row to see that answer below. ${view.legend}`),
      answerPart,
      ...item.messages.map((message) => messageView(message, this.lines)),
    );
    markCurrent(this.entries, index);
    const last = answers.findIndex(({ model }) => model === this.model);
    const answer = named ?? Math.max(last, 0);
    if (answers.length > 0) {
      showAnswer(answer);
    }
    return answer;
  }
}

document.querySelectorAll(".tabbed").forEach(addTabs);
const explorer = new Explorer(
  document.getElementById("explorer"),
  await unpack(document.getElementById("packed").textContent),
);
explorer.show(0);
explorer.followAddress();
addEventListener("hashchange", () => explorer.followAddress());
addEventListener("click", ({ target }) => {
  // A dot that is clicked a second time does not change the address.
  if (target.closest("a")?.getAttribute("href") === location.hash) {
    explorer.followAddress();
  }
});

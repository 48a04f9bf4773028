export default async function tour() {
  // Clicks every tab, item and answer, opens everything that is closed, and returns what a reader would see.
  const all = (selector) => [...document.querySelectorAll(selector)];
  const next = (target, event) => new Promise((resolve) => target.addEventListener(event, resolve, { once: true }));
  for (let tries = 0; tries < 3000 && all(".entries").length === 0; tries++) {
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  const seen = { title: all("h1")[0].textContent.trim(), tabs: [], items: [], foreign: 0 };
  const board = all(".tabbed")[0];
  for (const tab of board.querySelectorAll(".tabs > button")) {
    tab.click();
    const shown = [...board.querySelectorAll(".panel")].filter((panel) => panel.offsetHeight > 0);
    seen.tabs.push([tab.textContent, shown.map((panel) => panel.dataset.title)]);
  }
  for (const entry of all(".entries > button")) {
    entry.click();
    const answers = [];
    for (const row of all(".answer")) {
      row.click();
      for (const closed of all(".detail details:not([open])")) {
        closed.open = true;
        await next(closed, "toggle");
      }
      answers.push(all(".detail .text").map((text) => text.textContent));
      seen.foreign += all("img, script:not(body > script)").length + Number("ran" in window);
    }
    seen.items.push(answers);
  }
  all("figure a")[1].dispatchEvent(new MouseEvent("click", { bubbles: true }));
  await next(window, "hashchange");
  const current = all(".entries > button").findIndex((entry) => entry.ariaCurrent === "true");
  seen.afterDot = [current, all(".chosen > h4")[0].textContent];
  return seen;
}

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
// Each state has a sign and words, so that none is told by its colour alone.
const STATE_WORDS = {
  in_odd: "✓ in the ODD", unknown: "? no verdict", leaving_odd: "▲ leaving", out_of_odd: "✕ out of the ODD",
  fine: "✓ fine", doubt: "? gaps", alarm: "✕ alarm", failed: "! failed",
};

function add(parent, tag, text, properties = {}) {
  const element = parent.appendChild(document.createElement(tag));
  if (text !== undefined) element.textContent = text;
  return Object.assign(element, properties);
}

const badge = (parent, state) => add(parent, "span", STATE_WORDS[state], { className: "badge " + state });
const isKnown = (value) => value !== null && value !== undefined;
const percent = (share) => (isKnown(share) ? (100 * share).toFixed(1) + "%" : "–");

function show(value) {
  if (!isKnown(value) || value === "") return "–";
  return typeof value === "number" && !Number.isInteger(value) ? value.toFixed(3) : String(value);
}

function clock(seconds, digits = 1) {
  const rounded = Number(seconds.toFixed(digits));
  return Math.floor(rounded / 60) + ":" + (rounded % 60).toFixed(digits).padStart(digits ? 3 + digits : 2, "0");
}

function fillTable(table, titles, rows) {
  table.replaceChildren();
  const head = add(table, "tr");
  titles.forEach((title) => add(head, "th", title));
  for (const cells of rows) {
    const row = add(table, "tr");
    cells.forEach((cell) => add(row, "td", show(cell)));
  }
}

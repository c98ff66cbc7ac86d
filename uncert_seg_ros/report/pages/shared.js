const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
// Each state has a sign and words, so that none is told by its colour alone.
const STATE_WORDS = {
  in_odd: "✓ in the ODD", unknown: "? no verdict", leaving_odd: "▲ leaving", out_of_odd: "✕ out of the ODD",
  fine: "✓ fine", doubt: "? no verdict", alarm: "✕ alarm", failed: "! failed", missed: "✕ missed exit",
  stuck: "■ cannot drive", stops: "■ stops", stop: "■ stop", needless: "▶ probably needless",
};
const NOT_MEASURED = "not measured";
const STOP_WORDS = "A time in which the speed limit was 0, after start-up.";
const NEEDLESS_WORDS = "The recorded robot drove on: past the place that ended its path, and farther than it needs to brake. To tell this takes odometry.";
const ODD_WORDS = "The operational design domain: the conditions in which the model may be trusted. They are those of the footage that it was calibrated on.";

function add(parent, tag, text, properties = {}) {
  const element = parent.appendChild(document.createElement(tag));
  if (text !== undefined) element.textContent = text;
  return Object.assign(element, properties);
}

const badge = (parent, state) => add(parent, "span", STATE_WORDS[state], { className: "badge " + state });
const isKnown = (value) => value !== null && value !== undefined;
const percent = (share) => (100 * share).toFixed(1) + "%";
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function show(value) {
  if (!isKnown(value)) return NOT_MEASURED;
  return typeof value === "number" && !Number.isInteger(value) ? value.toFixed(3) : String(value);
}

function clock(seconds, digits = 1) {
  const rounded = Number(seconds.toFixed(digits));
  return Math.floor(rounded / 60) + ":" + (rounded % 60).toFixed(digits).padStart(digits ? 3 + digits : 2, "0");
}

const UNITS = {
  count: (value) => (Number.isInteger(value) ? String(value) : value.toFixed(1)),
  number: (value) => value.toFixed(3),
  share: percent,
  seconds: (value) => (value < 60 ? value.toFixed(1) + " s" : clock(value, 0) + " min"),
  speed: (value) => value.toFixed(1) + " m/s",
  metres: (value) => value.toFixed(1) + " m",
};
const inUnit = (value, unit, lack = NOT_MEASURED) => (isKnown(value) ? UNITS[unit](value) : lack);

// A cell is a value, or a function that fills it.
function fillTable(table, titles, rows) {
  table.replaceChildren();
  const head = add(table, "tr");
  titles.forEach((title) => add(head, "th", title));
  for (const cells of rows) {
    const row = add(table, "tr");
    cells.forEach((cell, column) => {
      const element = add(row, "td");
      element.dataset.title = titles[column];
      if (typeof cell === "function") cell(element);
      else element.textContent = show(cell);
    });
  }
}

function showTitle(title, below) {
  byId("title").textContent = title;
  add(byId("title"), "span", below, { className: "model" });
  document.title = `${title}, ${below}`;
}

function showGlossary(entries) {
  for (const [word, meaning] of entries) {
    add(byId("glossary"), "dt", word);
    add(byId("glossary"), "dd", meaning);
  }
}

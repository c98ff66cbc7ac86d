const byId = (id) => document.getElementById(id);

function add(parent, tag, text) {
  const element = parent.appendChild(document.createElement(tag));
  if (text !== undefined) element.textContent = text;
  return element;
}

function show(value) {
  if (value === null || value === undefined || value === "") return "–";
  if (typeof value === "number") return Number.isInteger(value) ? String(value) : value.toFixed(3);
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

const percent = (share) => (share === null ? "–" : (100 * share).toFixed(1) + "%");

function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  return Math.floor(tenths / 600) + ":" + ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
}

function fillTable(table, titles, rows) {
  const head = add(table, "tr");
  titles.forEach((title) => add(head, "th", title));
  return rows.map((cells) => {
    const row = add(table, "tr");
    cells.forEach((cell) => add(row, "td", show(cell)));
    return row;
  });
}

const { figures, words, drives } = data;
const IOU = { unit: "number", better: 1 };
const HEADLINE = ["miou", "people_missed", "alarms", "stopped_seconds", "mean_speed_limit", "inside_share", "disagreement"];
const isOfBoth = (found) => !isKnown(found.old) && !isKnown(found.new);
const hasIntervals = Object.values(figures).some((found) => isKnown(found.change_low));

UNITS.speed = (value) => value.toFixed(2) + " m/s";

// Two values with one unit give it once.
const joined = (first, word, second) => `${first.split(" ")[1] === second.split(" ")[1] ? first.split(" ")[0] : first} ${word} ${second}`;

function signed(value, unit) {
  if (!isKnown(value)) return "–";
  const size = unit === "share" ? (100 * Math.abs(value)).toFixed(1) + " points" : inUnit(Math.abs(value), unit);
  return (!/[1-9]/.test(size) ? "" : value < 0 ? "−" : "+") + size;
}

function intervalOf(found, unit) {
  const format = isOfBoth(found) ? inUnit : signed;
  return found.change_low < found.change_high ? joined(format(found.change_low, unit), "to", format(found.change_high, unit)) : "–";
}

// Coloured only if it shows in the digits, and its interval, where there is one, leaves out zero.
function judgement(found, { unit, better }) {
  const isClear = /[1-9]/.test(signed(found.change, unit)) && !(found.change_low * found.change_high <= 0 && isKnown(found.change_low));
  return !isClear || !better ? "" : better * found.change > 0 ? "better" : "worse";
}

const changeCell = (found, kind) => (cell) => {
  if (!found) return (cell.textContent = "–");
  const className = isOfBoth(found) ? "" : judgement(found, kind);
  add(cell, "span", (isOfBoth(found) ? inUnit : signed)(found.change, kind.unit), { className, title: className });
};

function showVerdict() {
  const banner = byId("verdict"), { failures, gates } = data;
  const [level, text, lines] = failures.length ? ["alarm", "✕ The new model fails the check.", failures]
    : gates.length ? ["fine", "✓ The new model passes every gate. None of these holds:", gates]
    : data.faults.length ? ["doubt", "? These results cannot clear the new model.", data.faults]
    : ["ungated", "No gate was given, so this page passes no judgement. Give one with --fail-on.", []];
  Object.assign(banner, { className: level, textContent: text });
  const list = add(banner, "ul");
  lines.forEach((line) => add(list, "li", line));
  data.notes.forEach((note) => add(byId("notes"), "li", note));
}

function showHeadline() {
  for (const key of HEADLINE.filter((name) => figures[name])) {
    const found = figures[key], { title, unit } = words[key], card = add(byId("headline"), "div", title);
    add(card, "b", isOfBoth(found) ? inUnit(found.change, unit) : joined(inUnit(found.old, unit), "→", inUnit(found.new, unit)));
    if (!isOfBoth(found)) changeCell(found, words[key])(card);
    const remarks = [
      key === "alarms" && figures.alarms_gained && `${figures.alarms_gained.change} gained, ${figures.alarms_lost.change} lost`,
      key === "people_missed" && `of ${figures.people.new ?? figures.people.old} in the labelled frames`,
      found.change_low < found.change_high && `interval ${intervalOf(found, unit)}`,
    ];
    remarks.filter(Boolean).forEach((remark) => add(card, "div", remark, { className: "quiet" }));
  }
}

const gaugeCell = (found, reach) => (cell) => {
  if (!isKnown(found?.change)) return;
  const gauge = add(cell, "div", undefined, { className: "gauge " + judgement(found, IOU) });
  const at = (value) => 50 + (50 * value) / reach;
  const span = (tag, from, to) => Object.assign(add(gauge, tag).style, { left: at(from) + "%", width: at(to) - at(from) + "%" });
  span("i", Math.min(0, found.change), Math.max(0, found.change));
  if (isKnown(found.change_low)) span("u", found.change_low, found.change_high);
};

const movesInWords = (moves) => moves.map(([from, to, share]) => `${from} → ${to} ${percent(share)}`).join(", ");

function showClasses() {
  const hasTruth = data.notable.iou.length > 0, figure = hasTruth ? "iou" : "agreement";
  const of = (name, kind = figure) => figures[`${kind}.${name}`];
  const kinds = data.classes.filter(({ name }) => data.notable[figure].includes(name) && of(name));
  kinds.sort((a, b) => (of(a.name).change ?? -2) - (of(b.name).change ?? -2));
  const reach = Math.max(0.1, ...kinds.flatMap(({ name }) => [of(name).change, of(name).change_low, of(name).change_high].map(Math.abs)));
  const named = ({ name, colour }) => (cell) => {
    add(cell, "i", undefined, { className: "swatch" }).style.background = `rgb(${colour})`;
    cell.append(name);
  };
  const share = (side) => ({ name }) => percent(data.pixels.reduce((sum, entry) => sum + (entry[side] === name) * entry[2], 0));
  const interval = hasIntervals ? [["95% interval", ({ name }) => intervalOf(of(name), "number")]] : [];
  const columns = hasTruth
    ? [["Old", ({ name }) => inUnit(of(name).old, "number")], ["New", ({ name }) => inUnit(of(name).new, "number")],
      ["Change", ({ name }) => changeCell(of(name), IOU)], ...interval, ["", ({ name }) => gaugeCell(of(name), reach)]]
    : [["Old share", share(0)], ["New share", share(1)], ["Agreement", ({ name }) => inUnit(of(name).change, "number")], ...interval];
  byId("classes-section").hidden = !kinds.length;
  byId("classes-title").textContent = hasTruth ? "Each class's overlap with the truth (IoU), the worst change first" : "Where the models disagree, the least agreed class first";
  const moves = data.pixels.filter(([from, to]) => from !== to).slice(0, 4);
  byId("moves").textContent = moves.length ? `The commonest changes, as shares of all pixels: ${movesInWords(moves)}.` : "";
  fillTable(byId("classes"), ["Class", ...columns.map(([title]) => title)], kinds.map((kind) => [named(kind), ...columns.map(([, cell]) => cell(kind))]));
}

function reportLink(parent, drive, side, text, hash = "") {
  const href = data.reports[drive][side];
  return href ? add(parent, "a", text, { href: href + hash }) : add(parent, "span", text);
}

async function difference(frame) {
  const old = await planesOf(frame.old), now = await planesOf(frame.new, old.camera), truth = old.truth;
  const [changed, mended, spoilt] = [YELLOW, [70, 170, 255], [255, 60, 40]].map((rgb) => tint(rgb, 0.8));
  return painted(old.camera, (at) => {
    const [before, after] = [frame.old.ids[old.labels[at]], frame.new.ids[now.labels[at]]], right = frame.old.ids[truth?.[at]];
    return before === after ? DIMMED : after === right ? mended : before === right ? spoilt : changed;
  });
}

function showView(view) {
  for (const button of byId("chooser").children) button.setAttribute("aria-pressed", button.id === "view-" + view);
  const classes = data.classes.map(({ name, colour }) => [name, colour]);
  const keys = { camera: [], classes, labels: [["uncertain", HATCH], ...classes], truth: classes, errors: [["wrong, and certain", YELLOW], ["wrong, but marked uncertain", HATCH]] };
  showKey(byId("changed-key"), keys[view]);
  byId("changed").dataset.view = view;
  data.frames.forEach((frame, row) => [frame.old, frame.new].forEach(async (side, column) => {
    const pixels = await composed(side, view, side.ids.map((id) => data.classes[id].colour));
    if (byId("changed").dataset.view === view) put(byId("changed").children[row].querySelectorAll(".picture")[column], pixels);
  }));
}

function showFrames() {
  byId("changed-section").hidden = !data.frames.length;
  for (const frame of data.frames) {
    const article = add(byId("changed"), "article"), when = isKnown(frame.new.time) ? ` at ${clock(frame.new.time)}` : "";
    add(article, "h3", (frame.kind && `The most changed for ${frame.kind}: `) + `${drives[frame.drive].name}, frame ${frame.frame}${when}`);
    add(article, "p", `${percent(frame.share)} of its pixels changed: ${movesInWords(frame.moves)}`, { className: "quiet" });
    const sides = add(article, "div", undefined, { className: "sides" });
    [frame.old, frame.new].forEach((side, column) => {
      const figure = add(sides, "figure");
      add(figure, "canvas", undefined, { className: "picture", role: "img", ariaLabel: column ? "The new model" : "The old model" });
      const caption = add(figure, "figcaption");
      reportLink(caption, frame.drive, column, column ? "New" : "Old", `#frame=${frame.frame}`);
      caption.append(" ");
      if (Object.hasOwn(STATE_WORDS, side.state)) badge(caption, side.state).title = side.reason;
    });
    const figure = add(sides, "figure"), canvas = add(figure, "canvas", undefined, { className: "difference", role: "img", ariaLabel: "What changed" });
    difference(frame).then((pixels) => put(canvas, pixels));
    const withTruth = [["now wrong", [255, 60, 40]], ["now right", [70, 170, 255]], ["other change", YELLOW]];
    showKey(add(figure, "div", undefined, { className: "key" }), frame.old.truth ? withTruth : [["changed", YELLOW]]);
  }
  const views = { camera: "Camera", classes: "Labels", labels: "With doubt", ...(data.frames.some((frame) => frame.old.truth) && { truth: "Truth", errors: "Errors" }) };
  Object.entries(views).forEach(([view, title]) => add(byId("chooser"), "button", title, { id: "view-" + view, onclick: () => showView(view) }));
  showView("classes");
}

function showAlarms() {
  const list = byId("alarms");
  for (const [key, title] of [["alarms_lost", "Lost"], ["alarms_gained", "Gained"]]) {
    drives.forEach((drive, index) => drive[key].forEach((alarm) => {
      const entry = add(list, "div", undefined, { className: "entry" }), head = add(entry, "div", undefined, { className: "bar" });
      add(head, "span", title, { className: "badge " + (key === "alarms_lost" ? "alarm" : "doubt") });
      add(head, "b", `${drive.name}, ${clock(alarm.start)} to ${clock(alarm.end)}`);
      ["Old report", "New report"].forEach((text, side) => data.reports[index][side] && reportLink(head, index, side, text, `#t=${alarm.start}`));
      add(entry, "span", alarm.reason, { className: "line" });
    }));
  }
  if (!list.children.length) add(list, "p", figures.alarms_gained ? "None." : "The results are of different frames, so their alarms cannot be matched.");
}

function showDrives() {
  const keys = HEADLINE.filter((key) => figures[key]), changed = (index) => drives[index].figures.disagreement?.change ?? 0;
  const named = (index) => (cell) => {
    add(cell, "b", drives[index].name);
    const links = add(cell, "div", undefined, { className: "bar quiet" });
    ["Old", "New"].forEach((text, side) => data.reports[index][side] && reportLink(links, index, side, text));
  };
  fillTable(byId("drives"), ["Drive", ...keys.map((key) => words[key].title)], [...drives.keys()].sort((a, b) => changed(b) - changed(a))
    .map((index) => [named(index), ...keys.map((key) => changeCell(drives[index].figures[key], words[key]))]));
}

function showAllFigures() {
  const rows = Object.entries(figures).filter(([key]) => Object.hasOwn(words, key)).map(([key, found]) => {
    const { title, unit } = words[key], named = (cell) => (cell.append(title), add(cell, "div", key, { className: "quiet" }));
    return [named, inUnit(found.old, unit), inUnit(found.new, unit), changeCell(found, words[key]), ...(hasIntervals ? [intervalOf(found, unit)] : [])];
  });
  fillTable(byId("figures"), ["Figure, and its name in --fail-on", "Old", "New", "Change", ...(hasIntervals ? ["95% interval"] : [])], rows);
  fillTable(byId("settings"), ["Setting", "Old", "New"], data.settings);
}

document.title = "The new model against the old";
byId("paths").textContent = `Old: ${data.old}\nNew: ${data.new}\n${counted(drives.length, "drive")}, ${figures.frames.new} frames`;
showGlossary([
  ["ODD", ODD_WORDS],
  ["IoU", "For one class: the pixels that both the model and the true labels give it, over those that either gives it. 1 is perfect."],
  ["Agreement", "The same overlap between the two models, which needs no true labels. It shows that a class changed, but not which model is right."],
  ["People missed", "People of whom under half is labelled as a person, counted anew in each labelled frame."],
  ["Lost alarm", "Only the old model raised it. Check that it was a false one."],
  ["Interval", "Where the change likely lies (95%) on other drives like these. It needs two drives or more. A change whose interval holds zero is not coloured."],
]);
showVerdict();
showHeadline();
showClasses();
showFrames();
showAlarms();
showDrives();
showAllFigures();

const { figures, words, drives } = data;
const OF_A_DRIVE = ["stops", "standstill_seconds", "alarms", "stopped_seconds", "miou", "people_missed", "disagreement"];
const MOST_EVENTS = 30;
const isOfBoth = (found) => !isKnown(found.old) && !isKnown(found.new);
const hasIntervals = Object.values(figures).some((found) => isKnown(found.change_low));

UNITS.speed = (value) => value.toFixed(2) + " m/s";

// Two values with one unit give it once.
const joined = (first, word, second) => `${first.split(" ")[1] === second.split(" ")[1] ? first.split(" ")[0] : first} ${word} ${second}`;

function signed(value, unit) {
  if (!isKnown(value)) return NOT_MEASURED;
  const size = unit === "share" ? (100 * Math.abs(value)).toFixed(1) + " points" : inUnit(Math.abs(value), unit);
  return (!/[1-9]/.test(size) ? "" : value < 0 ? "−" : "+") + size;
}

function intervalOf(found, unit) {
  const format = isOfBoth(found) ? inUnit : signed;
  return found.change_low < found.change_high ? joined(format(found.change_low, unit), "to", format(found.change_high, unit)) : isKnown(found.change_low) ? "same in each drive" : "too few drives";
}

const changeCell = (found, { unit }) => (cell) => {
  if (!found) return (cell.textContent = NOT_MEASURED);
  const text = (isOfBoth(found) ? inUnit : signed)(found.change, unit);
  add(cell, "span", text + (found.judgement && `, ${found.judgement}`), { className: found.judgement.split(" ")[0] });
};

function showVerdict() {
  const outcomes = data.findings.map(({ outcome }) => outcome), SIGNS = { failed: "✕ fails", passed: "✓ passes", unmeasured: "? not measured" };
  const level = outcomes.includes("failed") ? "alarm" : outcomes.length ? "fine" : "ungated";
  Object.assign(byId("verdict"), { className: level, textContent: `${STATE_WORDS[level]?.[0] ?? ""} ${data.verdict}` });
  byId("gates").hidden = !outcomes.length;
  for (const { gate, outcome, text, title, topic } of data.findings) {
    const row = add(byId("gates"), "article"), head = add(row, "div", undefined, { className: "bar" });
    add(head, "span", SIGNS[outcome], { className: "badge " + { failed: "alarm", passed: "fine", unmeasured: "unknown" }[outcome] });
    add(head, "b", title);
    add(head, "span", gate, { className: "quiet" });
    const shown = data.evidence.findIndex((entry) => entry.is_of_gate && entry.topic === topic);
    if (outcome === "failed" && shown >= 0) add(head, "a", "See the frames ↓", { href: `#evidence-${shown}` });
    add(row, "p", text);
  }
  [...data.notes, ...(outcomes.length ? [] : data.faults)].forEach((note) => add(byId("notes"), "li", note));
}

function showHeadline() {
  for (const key of data.changed) {
    const found = figures[key], { title, unit } = words[key], card = add(byId("headline"), "div", title);
    add(card, "b", isOfBoth(found) ? inUnit(found.change, unit) : joined(inUnit(found.old, unit), "→", inUnit(found.new, unit)));
    if (!isOfBoth(found)) changeCell(found, words[key])(card);
    const remarks = [
      figures[`${key}_gained`] && `${figures[`${key}_gained`].change} gained, ${figures[`${key}_lost`].change} lost`,
      key === "people_missed" && `of ${figures.people.new ?? figures.people.old} in the labelled frames`,
      found.change_low < found.change_high && `interval ${intervalOf(found, unit)}`,
    ];
    remarks.filter(Boolean).forEach((remark) => add(card, "div", remark, { className: "quiet" }));
  }
  if (!data.changed.length) add(byId("headline"), "p", "No main figure changed.");
}

const gaugeCell = (found, reach) => (cell) => {
  if (!isKnown(found?.change)) return;
  const gauge = add(cell, "div", undefined, { className: "gauge " + found.judgement });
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
      ["Change", ({ name }) => changeCell(of(name), { unit: "number" })], ...interval, ["", ({ name }) => gaugeCell(of(name), reach)]]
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

const pictures = []; // each with its canvas, its side of a frame, and the boxes to draw on it

function showView(view) {
  for (const button of byId("chooser").children) button.setAttribute("aria-pressed", button.id === "view-" + view);
  const classes = data.classes.map(({ name, colour }) => [name, colour]);
  const keys = { camera: [], classes, labels: [["uncertain", HATCH], ...classes], truth: classes, errors: [["wrong, and certain", YELLOW], ["wrong, but marked uncertain", HATCH]] };
  showKey(byId("changed-key"), keys[view]);
  byId("changed").dataset.view = view;
  pictures.forEach(async ({ canvas, side, boxes, lack, topic }) => {
    const pixels = await composed(side, topic === "unknown_things" && view === "classes" ? "labels" : view, side.ids.map((id) => data.classes[id].colour));
    if (byId("changed").dataset.view !== view) return;
    put(canvas, pixels);
    drawBoxes(canvas, boxes);
    lack.hidden = viewOf(side, view) === view;
  });
}

function addSide(sides, frame, column, topic) {
  const side = column ? frame.new : frame.old, figure = add(sides, "figure");
  const canvas = add(figure, "canvas", undefined, { className: "picture", role: "img", ariaLabel: column ? "The new model" : "The old model" });
  const caption = add(figure, "figcaption");
  reportLink(caption, frame.drive, column, column ? "New" : "Old", `#frame=${frame.frame}`);
  const lack = add(figure, "div", "No true labels here, so these are the model's.", { className: "quiet", hidden: true });
  pictures.push({ canvas, side, boxes: frame.boxes, lack, topic });
  if (!side.state || topic === "unknown_things") return;
  badge(caption, side.state);
  if (side.state !== "in_odd") add(caption, "div", side.reason);
  const cause = data.causes[side.limit_reason];
  if (isKnown(side.speed_limit)) add(caption, "div", `Speed limit ${inUnit(side.speed_limit, "speed")}` + (cause ? `, because of ${cause}` : ""));
}

function addFrame(parent, frame, topic) {
  const article = add(parent, "article"), when = isKnown(frame.new.time) ? ` at ${clock(frame.new.time)}` : "";
  add(article, "h3", `${data.titles[frame.drive]}, frame ${frame.frame}${when}`);
  const boxed = { people: `The new model misses the people in the white boxes${frame.old.truth ? "" : ", of whom the old one is sure"}.`, unknown_things: "Made-up things were pasted here. Those in the white boxes block only the old model: the new one gives a high chance of ground there, or a certain label." };
  add(article, "p", frame.boxes.length ? boxed[topic] : frame.moves.length ? `The labels went: ${movesInWords(frame.moves)}.` : "The labels are the same.", { className: "quiet" });
  const sides = add(article, "div", undefined, { className: "sides" });
  [0, 1].forEach((column) => addSide(sides, frame, column, topic));
  if (!frame.moves.length && topic !== "unknown_things") return;
  const figure = add(sides, "figure"), canvas = add(figure, "canvas", undefined, { className: "difference", role: "img", ariaLabel: "What changed" });
  difference(frame).then((pixels) => put(canvas, pixels));
  const withTruth = [["now wrong", [255, 60, 40]], ["now right", [70, 170, 255]], ["other change", YELLOW]];
  showKey(add(figure, "div", undefined, { className: "key" }), frame.old.truth ? withTruth : [["changed", YELLOW]]);
}

function showEvidence() {
  data.evidence.forEach(({ title, topic, is_of_gate, frames }, index) => {
    if (!is_of_gate && !frames.length) return;
    const part = add(byId("changed"), "div", undefined, { id: `evidence-${index}` });
    add(part, "h2", is_of_gate ? `Evidence for the failed gate: ${title}` : title);
    frames.forEach((frame) => addFrame(part, frame, topic));
    if (!frames.length) add(part, "p", "None of the stored frames shows it. Look in the new model's reports.");
  });
  byId("changed-section").hidden = !byId("changed").children.length;
  const views = { camera: "Camera", classes: "Labels", labels: "With doubt", ...(pictures.some(({ side }) => side.truth) && { truth: "Truth", errors: "Errors" }) };
  Object.entries(views).forEach(([view, title]) => add(byId("chooser"), "button", title, { id: "view-" + view, onclick: () => showView(view) }));
  showView("classes");
}

function showEvents() {
  const list = byId("alarms");
  const kinds = [["stops_gained", "New stop", "alarm"], ["alarms_lost", "Lost alarm", "alarm"], ["alarms_gained", "New alarm", "doubt"], ["stops_lost", "Lost stop", "doubt"]];
  for (const [key, title, level] of kinds) {
    const events = drives.flatMap((drive, index) => (drive[key] ?? []).map((event) => [index, event]));
    events.sort(([, a], [, b]) => b.end - b.start - (a.end - a.start));
    for (const [index, event] of events.slice(0, MOST_EVENTS)) {
      const entry = add(list, "div", undefined, { className: "entry" }), head = add(entry, "div", undefined, { className: "bar" });
      add(head, "span", title, { className: "badge " + level });
      add(head, "b", `${data.titles[index]}, ${clock(event.start)} to ${clock(event.end)}`);
      ["Old report", "New report"].forEach((text, side) => data.reports[index][side] && reportLink(head, index, side, text, `#t=${event.time ?? event.start}`));
      add(entry, "span", event.reason, { className: "line" });
    }
    if (events.length > MOST_EVENTS) add(list, "p", `${events.length - MOST_EVENTS} shorter ones are in comparison.json.`);
  }
  if (!list.children.length) add(list, "p", figures.alarms_gained ? "None." : "The results are of different frames, so these cannot be matched.");
}

function showDrives() {
  const keys = OF_A_DRIVE.filter((key) => figures[key]), changed = (index) => drives[index].figures.disagreement?.change ?? 0;
  const named = (index) => (cell) => {
    add(cell, "b", data.titles[index]);
    const links = add(cell, "div", undefined, { className: "bar quiet" });
    ["Old", "New"].forEach((text, side) => data.reports[index][side] && reportLink(links, index, side, text));
  };
  fillTable(byId("drives"), ["Drive", ...keys.map((key) => words[key].title)], [...drives.keys()].sort((a, b) => changed(b) - changed(a))
    .map((index) => [named(index), ...keys.map((key) => changeCell(drives[index].figures[key], words[key]))]));
}

function showAllFigures() {
  const rows = Object.entries(figures).filter(([key]) => !key.includes(".")).map(([key, found]) => {
    const { title, unit } = words[key], named = (cell) => (cell.append(title), add(cell, "div", key, { className: "quiet" }));
    return [named, ...[found.old, found.new].map((value) => (isOfBoth(found) ? "of both" : inUnit(value, unit))), changeCell(found, words[key]), ...(hasIntervals ? [intervalOf(found, unit)] : [])];
  });
  fillTable(byId("figures"), ["Figure, and its name in --fail-on", "Old", "New", "Change", ...(hasIntervals ? ["95% interval"] : [])], rows);
  fillTable(byId("settings"), ["Setting", "Old", "New"], data.settings);
}

showTitle(`New: ${data.models[1]}`, `against the old: ${data.models[0]}`);
byId("paths").textContent = `Old: ${data.old}\nNew: ${data.new}\n${counted(drives.length, "drive")}, ${figures.frames.new} frames`;
showGlossary([
  ["ODD", ODD_WORDS],
  ["IoU", "For one class: the pixels that both the model and the true labels give it, over those that either gives it. 1 is perfect."],
  ["Agreement", "The same overlap between the two models, which needs no true labels. It shows that a class changed, but not which model is right."],
  ["People missed", "People of whom under half is labelled as a person, counted anew in each labelled frame."],
  ["Stop", STOP_WORDS],
  ["Unknown things", "Replay pastes made-up things on the ground of a few frames. One blocks if the model no longer takes most of its place for sure ground."],
  ["Lost alarm", "Only the old model raised it. Check that it was a false one."],
  ["Interval", "Where the change likely lies (95%) on other drives like these. It needs two drives or more. A change whose interval holds zero is called neither better nor worse."],
]);
showVerdict();
showHeadline();
showClasses();
showEvidence();
showEvents();
showDrives();
showAllFigures();

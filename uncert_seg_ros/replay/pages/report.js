const viewer = new Viewer();
const stretches = [...summary.events, ...summary.doubts.map((doubt) => ({ ...doubt, state: "unknown" }))]
  .sort((a, b) => a.start - b.start);
const ALARM_LAG = 0.5;

function goTo(index, view = viewer.view) {
  viewer.view = view;
  viewer.pin(index);
  byId("viewer").scrollIntoView({ block: "nearest" });
}

function addCommands(parent, alarm) {
  const start = Math.max(0, Math.floor(10 * (alarm.start - ALARM_LAG)) / 10).toFixed(1);
  const end = (Math.floor(100 * (alarm.last_cause ?? alarm.end)) / 100 + 0.01).toFixed(2);
  const advice = add(parent, "details"), stretch = `--start ${start} --end ${end}`;
  const isLost = alarm.reasons.some(({ signal }) => ["expected_accuracy", "featureless"].includes(signal));
  add(advice, "summary", "What to do");
  add(advice, "p", "If the labels are good and this belongs to your ODD, widen the calibration." +
    (isLost ? " That will not help where the model cannot see, as in some of this stretch." : ""));
  add(advice, "code", `${data.commands.calibrate} ${stretch} --out widened_${alarm.frame}.onnx`);
  add(advice, "p", "If the labels are poor, collect its frames for training.");
  add(advice, "code", `${data.commands.harvest} ${stretch} --out harvested_${alarm.frame}`);
}

function showStretches() {
  const list = byId("events");
  for (const stretch of stretches) {
    const article = add(list, "article"), head = add(article, "div", undefined, { className: "bar" });
    badge(head, stretch.state);
    add(head, "button", `${clock(stretch.start)} to ${clock(stretch.end)}`).onclick = () => goTo(viewer.nearest(stretch.start));
    const reasons = add(article, "ul");
    for (const { time, reason } of stretch.reasons.length ? stretch.reasons : [{ time: stretch.start, reason: stretch.reason }]) {
      add(reasons, "li", `${clock(time)}: ${reason}`);
    }
    if (stretch.state !== "unknown") addCommands(article, stretch);
  }
  if (data.unlisted) add(list, "p", `${data.unlisted} more are in summary.json.`);
  if (!stretches.length) add(list, "p", "None.");
}

function showWorst() {
  const indices = data.worst.map((number) => frames.findIndex((frame) => frame.frame === number));
  const byTruth = isKnown(frames[indices[0]]?.accuracy), view = byTruth ? "errors" : "labels";
  byId("worst-title").textContent = byTruth ? "The least accurate frames; certain errors are striped yellow" : "The most doubtful frames";
  for (const index of indices.filter((at) => !byTruth || isKnown(frames[at].accuracy))) {
    const frame = frames[index], figure = add(byId("worst"), "figure");
    const button = add(figure, "button", undefined, { ariaLabel: `Show frame ${frame.frame}`, onclick: () => goTo(index, view) });
    const canvas = add(button, "canvas");
    composed(frame, view).then((pixels) => put(canvas, pixels));
    const detail = byTruth
      ? `${percent(frame.accuracy)} right; ${percent(frame.certain_errors)} wrong, and certain`
      : `${percent(frame.uncertain_fraction)} uncertain, expected accuracy ${percent(frame.expected_accuracy)}`;
    add(figure, "figcaption", `Frame ${frame.frame} at ${clock(frame.time)}: ${detail}`);
  }
}

function showStateKey() {
  byId("state-key").replaceChildren();
  for (const state of data.states) {
    const entry = add(byId("state-key"), "span");
    const pen = add(entry, "canvas", undefined, { width: 24, height: 10 }).getContext("2d");
    pen.fillStyle = statePattern(pen, state);
    pen.fillRect(0, 0, 24, 10);
    entry.append(STATE_WORDS[state].slice(2));
    byId("state-key").append(" ");
  }
  if (summary.odd) add(byId("state-key"), "span", "▔ true exit");
}

function stepEvent(direction) {
  const starts = stretches.map((stretch) => viewer.nearest(stretch.start));
  const next = direction > 0 ? starts.find((at) => at > viewer.pinned) : starts.findLast((at) => at < viewer.pinned);
  if (isKnown(next)) viewer.pin(next);
}

// Each button's keys, and what it does.
const ACTIONS = {
  "previous-frame": [["ArrowLeft"], () => viewer.pin(viewer.pinned - 1)],
  "next-frame": [["ArrowRight"], () => viewer.pin(viewer.pinned + 1)],
  "previous-event": [["p"], () => stepEvent(-1)],
  "next-event": [["n"], () => stepEvent(1)],
  play: [[" "], () => viewer.play()],
  "zoom-in": [["+", "="], () => viewer.timeline.zoom(3)],
  "zoom-out": [["-"], () => viewer.timeline.zoom(1 / 3)],
  "zoom-all": [["0"], () => viewer.timeline.zoom(1e-9)],
};
Object.entries(ACTIONS).forEach(([id, [, action]]) => (byId(id).onclick = action));
document.onkeydown = (event) => {
  const pressesControl = event.key === " " && event.target.matches("button, summary");
  const found = Object.values(ACTIONS).find(([keys]) => keys.includes(event.key));
  if (!found || pressesControl || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  found[1]();
};

document.title = byId("title").textContent = summary.input + (summary.topic ? " · " + summary.topic : "");
byId("back").hidden = !data.in_fleet;
byId("verdict").className = summary.verdict.level;
byId("verdict").textContent = STATE_WORDS[summary.verdict.level][0] + " " + summary.verdict.text;
byId("previous-event").disabled = byId("next-event").disabled = !stretches.length;
summary.notes.forEach((note) => add(byId("notes"), "li", note));
showFigures();
showStretches();
showWorst();
showStateKey();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showStateKey);
if (summary.curves) showCurves(summary.curves);
onhashchange = () => viewer.open(location.hash, stretches[0]?.start ?? 0);
onhashchange();

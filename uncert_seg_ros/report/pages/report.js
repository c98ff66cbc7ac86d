const viewer = new Viewer();
const EVENTS = [...stretches.map(momentOf), ...summary.stops.map(momentOfStop)].sort(([a], [b]) => a - b);

const wayBack = new IntersectionObserver((changes) => {
  if (!changes.at(-1).isIntersecting) return;
  byId("return").hidden = true;
  wayBack.disconnect();
});

// `origin` is the entry that was pressed, to which a button leads back.
function goTo(origin, [index, notice], view = viewer.view) {
  viewer.view = view;
  viewer.pin(index, notice);
  byId("viewer").scrollIntoView({ block: "start" });
  wayBack.disconnect();
  wayBack.observe(origin);
  byId("return").hidden = false;
  byId("return").onclick = () => {
    origin.scrollIntoView({ block: "center" });
    origin.focus();
  };
}

async function showLink() {
  viewer.pin(viewer.pinned, viewer.notice);
  const link = location.href.replace("?fleet#", "#");
  byId("linked").hidden = false;
  Object.assign(byId("address"), { value: link }).select();
  byId("copied").textContent = "Copy this link:";
  byId("linked").scrollIntoView({ block: "nearest" });
  // A page that is served without HTTPS has no clipboard, and a browser may refuse it.
  await navigator.clipboard?.writeText(link).then(() => (byId("copied").textContent = "Copied:"), () => {});
}

function showWorst() {
  const worst = data.worst.map((number) => momentNumbered(number));
  const isLabelled = ([index]) => isKnown(moments[index].values.accuracy), byTruth = worst.some(isLabelled), view = byTruth ? "errors" : "labels";
  byId("worst-title").textContent = byTruth ? "The least accurate frames" : "The most doubtful frames";
  showKey(byId("worst-key"), keyOf({}, byTruth ? "errors" : "doubt"));
  const captioned = MEASURED.filter(({ key, limit }) => (byTruth ? ["accuracy", "certain_errors"].includes(key) : isKnown(limit)));
  for (const found of worst.filter((entry) => !byTruth || isLabelled(entry))) {
    const frame = moments[found[0]], figure = add(byId("worst"), "figure");
    const button = add(figure, "button", undefined, { ariaLabel: `Show frame ${frame.frame}`, onclick: () => goTo(button, found, view) });
    const canvas = add(button, "canvas");
    composed(frame, view, colours).then((pixels) => put(canvas, pixels));
    const details = captioned.map(({ key, title, unit }) => `${title}: ${inUnit(frame.values[key], unit)}`);
    const caption = add(figure, "figcaption");
    add(caption, "b", `Frame ${frame.frame} at ${clock(frame.time)}`);
    details.forEach((detail) => add(caption, "div", detail));
  }
}

function showStateKey() {
  byId("state-key").replaceChildren();
  for (const state of [...data.states, ...new Set(summary.stops.map(kindOf))]) {
    const entry = add(byId("state-key"), "span");
    const pen = add(entry, "canvas", undefined, { width: 24, height: 10 }).getContext("2d");
    pen.fillStyle = statePattern(pen, state);
    pen.fillRect(0, 0, 24, 10);
    entry.append(STATE_WORDS[state].slice(2) + (state === "needless" ? " stop" : ""));
    byId("state-key").append(" ");
  }
  if (summary.odd) add(byId("state-key"), "span", "▔ true exit");
}

function stepEvent(direction) {
  const next = direction > 0 ? EVENTS.find(([at]) => at > viewer.pinned) : EVENTS.findLast(([at]) => at < viewer.pinned);
  if (next) viewer.pin(...next);
}

// Each button's keys, and what it does.
const ACTIONS = {
  "previous-frame": [["ArrowLeft"], () => viewer.step(-1)],
  "next-frame": [["ArrowRight"], () => viewer.step(1)],
  "previous-event": [["p"], () => stepEvent(-1)],
  "next-event": [["n"], () => stepEvent(1)],
  link: [[], showLink],
  play: [[" "], () => viewer.play()],
  "zoom-in": [["+", "="], () => viewer.timeline.zoom(3)],
  "zoom-out": [["-"], () => viewer.timeline.zoom(1 / 3)],
  "zoom-all": [["0"], () => viewer.timeline.zoom(1e-9)],
};
Object.entries(ACTIONS).forEach(([id, [, action]]) => (byId(id).onclick = action));
document.onkeydown = (event) => {
  const pressesControl = event.target.matches(event.key === " " ? "button, summary, input" : "#address");
  const found = Object.values(ACTIONS).find(([keys]) => keys.includes(event.key));
  if (!found || pressesControl || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  found[1]();
};

showTitle(summary.input, `with ${data.model}`);
byId("source").textContent = [summary.path, summary.topic].filter(Boolean).join(" · ");
// Only the fleet's page knows that it is there: a report may have been copied away from it.
byId("back").hidden = location.search !== "?fleet";
byId("viewer").classList.toggle("with-map", HAS_MAP);
for (const [id, count, noun] of [["stops", figures.stops, "stop"], ["events", figures.alarms, "alarm"]]) {
  if (count) add(byId("jumps"), "button", `${counted(count, noun)} ↓`).onclick = () => byId(id).closest("section").scrollIntoView();
}
byId("verdict").className = summary.verdict.level;
byId("verdict").textContent = STATE_WORDS[summary.verdict.level][0] + " " + summary.verdict.text;
byId("previous-event").disabled = byId("next-event").disabled = !EVENTS.length;
summary.notes.forEach((note) => add(byId("notes"), "li", note));
showFigures();
showGlossary([
  ["ODD", ODD_WORDS],
  ["γ (gamma)", `The score under which a pixel counts as uncertain; here it is ${show(settings.gamma)}. Uncertain pixels are hatched.`],
  ...(isKnown(figures.stops) ? [["Stop", STOP_WORDS], ["Probably needless", NEEDLESS_WORDS], ["Ground map", "The ground round the robot from above, with ahead at the top. The robot drives only over what it has seen to be free."]] : []),
  ["Alarm", "A signal stayed past its limit, so the robot is leaving the ODD or is out of it. One bad frame raises no alarm."],
  ["No verdict", "The monitor cannot judge: it is starting, or the camera is silent or faulty. The robot stops, as in an alarm."],
  ...MEASURED.filter((lane) => lane.explanation).map((lane) => [lane.title, lane.explanation]),
]);
showStops(goTo);
showStretches(goTo);
showWorst();
showStateKey();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showStateKey);
if (summary.curves) showCurves(summary.curves);
onhashchange = () => viewer.open(location.hash, moments[EVENTS[0]?.[0] ?? moments.length >> 1].time);
onhashchange();

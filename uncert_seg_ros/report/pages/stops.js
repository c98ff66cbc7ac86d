const STOPS_AT_ONCE = 20;
const kindOf = (stop) => (stop.needless ? "needless" : "stop");
const momentOfStop = (stop) => momentAt(stop.time);

function whatTheRobotDid({ needless, driven, blind }) {
  if (blind) return "The robot could not judge its way here, so the stop was needed.";
  if (!isKnown(driven)) return "Without odometry, nothing tells whether this stop was needed.";
  if (needless) return `The recorded robot drove on through this place. It covered ${inUnit(driven, "metres")} while the limit was 0.`;
  return needless === false ? `The recorded robot halted here too. It covered ${inUnit(driven, "metres")} while the limit was 0.` : `The robot drove ${inUnit(driven, "metres")} with a limit of 0, but the odometry ends too soon to call the stop needless.`;
}

function addStop(list, stop, goTo) {
  const entry = add(add(list, "article"), "button", undefined, { className: "entry" }), [index, notice] = momentOfStop(stop), moment = moments[lastInView(index)];
  const canvas = add(entry, "canvas", undefined, { hidden: true }), text = add(entry, "span"), head = add(text, "span", undefined, { className: "bar" });
  badge(head, kindOf(stop));
  add(head, "b", `${clock(stop.start)}, for ${UNITS.seconds(stop.seconds)}`);
  add(head, "span", (isKnown(stop.travelled) ? `${stop.travelled.toFixed(0)} m into the drive, ` : "") + `limit_reason ${stop.limit_reason}`, { className: "quiet" });
  add(head, "span", "Show ›", { className: "action" });
  const why = add(text, "span", undefined, { className: "line" }), others = Object.keys(stop.causes).filter((name) => name !== stop.limit_reason);
  add(why, "b", capital(data.causes[stop.limit_reason]));
  why.append(`. ${capital(stop.reason)}.` + (others.length ? ` For a shorter time also ${others.map((name) => data.causes[name]).join(", and ")}.` : ""));
  add(text, "span", whatTheRobotDid(stop), { className: "line quiet" });
  entry.onclick = () => goTo(entry, [index, notice], HAS_MAP ? "free" : "labels");
  if (!notice && moment.camera) composed(moment, "camera", []).then((pixels) => (put(canvas, pixels), drawPlace(canvas, moment), (canvas.hidden = false)));
}

function listStops(stops, count, goTo) {
  const list = byId("stop-list");
  list.replaceChildren();
  stops.slice(0, count).forEach((stop) => addStop(list, stop, goTo));
  if (stops.length > count) add(list, "button", `Show more (${stops.length - count} left)`).onclick = () => listStops(stops, 3 * count, goTo);
  else if (data.unlisted.stops) add(list, "p", `${data.unlisted.stops} shorter ones are in summary.json.`);
}

function showStops(goTo) {
  const part = byId("stops"), byTime = [...summary.stops].sort((a, b) => a.start - b.start);
  byId("stop-count").textContent = !isKnown(figures.stops)
    ? "This replay has no speed limit, as it lacks the camera's geometry. The robot would stop in each alarm, and without a verdict."
    : !figures.stops ? "None: after start-up, the speed limit never fell to 0."
    : `${counted(figures.stops, "stop")}, with a speed limit of 0 for ${UNITS.seconds(figures.standstill_seconds)} in all. The causes, by their time:`;
  if (!byTime.length) return;
  showCauses((parent, stop) => {
    const link = add(parent, "button", `The longest: at ${clock(stop.start)} ›`, { className: "link", onclick: () => goTo(link, momentOfStop(stop), HAS_MAP ? "free" : "labels") });
  });
  const orders = { "In order": byTime, "Longest first": summary.stops, ...(figures.needless_stops && { "Probably needless": byTime.filter((stop) => stop.needless) }) };
  const bar = add(part, "div", undefined, { className: "bar", hidden: byTime.length < 2 });
  add(part, "div", undefined, { id: "stop-list" });
  for (const [title, stops] of Object.entries(orders)) {
    add(bar, "button", title).onclick = ({ target }) => {
      [...bar.children].forEach((button) => button.setAttribute("aria-pressed", button === target));
      listStops(stops, STOPS_AT_ONCE, goTo);
    };
  }
  bar.firstChild.click();
  if (!figures.needless_stops) return;
  add(part, "p", "To teach the model, collect the frames of the needless stops:");
  add(part, "code", `${data.commands.harvest} --needless-stops ${data.commands.result} --out needless_${data.commands.tag}`);
}

const ALARM_LAG = 0.5;
const stretches = [
  ...summary.events,
  ...summary.doubts.map((doubt) => ({ ...doubt, state: "unknown" })),
  ...(summary.odd?.missed ?? []).map(([start, end]) => ({ start, end, state: "missed", reasons: [], reason: "the ODD was left here, and the monitor raised no alarm" })),
].sort((a, b) => a.start - b.start);
const falseAlarms = new Map(); // each with the place of its commands

// A gap starts at the last good frame, which is not what its entry is about.
const momentOf = (stretch) => momentAt(stretch.is_gap ? (stretch.start + stretch.end) / 2 : stretch.start);

function stretchFlags(alarm) {
  const start = Math.max(0, Math.floor(10 * (alarm.start - ALARM_LAG)) / 10).toFixed(1);
  return `--start ${start} --end ${(Math.floor(100 * (alarm.last_cause ?? alarm.end)) / 100 + 0.01).toFixed(2)}`;
}

// Each command starts from the file that the one before it wrote, so the last holds them all.
// A file's name tells its alarms, so to run the commands again after one more tick loses nothing.
function showWidening() {
  const alarms = [...falseAlarms.keys()].sort((a, b) => a.start - b.start);
  let [model, out, sum] = [data.commands.model, "", 0];
  const commands = alarms.map((alarm, step) => {
    out = `widened_${data.commands.tag}_${alarm.frame}${step ? "_" + sum.toString(36) : ""}.onnx`;
    const words = [data.commands.calibrate, model, stretchFlags(alarm), "--out", out];
    [model, sum] = [`--model=${out}`, (sum * 1000003 + alarm.frame + 1) % 2147483647];
    return words.join(" ");
  });
  const which = `${alarms.length > 1 ? "alarms" : "alarm"} at ${new Intl.ListFormat("en").format(alarms.map(({ start }) => clock(start)))}`;
  for (const widening of falseAlarms.values()) {
    widening.replaceChildren();
    add(widening, "p", `This widens the calibration by the ${which}. Then use ${out}.`);
    add(widening, "code", commands.join(" &&\n"));
    add(widening, "p", "For another drive's false alarms, replay that drive with the widened model first.", { className: "quiet" });
  }
}

function addAdvice(parent, alarm) {
  const advice = add(parent, "details"), signals = alarm.reasons.map(({ signal }) => signal);
  add(advice, "summary", "What to do");
  add(advice, "p", "If the labels are poor, collect the frames for training.");
  add(advice, "code", `${data.commands.harvest} ${stretchFlags(alarm)} --out harvested_${data.commands.tag}_${alarm.frame}`);
  if (!signals.some((name) => data.widens[name])) return add(advice, "p", "The model cannot see here, so a wider calibration would not help.");
  const choice = add(advice, "label"), box = add(choice, "input", undefined, { type: "checkbox" });
  choice.append("This is a false alarm: the labels are good, and the scene belongs to my ODD.");
  if (!signals.every((name) => data.widens[name])) add(advice, "p", "In some of this stretch the model cannot see. A wider calibration will not help there.");
  const widening = add(advice, "div", undefined, { className: "widening" });
  box.onchange = () => {
    widening.replaceChildren();
    falseAlarms[box.checked ? "set" : "delete"](alarm, widening);
    showWidening();
  };
}

function showStretches(goTo) {
  const list = byId("events");
  for (const stretch of stretches) {
    const article = add(list, "article"), entry = add(article, "button", undefined, { className: "entry" });
    const head = add(entry, "span", undefined, { className: "bar" });
    badge(head, stretch.state);
    add(head, "b", `${clock(stretch.start)} to ${clock(stretch.end)}`);
    add(head, "span", "Show ›", { className: "action" });
    for (const { time, reason } of stretch.reasons.length ? stretch.reasons : [{ time: stretch.start, reason: stretch.reason }]) {
      add(entry, "span", `${clock(time)}: ${reason}`, { className: "line" });
    }
    entry.onclick = () => goTo(entry, momentOf(stretch));
    if (summary.events.includes(stretch)) addAdvice(article, stretch);
  }
  const unlisted = data.unlisted.events + data.unlisted.doubts;
  if (unlisted) add(list, "p", `${unlisted} shorter ones are in summary.json.`);
  if (!stretches.length) add(list, "p", "None.");
}

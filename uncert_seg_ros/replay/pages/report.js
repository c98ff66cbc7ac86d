const { summary, points, pictures } = data;
const { figures, events } = summary;
const COLOURS = { in_odd: "#1e824c", unknown: "#696e78", leaving_odd: "#b87300", out_of_odd: "#c82828" };
const LEFT = 130, canvas = byId("timeline"), span = Math.max(figures.duration, 0.1);
const xOf = (time) => LEFT + ((canvas.width - LEFT - 20) * time) / span;
const jpeg = (content) => "data:image/jpeg;base64," + content;
const nearest = (rows, time) =>
  rows.reduce((best, row) => (Math.abs(row[0] - time) < Math.abs(best[0] - time) ? row : best));
let cursor = 0;

function showVerdict() {
  document.title = byId("title").textContent = summary.input + (summary.topic ? " · " + summary.topic : "");
  const inside = `${percent(figures.in_odd_share)} of ${figures.frames} frames in the ODD.`;
  let state = "in_odd", text = "No alarm. " + inside;
  if (events.length) {
    state = "out_of_odd";
    const times = figures.alarms === 1 ? "once, at" : `${figures.alarms} times, first at`;
    text = `Left the ODD ${times} ${clock(events[0].start)}: ${events[0].reason}. ${inside}`;
  } else if (figures.unknown_share > 0.5) {
    state = "unknown";
    text = `No verdict for most of the drive: ${points.findLast((point) => point[1] === 1)[4]}.`;
  }
  byId("verdict").textContent = text;
  byId("verdict").style.background = COLOURS[state];
  summary.notes.forEach((note) => add(byId("notes"), "li", note));
}

function line(pen, colour, vertices) {
  pen.strokeStyle = colour;
  pen.beginPath();
  vertices.forEach(([x, y]) => pen.lineTo(x, y));
  pen.stroke();
}

function drawSignal(pen, title, column, top, least, limit) {
  const known = points.filter((point) => point[column] !== null);
  const most = Math.max(least, ...known.map((point) => point[column]));
  const yOf = (value) => top + 70 * (1 - value / most);
  pen.fillStyle = "#f2f4f7";
  pen.fillRect(LEFT, top, xOf(span) - LEFT, 70);
  pen.fillStyle = "#59626d";
  pen.fillText(title, 0, top + 40);
  pen.fillText(most.toFixed(2), LEFT - 34, top + 10);
  pen.fillText("0", LEFT - 14, top + 70);
  if (limit) line(pen, "#e39a9a", [[LEFT, yOf(limit)], [xOf(span), yOf(limit)]]);
  line(pen, "#24569b", known.map((point) => [xOf(point[0]), yOf(point[column])]));
}

function drawTimeline() {
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.font = "13px system-ui, sans-serif";
  // The worst state is drawn last, so that a short alarm shows in a long drive.
  data.states.forEach((state, rank) => {
    pen.fillStyle = COLOURS[state];
    points.forEach(([time, own], index) => {
      const end = points[index + 1]?.[0] ?? span;
      if (own === rank) pen.fillRect(xOf(time), 4, xOf(end) - xOf(time) + 1, 24);
    });
  });
  pen.fillStyle = "#1d232a";
  (summary.odd?.exits ?? []).forEach(([a, b]) => pen.fillRect(xOf(a), 31, xOf(b) - xOf(a) + 1, 5));
  pen.fillStyle = "#59626d";
  pen.fillText("state", 0, 20);
  if (summary.odd) pen.fillText("true exits", 0, 38);
  for (let tick = 0; tick <= 5; tick++) pen.fillText(clock((span * tick) / 5), xOf((span * tick) / 5) - 22, 222);
  drawSignal(pen, "novelty", 3, 46, 1.2, 1);
  drawSignal(pen, "uncertain fraction", 2, 130, 0.3);
  line(pen, "#1d232a", [[xOf(cursor), 0], [xOf(cursor), 204]]);
}

function moveTo(time) {
  cursor = Math.min(span, Math.max(0, time));
  const [, state, fraction, novelty, reason] = nearest(points, cursor);
  const [taken, frame, picture] = nearest(pictures, cursor);
  byId("cursor-picture").src = jpeg(picture);
  byId("cursor-caption").textContent = `frame ${frame}, at ${clock(taken)}`;
  byId("cursor-text").textContent =
    `${clock(cursor)}  ${data.states[state]}\n${reason}\nnovelty ${show(novelty)}, uncertain ${percent(fraction)}`;
  drawTimeline();
}

function drawCurve(title, xs, ys) {
  const figure = add(byId("curves"), "figure");
  add(figure, "h2", title);
  const plot = Object.assign(add(figure, "canvas"), { width: 240, height: 240 }), pen = plot.getContext("2d");
  for (let step = 0; step <= 240; step += 60) {
    line(pen, "#d5d9df", [[step, 0], [step, 240]]);
    line(pen, "#d5d9df", [[0, step], [240, step]]);
  }
  line(pen, "#24569b", xs.map((x, index) => [240 * x, 240 * (1 - ys[index])]));
  add(figure, "figcaption", "both axes 0 to 1");
}

function showTables() {
  const rows = events.map((e) => [clock(e.start), clock(e.end), e.frame, e.state, e.signal, e.reason]);
  fillTable(byId("events"), rows.length ? ["From", "To", "Frame", "Worst state", "Signal", "Reason"] : ["None"], rows)
    .forEach((row, index) => (row.onclick = () => (moveTo(events[index].start), canvas.focus())));
  fillTable(byId("figures"), ["Figure", "Value"], Object.entries(figures));
  fillTable(byId("classes"), ["Class", "Share of pixels", "Uncertain", "IoU"],
    summary.classes.map((c) => [c.name, percent(c.share), percent(c.uncertain), c.iou]));
  fillTable(byId("settings"), ["Setting", "Value"], Object.entries(summary.settings));
}

showVerdict();
showTables();
for (const { time, frame, status, picture } of data.worst) {
  const figure = add(byId("worst"), "figure");
  Object.assign(add(figure, "img"), { src: jpeg(picture), alt: `frame ${frame}` });
  add(figure, "figcaption",
    `frame ${frame}, at ${clock(time)}: novelty ${show(status.novelty)}, uncertain ${percent(status.uncertain_fraction)}`);
}
if (summary.curves) {
  const curves = summary.curves;
  drawCurve("ROC", curves.false_positive_rate, curves.recall);
  drawCurve("Precision against recall", curves.recall, curves.precision);
  drawCurve("F0.5 against p(a,c)", curves.p_ac, curves.f05);
  drawCurve("A_MD against p(a,c)", curves.p_ac, curves.a_md);
}
canvas.onpointermove = (event) =>
  moveTo(((event.offsetX * canvas.width) / canvas.clientWidth - LEFT) / (xOf(span) - LEFT) * span);
canvas.onkeydown = (event) => moveTo(cursor + (span / 100) * ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0));
moveTo(events.length ? events[0].start : 0);

const { summary, series } = data;
const { figures, settings } = summary;
const MEASURED = data.lanes
  .filter(({ key }) => series[key]?.some(isKnown) || data.frames.some((frame) => isKnown(frame.values[key])))
  .map((lane) => ({ ...lane, limit: summary.limits[lane.key] }));
const LANES = MEASURED.filter((lane) => lane.is_plotted && !lane.within);
const [BEGIN, END] = [summary.start, summary.start + figures.duration];

const colour = (name) => getComputedStyle(document.body).getPropertyValue("--" + name).trim();

// The index of the first of `count` rising times that is at least `time`.
function firstFrom(count, timeAt, time) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timeAt(middle) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function stroke(pen, style, vertices, dashes = []) {
  pen.strokeStyle = style;
  pen.setLineDash(dashes);
  pen.beginPath();
  vertices.forEach((vertex, index) => vertex && pen[vertices[index - 1] ? "lineTo" : "moveTo"](...vertex));
  pen.stroke();
}

function statePattern(pen, state) {
  const tile = Object.assign(document.createElement("canvas"), { width: 8, height: 8 }), brush = tile.getContext("2d");
  brush.fillStyle = colour(state) + (["stop", "needless"].includes(state) ? "66" : "");
  const marks = { in_odd: [], stop: [], needless: [[[0, 0], [8, 8]]], unknown: [[[4, 3], [4, 5]]], leaving_odd: [[[0, 8], [8, 0]]], out_of_odd: [[[0, 8], [8, 0]], [[0, 0], [8, 8]]] };
  brush.fillRect(0, 0, 8, 8);
  brush.lineWidth = state === "unknown" ? 2 : 1;
  marks[state].forEach((mark) => stroke(brush, colour("card"), mark));
  return pen.createPattern(tile, "repeat");
}

class Timeline {
  static LEFT = 50;
  static STATES = 42;
  static LANE = 60;

  constructor(canvas, onPoint, onPin) {
    this.canvas = canvas;
    this.span = Math.max(figures.duration, 0.1);
    [this.from, this.to, this.cursor] = [BEGIN, BEGIN + this.span, BEGIN];
    canvas.style.height = Timeline.STATES + LANES.length * Timeline.LANE + 22 + "px";
    const timeOf = (event) => this.from + ((event.offsetX - Timeline.LEFT) / this.width) * (this.to - this.from);
    const hasMoved = (event) => Math.hypot(event.clientX - this.drag.x, event.clientY - this.drag.y) > 8;
    canvas.onpointerdown = (event) => (this.drag = { x: event.clientX, y: event.clientY, from: timeOf(event) });
    canvas.onpointermove = (event) => {
      if (this.drag) this.drag.moved ||= hasMoved(event);
      if (event.pointerType === "mouse") {
        if (this.drag) this.drag.to = timeOf(event);
        onPoint(timeOf(event));
      } else if (this.drag?.moved) {
        // A finger moves the window, never the frame.
        const shift = this.drag.from - timeOf(event);
        this.showWindow(this.from + shift, this.to + shift);
      }
    };
    canvas.onpointerup = (event) => {
      const drag = this.drag, moved = drag && (drag.moved || hasMoved(event));
      this.drag = null;
      if (drag && !moved) onPin(timeOf(event));
      else if (isKnown(drag?.to)) this.showWindow(...[drag.from, timeOf(event)].sort((a, b) => a - b));
    };
    canvas.onpointercancel = canvas.onpointerleave = () => ((this.drag = null), onPoint(null));
    new ResizeObserver(() => this.paint()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.paint());
  }

  get width() { return this.canvas.clientWidth - Timeline.LEFT - 6; }

  x(time) { return Timeline.LEFT + (this.width * (time - this.from)) / (this.to - this.from); }

  showWindow(from, to) {
    const length = Math.min(this.span, Math.max(to - from, 0.5));
    this.from = Math.max(BEGIN, Math.min(from, BEGIN + this.span - length));
    this.to = this.from + length;
    this.paint();
  }

  zoom(factor) {
    const half = (this.to - this.from) / factor / 2;
    this.showWindow(this.cursor - half, this.cursor + half);
  }

  point(time, follow) {
    this.cursor = time;
    if (follow && (time < this.from || time > this.to)) this.zoom(1);
    if (!this.backdrop) return;
    const pen = this.canvas.getContext("2d"), height = this.canvas.clientHeight - 18;
    pen.putImageData(this.backdrop, 0, 0);
    if (isKnown(this.drag?.to)) {
      pen.fillStyle = "#8884";
      pen.fillRect(this.x(this.drag.from), 0, this.x(this.drag.to) - this.x(this.drag.from), height);
    }
    if (time >= this.from && time <= this.to) stroke(pen, colour("text"), [[this.x(time), 0], [this.x(time), height]]);
  }

  paint() {
    const { canvas } = this, pen = canvas.getContext("2d", { willReadFrequently: true });
    if (this.width <= 0) return;
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.ceil(side * devicePixelRatio));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    const at = (time) => firstFrom(series.time.length, (index) => series.time[index], time);
    const visible = series.time.map((_, index) => index).slice(Math.max(0, at(this.from) - 1), at(this.to) + 1);
    pen.fillStyle = colour("page");
    LANES.forEach((_, row) => pen.fillRect(0, Timeline.STATES + row * Timeline.LANE, canvas.clientWidth, Timeline.LANE - 3));
    this.paintAxis(pen);
    LANES.forEach((lane, row) => this.paintLane(pen, lane, Timeline.STATES + row * Timeline.LANE, visible));
    this.clipped(pen, () => this.paintStates(pen, visible));
    this.backdrop = pen.getImageData(0, 0, canvas.width, canvas.height);
    byId("window").textContent = `${clock(this.from)} to ${clock(this.to)}`;
    this.point(this.cursor, false);
  }

  clipped(pen, draw) {
    pen.save();
    pen.beginPath();
    pen.rect(Timeline.LEFT, 0, this.width + 3, this.canvas.clientHeight);
    pen.clip();
    draw();
    pen.restore();
  }

  paintAxis(pen) {
    const steps = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
    const least = ((this.to - this.from) * 70) / this.width, bottom = this.canvas.clientHeight;
    const step = steps.find((seconds) => seconds >= least) ?? 3600 * Math.ceil(least / 3600);
    pen.fillStyle = colour("quiet");
    pen.fillText("State", 0, 24);
    for (let tick = Math.ceil(this.from / step); tick * step <= this.to; tick++) {
      const x = this.x(tick * step), text = clock(tick * step, step < 1 ? 1 : 0), wide = pen.measureText(text).width;
      stroke(pen, colour("rule"), [[x, Timeline.STATES], [x, bottom - 18]]);
      pen.fillText(text, Math.min(x - wide / 2, this.canvas.clientWidth - wide), bottom - 4);
    }
  }

  paintStates(pen, visible) {
    const fill = (from, to, top = 10, height = 20) => pen.fillRect(this.x(from), top, Math.max(2, this.x(to) - this.x(from) + 0.5), height);
    // The worst state is drawn last, so that a short alarm shows in a long drive.
    data.states.forEach((state, rank) => {
      pen.fillStyle = statePattern(pen, state);
      let start = null;
      for (const index of visible) {
        if (series.state[index] !== rank) continue;
        start ??= series.time[index];
        if (series.state[index + 1] === rank && index !== visible.at(-1)) continue;
        fill(start, series.time[index + 1] ?? END);
        start = null;
      }
    });
    pen.fillStyle = statePattern(pen, "unknown");
    data.gaps.forEach(([start, end]) => fill(start, end));
    pen.fillStyle = colour("text");
    (summary.odd?.exits ?? []).forEach(([from, to]) => fill(from, to, 3, 4));
    pen.fillStyle = colour("quiet");
    data.frames.forEach((frame) => pen.fillRect(this.x(frame.time), 32, 1, 4));
  }

  paintStops(pen, top, height) {
    const styles = ["stop", "needless"].map((kind) => statePattern(pen, kind));
    for (const [start, end, needless] of data.stop_spans) {
      pen.fillStyle = styles[+Boolean(needless)];
      pen.fillRect(this.x(start), top, Math.max(2, this.x(end) - this.x(start)), height);
    }
  }

  paintLane(pen, { key, title, limit, unit }, top, visible) {
    const format = (value) => (unit === "number" ? value.toFixed(2) : inUnit(value, unit)), standstill = ["speed", "metres"].includes(unit) ? 0 : null;
    const second = MEASURED.find(({ within }) => within === key), keys = second ? [key, second.key] : [key];
    const known = [...keys.flatMap((name) => visible.map((index) => series[name][index])), limit, standstill].filter(isKnown);
    if (key === "speed_limit") this.clipped(pen, () => this.paintStops(pen, top + 17, Timeline.LANE - 22));
    const [low, high] = [Math.min, Math.max].map((pick) => known.reduce((a, b) => pick(a, b), known[0] ?? 0));
    const y = (value) => top + 19 + (Timeline.LANE - 29) * (high > low ? (high - value) / (high - low) : 0.5);
    pen.fillStyle = colour("text");
    pen.fillText(title + (second ? `, and ${second.title.toLowerCase()} (dotted)` : "") + (isKnown(limit) ? `, limit ${format(limit)}` : ""), Timeline.LEFT + 4, top + 13);
    pen.fillStyle = colour("quiet");
    for (const value of new Set([low, high])) pen.fillText(format(value), 2, y(value) + 4);
    const gapEnds = new Set(data.gaps.map(([, end]) => end.toFixed(3)));
    const [vertices, dotted] = keys.map((name) => visible.flatMap((index) => {
      const [time, value] = [series.time[index], series[name][index]], vertex = isKnown(value) && [this.x(time), y(value)];
      return gapEnds.size && gapEnds.has(time.toFixed(3)) ? [false, vertex] : [vertex];
    }));
    this.clipped(pen, () => {
      if (isKnown(limit)) stroke(pen, colour("out_of_odd"), [[this.x(this.from), y(limit)], [this.x(this.to), y(limit)]], [5, 4]);
      if (dotted) stroke(pen, colour("text"), dotted, [2, 2]);
      stroke(pen, colour("line"), vertices);
      pen.fillStyle = colour("line");
      vertices.forEach((vertex, index) => {
        if (vertex && !vertices[index - 1] && !vertices[index + 1]) pen.fillRect(vertex[0] - 1.5, vertex[1] - 1.5, 3, 3);
      });
    });
  }
}

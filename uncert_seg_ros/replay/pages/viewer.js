const VOID = 255, WHITE = [255, 255, 255], CERTAIN_ERROR = [255, 235, 0];
const hasTruth = frames.some((frame) => frame.truth);
const VIEWS = { camera: "Camera", labels: "Labels", doubt: "Doubt", ...(hasTruth && { truth: "Truth", errors: "Errors" }) };

async function pixelsOf(content, kind) {
  if (!content) return null;
  const image = Object.assign(new Image(), { src: `data:image/${kind};base64,${content}` });
  await image.decode();
  const pen = new OffscreenCanvas(image.width, image.height).getContext("2d", { willReadFrequently: true });
  pen.drawImage(image, 0, 0);
  return pen.getImageData(0, 0, image.width, image.height);
}

// The frame in a view, or null if it has no picture.
async function composed(frame, view) {
  const [camera, ...planes] = await Promise.all([
    pixelsOf(frame.camera, "jpeg"), ...[frame.labels, frame.doubt, frame.truth].map((plane) => pixelsOf(plane, "png")),
  ]);
  if (!camera || view === "camera") return camera;
  const pixels = camera.data, [labels, doubt, truth] = planes.map((plane) => plane?.data);
  for (let at = 0; at < pixels.length; at += 4) {
    const known = truth && truth[at] !== VOID, wrong = known && truth[at] !== labels[at];
    let paint, weight = 0.55;
    if (view === "labels") paint = doubt[at] ? WHITE : data.colours[labels[at]];
    else if (view === "truth") paint = known && data.colours[truth[at]];
    else if (view === "doubt") paint = doubt[at] && WHITE;
    else if (wrong) [paint, weight] = doubt[at] ? [WHITE, 0.55] : [CERTAIN_ERROR, ((at / 4) % camera.width + Math.floor(at / 4 / camera.width)) % 6 < 4 ? 0.9 : 0];
    for (let channel = 0; channel < 3; channel++) {
      pixels[at + channel] = paint ? pixels[at + channel] * (1 - weight) + paint[channel] * weight : pixels[at + channel] * 0.6;
    }
  }
  return camera;
}

function put(canvas, pixels) {
  if (pixels) [canvas.width, canvas.height] = [pixels.width, pixels.height];
  const pen = canvas.getContext("2d");
  if (pixels) return pen.putImageData(pixels, 0, 0);
  pen.clearRect(0, 0, canvas.width, canvas.height);
  Object.assign(pen, { fillStyle: "#fff", font: "16px system-ui, sans-serif", textAlign: "center" });
  pen.fillText("This frame has no picture", canvas.width / 2, canvas.height / 2);
}

function showKey(frame, view) {
  const classes = summary.classes.map(({ name }, index) => [name, data.colours[index]]);
  const entries = {
    camera: [],
    labels: [...classes, ["uncertain", WHITE]],
    doubt: [["uncertain: do not trust these pixels", WHITE]],
    truth: classes,
    errors: [["wrong, and certain (striped)", CERTAIN_ERROR], ["wrong, but marked uncertain", WHITE]],
  }[view];
  const key = byId("key");
  key.replaceChildren();
  if (["truth", "errors"].includes(view) && !frame.truth) return add(key, "span", "This frame has no true labels.");
  for (const [name, rgb] of entries) {
    const entry = add(key, "span");
    add(entry, "i").style.background = `rgb(${rgb})`;
    entry.append(name);
    key.append(" ");
  }
}

function showText(frame) {
  const moment = byId("moment");
  moment.replaceChildren();
  badge(moment, frame.state);
  add(moment, "b", clock(frame.time, 2));
  add(moment, "span", `frame ${frame.frame}` + (frame.name && `, ${frame.name}`));
  byId("reason").textContent = frame.reason;
  const rows = SIGNALS.filter(({ key }) => isKnown(frame[key])).map(({ key, title, limit, side, format }) => {
    const isPast = isKnown(limit) && side * (frame[key] - limit) > 0;
    return [title, format(frame[key]) + (isPast ? " ✕" : ""), isKnown(limit) ? (side > 0 ? "≤ " : "≥ ") + format(limit) : ""];
  });
  if (isKnown(frame.certain_errors)) rows.push(["Wrong, and certain", percent(frame.certain_errors), ""]);
  fillTable(byId("signals"), ["Signal", "Now", "Limit"], rows);
}

class Viewer {
  constructor() {
    [this.pinned, this.view, this.request] = [0, "labels", 0];
    this.timeline = new Timeline(
      byId("timeline"),
      (time) => this.playing || this.show(time === null ? this.pinned : this.nearest(time), false),
      (time) => this.pin(this.nearest(time)),
    );
    for (const [view, title] of Object.entries(VIEWS)) {
      add(byId("views"), "button", title, { id: "view-" + view }).onclick = () => this.switchTo(view);
    }
  }

  nearest(time) {
    const after = Math.min(frames.length - 1, firstFrom(frames.length, (index) => frames[index].time, time));
    return after && time - frames[after - 1].time < frames[after].time - time ? after - 1 : after;
  }

  get link() { return `#frame=${frames[this.pinned].frame}&view=${this.view}`; }

  // The text is set with the picture, never before it, so that the two are always of one frame.
  async show(index, follow) {
    const request = ++this.request, frame = frames[index], view = this.view;
    this.timeline.point(frame.time, follow);
    const pixels = await composed(frame, view);
    if (request !== this.request) return;
    put(byId("picture"), pixels);
    Object.assign(byId("picture").dataset, { frame: frame.frame, view });
    showText(frame);
    showKey(frame, view);
    Object.keys(VIEWS).forEach((name) => byId("view-" + name).setAttribute("aria-pressed", name === view));
  }

  pin(index, keepPlaying = false) {
    if (!keepPlaying) this.pause();
    this.pinned = Math.max(0, Math.min(frames.length - 1, index));
    byId("link").href = this.link;
    if (!keepPlaying) history.replaceState(null, "", this.link);
    return this.show(this.pinned, true);
  }

  switchTo(view) {
    this.view = view;
    if (!this.playing) this.pin(this.pinned);
  }

  open(hash, otherwise) {
    const asked = new URLSearchParams(hash.slice(1)), number = Number(asked.get("frame") ?? NaN);
    if (Object.hasOwn(VIEWS, asked.get("view"))) this.view = asked.get("view");
    const time = Number(asked.get("t") ?? NaN), index = firstFrom(frames.length, (at) => frames[at].frame, number);
    this.pin(Number.isFinite(number) ? index : this.nearest(Number.isFinite(time) ? time : otherwise));
  }

  pause() {
    this.playing = null;
    byId("play").textContent = "Play";
  }

  async play() {
    if (this.playing) return this.pin(this.pinned);
    const run = (this.playing = {});
    byId("play").textContent = "Pause";
    let index = this.pinned === frames.length - 1 ? 0 : this.pinned;
    for (; this.playing === run && index < frames.length; index++) {
      const seconds = Math.min(0.4, (frames[index + 1]?.time ?? 0) - frames[index].time);
      await Promise.all([this.pin(index, true), new Promise((done) => setTimeout(done, 1000 * seconds))]);
    }
    if (this.playing === run) this.pin(this.pinned);
  }
}

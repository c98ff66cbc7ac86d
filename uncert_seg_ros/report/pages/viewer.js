const colours = summary.classes.map((kind) => kind.colour);
const HAS_MAP = data.frames.some((frame) => frame.map);
const VIEWS = {
  camera: "Camera", labels: "Labels", doubt: "Doubt",
  ...(HAS_MAP && { free: "Free space" }),
  ...(data.frames.some((frame) => frame.truth) && { truth: "Truth", errors: "Errors" }),
};
// What the viewer can show: the frames that were kept, and each silence of the camera.
const moments = [
  ...data.frames,
  ...data.gaps.map(([start, end]) => ({
    time: start + settings.camera_timeout, start, end, isGap: true, state: "unknown", values: {},
    reason: `the camera is silent for ${(end - start).toFixed(1)} s, from ${clock(start)} to ${clock(end)}`,
  })),
].sort((a, b) => a.time - b.time);

function keyOf(moment, view) {
  const classes = summary.classes.map(({ name, colour }) => [name, colour]), place = moment.place?.length ? [["what ends the path", ringKey]] : [];
  const free = moment.outline ? [...place, ...FREE_SPACE_KEY] : [];
  return {
    camera: place,
    labels: [["uncertain", HATCH], ...free, ...classes],
    doubt: [["uncertain: do not trust these pixels", HATCH]],
    free,
    truth: classes,
    errors: [["wrong, and certain", YELLOW], ["wrong, but marked uncertain", HATCH]],
  }[viewOf(moment, view)];
}

function showPicture(moment, view, pixels) {
  const canvas = byId("picture"), pen = canvas.getContext("2d");
  if (pixels) put(canvas, pixels);
  else {
    pen.clearRect(0, 0, canvas.width, canvas.height);
    Object.assign(pen, { fillStyle: "#fff", font: `${canvas.width / 22}px system-ui, sans-serif`, textAlign: "center" });
    pen.fillText(moment.isGap ? "The camera sent no picture" : "This frame has no picture", canvas.width / 2, canvas.height / 2);
  }
  if (moment.outline && ["labels", "free"].includes(view)) drawFreeSpace(canvas, moment);
  if (["camera", "labels", "free"].includes(view)) drawPlace(canvas, moment);
  Object.assign(canvas.dataset, { frame: moment.frame ?? "none", view });
  showKey(byId("key"), keyOf(moment, view));
  if (viewOf(moment, view) !== view) byId("key").prepend("This frame has no true labels, so these are the model's. ");
  if (view === "free" && !moment.outline) byId("key").textContent = "This frame has no free space.";
  Object.keys(VIEWS).forEach((name) => byId("view-" + name).setAttribute("aria-pressed", name === view));
}

const MAP_WORDS = { place: "what ends the path", path: "clear path", unknown_thing: "unknown thing" };

function showMap(moment, [pixels, entries]) {
  put(byId("map"), pixels ?? new ImageData(1, 1));
  byId("map-scale").textContent = pixels ? `Map, ${Math.round(moment.metres)} m across` : "No map here";
  showKey(byId("map-key"), (entries ?? []).map(([name, rgb]) => [MAP_WORDS[name] ?? name, rgb]));
}

const isInView = (moment) => moment.place?.[0]?.every((share) => 0.02 < share && share < 0.98);

// What stops the robot has often left the picture. This is the last moment that still shows it.
function lastInView(index) {
  const { cause, time, place } = moments[index];
  if (!place || ["clear", "odd", "unseen"].includes(cause)) return index;
  for (let at = index; moments[at]?.cause === cause && time - moments[at].time < 3; at--) if (isInView(moments[at])) return at;
  return index;
}

function showText(moment, notice) {
  const heading = byId("moment");
  heading.replaceChildren();
  if (moment.is_stopped && moment.state === "in_odd") badge(heading, "stop");
  else badge(heading, moment.state);
  add(heading, "b", clock(moment.time, 2));
  add(heading, "span", moment.isGap ? "no frame" : `frame ${moment.frame}` + (moment.name && `, ${moment.name}`), { className: "quiet" });
  byId("reason").textContent = moment.reason;
  const detail = moment.limit_text === moment.reason ? "" : `: ${moment.limit_text}`;
  byId("speed").textContent = isKnown(moment.values.speed_limit) ? `Speed limit ${inUnit(moment.values.speed_limit, "speed")}${detail}` : "";
  if (moment.is_stopped && moment.cause !== "odd" && moment.place?.length && !isInView(moment)) byId("speed").append(". That place is outside the picture: see the map.");
  const earlier = lastInView(moments.indexOf(moment));
  if (moments[earlier] !== moment) add(byId("speed"), "button", `See it ${(moment.time - moments[earlier].time).toFixed(1)} s earlier`, { className: "link", onclick: () => viewer.pin(earlier) });
  Object.assign(byId("notice"), { textContent: notice, hidden: !notice });
  const rows = MEASURED.map(({ key, title, unit, limit, low_is_bad, when_empty }) => {
    const value = moment.values[key], isPast = isKnown(limit) && isKnown(value) && (low_is_bad ? value < limit : value > limit);
    return [
      title,
      (cell) => add(cell, "span", inUnit(value, unit, when_empty) + (isPast ? " ✕" : ""), { className: isPast ? "worse" : "" }),
      isKnown(limit) ? (low_is_bad ? "≥ " : "≤ ") + inUnit(limit, unit) : " ",
    ];
  });
  fillTable(byId("signals"), ["", "Now", "Limit"], rows);
}

// The moment to show for a time, and a notice if that is not the frame of this time.
function momentAt(time) {
  time = Math.max(BEGIN, Math.min(time, END));
  const after = Math.min(moments.length - 1, firstFrom(moments.length, (index) => moments[index].time, time));
  const gap = [after - 1, after].find((index) => moments[index]?.isGap && moments[index].start < time && time < moments[index].end);
  if (isKnown(gap)) return [gap, ""];
  const [first, second] = [moments[after - 1], moments[after]];
  const index = first && time - first.time < second.time - time ? after - 1 : after, away = moments[index].time - time;
  const neighbour = moments[index - Math.sign(away)] ?? moments[index];
  const step = Math.abs((neighbour.time - moments[index].time) / (neighbour.frame - moments[index].frame));
  if (!(Math.abs(away) > step / 2)) return [index, ""];
  const state = data.states[series.state[Math.max(0, firstFrom(series.time.length, (at) => series.time[at], time + 1e-3) - 1)]];
  const where = `${Math.abs(away).toFixed(Math.abs(away) < 1 ? 2 : 1)} s ${away < 0 ? "earlier" : "later"}`;
  return [index, `The page does not keep the frame at ${clock(time, 2)} (${STATE_WORDS[state].slice(2)}). This one is ${where}.`];
}

function momentNumbered(number) {
  const index = moments.findIndex((moment) => moment.frame >= number), found = index < 0 ? moments.length - 1 : index;
  return [found, moments[found].frame === number ? "" : `The page does not keep frame ${number}. This is frame ${moments[found].frame}.`];
}

function skipped(from, to) {
  const count = Math.abs(moments[to].frame - moments[from].frame) - 1;
  return count > 0 ? `Skipped ${counted(count, "frame")} that the page does not keep.` : "";
}

class Viewer {
  constructor() {
    [this.pinned, this.notice, this.view, this.request] = [0, "", summary.stops.length && HAS_MAP ? "free" : "labels", 0];
    this.timeline = new Timeline(
      byId("timeline"),
      (time) => this.playing || this.show(...(time === null ? [this.pinned, this.notice] : momentAt(time)), false),
      (time) => this.pin(...momentAt(time)),
    );
    for (const [view, title] of Object.entries(VIEWS)) {
      add(byId("views"), "button", title, { id: "view-" + view }).onclick = () => this.switchTo(view);
    }
  }

  get link() {
    const moment = moments[this.pinned];
    return (moment.isGap ? `#t=${moment.time.toFixed(3)}` : `#frame=${moment.frame}`) + `&view=${this.view}`;
  }

  // The text is set with the picture, never before it, so that the two are always of one frame.
  async show(index, notice, follow) {
    const request = ++this.request, moment = moments[index], view = this.view;
    this.timeline.point(moment.time, follow);
    const [pixels, map] = await Promise.all([composed(moment, view, colours), composedMap(moment, data.sketch)]);
    if (request !== this.request) return;
    showPicture(moment, view, pixels);
    showMap(moment, map ?? []);
    showText(moment, notice);
  }

  pin(index, notice = "", keepPlaying = false) {
    if (!keepPlaying) this.pause();
    [this.pinned, this.notice] = [index, notice];
    byId("linked").hidden = true;
    if (!keepPlaying) history.replaceState(null, "", this.link);
    return this.show(index, notice, true);
  }

  step(direction) {
    const next = this.pinned + direction;
    if (moments[next]) this.pin(next, skipped(this.pinned, next));
  }

  switchTo(view) {
    this.view = view;
    if (!this.playing) this.pin(this.pinned, this.notice);
  }

  open(hash, otherwise) {
    const asked = new URLSearchParams(hash.slice(1)), [number, time] = ["frame", "t"].map((name) => Number(asked.get(name) ?? NaN));
    if (Object.hasOwn(VIEWS, asked.get("view"))) this.view = asked.get("view");
    this.pin(...(Number.isFinite(number) ? momentNumbered(number) : momentAt(Number.isFinite(time) ? time : otherwise)));
  }

  pause() {
    this.playing = null;
    byId("play").textContent = "Play";
  }

  async play() {
    if (this.playing) return this.pin(this.pinned);
    const run = (this.playing = {}), first = this.pinned === moments.length - 1 ? 0 : this.pinned;
    byId("play").textContent = "Pause";
    for (let index = first; this.playing === run && index < moments.length; index++) {
      const seconds = Math.min(0.4, (moments[index + 1]?.time ?? 0) - moments[index].time);
      const shown = this.pin(index, index > first ? skipped(index - 1, index) : "", true);
      await Promise.all([shown, new Promise((done) => setTimeout(done, 1000 * seconds))]);
    }
    if (this.playing === run) this.pin(this.pinned);
  }
}

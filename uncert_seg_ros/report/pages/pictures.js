const VOID = 255, YELLOW = [255, 235, 0], FREE_SPACE = [0, 255, 170], PLACE = [255, 40, 40];
// A paint gives the colour of a pixel and how much of the picture it covers there.
const tint = (rgb, weight = 0.55, coat = [rgb, weight]) => () => coat;
const DIMMED = tint([0, 0, 0], 0.4);
// Stripes, since every flat colour looks like some class. The dark edge shows on a bright sky.
const STRIPES = [[[255, 255, 255], 1], [[255, 255, 255], 1], [[0, 0, 0], 1]], BARE = [[0, 0, 0], 0];
const HATCH = (x, y) => STRIPES[(x + y) % 8] ?? BARE;

async function pixelsOf(content, kind, size) {
  if (!content) return null;
  const image = Object.assign(new Image(), { src: `data:image/${kind};base64,${content}` });
  await image.decode();
  const { width, height } = size ?? image, pen = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  pen.imageSmoothingEnabled = false;
  pen.drawImage(image, 0, 0, width, height);
  return pen.getImageData(0, 0, width, height);
}

// The camera's pixels, and at their size each plane of ids, four bytes a pixel.
async function planesOf(frame, size) {
  const camera = await pixelsOf(frame.camera, "jpeg", size);
  const [labels, doubt, truth] = await Promise.all([frame.labels, frame.doubt, frame.truth].map((plane) => pixelsOf(plane, "png", camera)));
  return { camera, labels: labels?.data, doubt: doubt?.data, truth: truth?.data };
}

function painted(picture, paintAt) {
  const { data: pixels, width, height } = picture;
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at += 4) {
      const coat = paintAt(at)(x, y), rgb = coat[0], weight = coat[1];
      for (let channel = 0; channel < 3; channel++) pixels[at + channel] += weight * (rgb[channel] - pixels[at + channel]);
    }
  }
  return picture;
}

// A frame without true labels has no truth and no errors to show.
const viewOf = (frame, view) => (["truth", "errors"].includes(view) && !frame.truth ? "labels" : view);

// The frame in a view, or null if it has no picture.
async function composed(frame, view, colours) {
  const { camera, labels, doubt, truth } = await planesOf(frame), tints = colours.map((rgb) => tint(rgb));
  const certainError = tint(YELLOW, 0.85), isWrong = (at) => truth && truth[at] !== VOID && truth[at] !== labels[at];
  const paintAt = {
    classes: (at) => tints[labels[at]],
    labels: (at) => (doubt[at] ? HATCH : tints[labels[at]]),
    doubt: (at) => (doubt[at] ? HATCH : DIMMED),
    truth: (at) => tints[truth?.[at]] ?? DIMMED,
    errors: (at) => (!isWrong(at) ? DIMMED : doubt[at] ? HATCH : certainError),
  }[viewOf(frame, view)];
  return camera && paintAt ? painted(camera, paintAt) : camera;
}

function put(canvas, pixels) {
  [canvas.width, canvas.height] = [pixels.width, pixels.height];
  canvas.getContext("2d").putImageData(pixels, 0, 0);
}

// The free space's far edge as a line, and the clear part of the robot's path as an area.
function drawFreeSpace(canvas, { outline, path }) {
  const pen = canvas.getContext("2d");
  const [edge, lane] = [outline, path].map((points) => {
    const shape = new Path2D();
    points.forEach(([x, y]) => shape.lineTo(x * canvas.width, y * canvas.height));
    return shape;
  });
  pen.fillStyle = `rgba(${FREE_SPACE},0.45)`;
  pen.fill(lane);
  outlined(pen, edge, FREE_SPACE, 2);
}

const outlined = (pen, shape, rgb, lineWidth) => {
  for (const style of [{ strokeStyle: "#000", lineWidth: lineWidth + 2 }, { strokeStyle: `rgb(${rgb})`, lineWidth }]) Object.assign(pen, style, { lineJoin: "round" }).stroke(shape);
};

// A ring round the place that ends the path. One on the picture's edge stands for a place outside it.
function drawPlace(canvas, { place, cause }) {
  if (!place?.length || ["clear", "odd"].includes(cause)) return;
  const ring = new Path2D(), radius = Math.max(4, canvas.width / 32);
  ring.arc(place[0][0] * canvas.width, place[0][1] * canvas.height, radius, 0, 7);
  outlined(canvas.getContext("2d"), ring, PLACE, Math.max(2, radius / 4));
}

function drawBoxes(canvas, boxes) {
  for (const [left, top, right, bottom] of boxes) {
    const box = new Path2D();
    box.rect(left * canvas.width - 3, top * canvas.height - 3, (right - left) * canvas.width + 6, (bottom - top) * canvas.height + 6);
    outlined(canvas.getContext("2d"), box, [255, 255, 255], 2);
  }
}

// The ground map, and the entries of `sketch` that it shows.
async function composedMap(frame, sketch) {
  const pixels = await pixelsOf(frame.map, "png"), shown = new Set(), tints = sketch.map(([, rgb]) => tint(rgb, 1));
  return pixels && [painted(pixels, (at) => (shown.add(pixels.data[at]), tints[pixels.data[at]])), sketch.filter((_, id) => shown.has(id))];
}

const ringKey = (x, y) => (Math.abs(Math.hypot(x - 7.5, y - 5.5) - 4) < 1.3 ? [PLACE, 1] : BARE);
const FREE_SPACE_KEY = [
  ["edge of the free space", (x, y) => (y === 5 || y === 6 ? [FREE_SPACE, 1] : y === 4 || y === 7 ? [[0, 0, 0], 1] : BARE)],
  ["clear path", tint(FREE_SPACE, 0.45)],
];

// Each entry is a name, and a colour or a paint.
function showKey(key, entries) {
  key.replaceChildren();
  for (const [name, paint] of entries) {
    const entry = add(key, "span"), swatch = new ImageData(16, 12);
    swatch.data.forEach((_, at) => (swatch.data[at] = at % 4 === 3 ? 255 : 110));
    put(add(entry, "canvas"), painted(swatch, () => (Array.isArray(paint) ? tint(paint, 1) : paint)));
    entry.append(name);
    key.append(" ");
  }
}

function showFigures() {
  const known = Object.entries(data.words).filter(([key]) => isKnown(figures[key])), hasTruth = figures.labelled_frames > 0;
  for (const [key, { title, unit, hint }] of known.filter(([, words]) => words.headline)) {
    const card = add(byId("headline"), "div", title);
    add(card, "b", inUnit(figures[key], unit));
    add(card, "span", hint, { className: "quiet" });
  }
  fillTable(byId("figures"), ["Figure", "Value", "Remark", "Name in --fail-on"],
    known.map(([key, { title, unit, hint }]) => [title, inUnit(figures[key], unit), hint, key]));
  fillTable(byId("classes"), ["Class", "Share of pixels", "Uncertain", ...(hasTruth ? ["Overlap with the truth (IoU)"] : [])],
    summary.classes.map((kind) => [kind.name, percent(kind.share), inUnit(kind.uncertain, "share", "never predicted"), ...(hasTruth ? [inUnit(kind.iou, "number", "in no frame")] : [])]));
  fillTable(byId("settings"), ["Setting", "Value"], Object.entries(settings).map(([name, value]) => [name, String(value ?? "") || "not set"]));
}

function drawCurve(caption, [xTitle, xs], [yTitle, ys]) {
  const figure = add(byId("curves"), "figure");
  const shape = (parent, tag, attributes, text = "") => {
    const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
    Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
    return Object.assign(element, { textContent: text });
  };
  const plot = shape(figure, "svg", { viewBox: "0 0 270 220", role: "img", "aria-label": caption });
  const [x, y] = [(share) => 50 + 205 * share, (share) => 182 - 174 * share], centred = { "text-anchor": "middle" };
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    shape(plot, "line", { x1: x(share), x2: x(share), y1: y(0), y2: y(1) });
    shape(plot, "line", { x1: x(0), x2: x(1), y1: y(share), y2: y(share) });
    shape(plot, "text", { x: x(share), y: 197, ...centred }, 100 * share + "%");
    shape(plot, "text", { x: 46, y: y(share) + 4, "text-anchor": "end" }, 100 * share + "%");
  }
  shape(plot, "text", { x: x(0.5), y: 214, ...centred }, xTitle);
  shape(plot, "text", { transform: `translate(10 ${y(0.5)}) rotate(-90)`, ...centred }, yTitle);
  const points = xs.flatMap((share, index) => (isKnown(share) && isKnown(ys[index]) ? [`${x(share)},${y(ys[index])}`] : []));
  shape(plot, "polyline", { points: points.join(" ") });
  add(figure, "figcaption", caption);
}

function showCurves(curves) {
  byId("curves-section").hidden = false;
  const kept = ["Right pixels kept certain", curves.recall], useful = ["Pixels right and certain", curves.p_ac];
  drawCurve("ROC: the top left corner is best", ["Wrong pixels kept certain", curves.false_positive_rate], kept);
  drawCurve("The top right corner is best", kept, ["Accuracy of certain pixels", curves.precision]);
  drawCurve("A high peak far to the right is best", useful, ["F0.5", curves.f05]);
  drawCurve("A high peak far to the right is best", useful, ["Certainty fits being right", curves.a_md]);
}

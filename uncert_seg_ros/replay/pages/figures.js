// Each figure's words, its format, and what is good.
const FIGURES = {
  in_odd_share: ["Frames in the ODD", percent, "all but start-up is good"],
  alarms: ["Alarms", show, "none is good"],
  doubt_seconds: ["Time without a verdict", clock, "none is good; start-up is left out"],
  mean_expected_accuracy: ["Expected accuracy", percent, `the model's own estimate; it alarms under ${percent(settings.min_expected_accuracy)}`],
  accuracy: ["True accuracy", percent, "of labelled pixels; higher is better"],
  certain_accuracy: ["Accuracy of certain pixels", percent, "well above the true accuracy is good"],
  auroc: ["Doubt finds errors (AUROC)", show, "0.5 is chance; above 0.85 is good"],
  misses: ["True exits missed", show, "none is good"],
  false_alarms: ["False alarms", show, "none is good"],
  miou: ["Mean overlap of classes (mIoU)", show, "1 is perfect; rare classes count as much as common ones"],
  frames: ["Frames", show],
  unreadable_frames: ["Unreadable frames", show, "none is good"],
  labelled_frames: ["Frames with labels", show],
  duration: ["Length", clock],
  gap_seconds: ["Time with a silent camera", clock, "none is good"],
  unknown_share: ["Frames without a verdict", percent, "start-up alone is good"],
  leaving_odd_share: ["Frames leaving the ODD", percent],
  out_of_odd_share: ["Frames out of the ODD", percent],
  mean_uncertain_fraction: ["Uncertain pixels, on average", percent],
  mean_novelty: ["Novelty, on average", show, "under 1 is inside the ODD"],
  certain_share: ["Pixels that are certain", percent, "higher is better, at the same accuracy"],
  p_ac: ["Pixels both right and certain", percent, "higher is better"],
  a_md: ["Pixels whose certainty fits their being right", percent, "higher is better"],
  f05: ["F0.5 of the certain pixels", show, "1 is perfect; a certain error weighs most"],
  best_f05: ["F0.5 at its best threshold", show, "far above the last: another γ would do better"],
  best_f05_p_ac: ["… right and certain there", percent],
  best_a_md: ["Fitting certainty at its best threshold", percent],
  best_a_md_p_ac: ["… right and certain there", percent],
  aupr: ["Average precision of certainty (AUPR)", show, "the accuracy is chance; 1 is perfect"],
  ause: ["Gap to the ideal ranking of errors (AUSE)", show, "0 is perfect"],
  ece: ["Error of the stated chance of being right (ECE)", show, "under 0.05 is good"],
  mean_delay: ["Delay of alarms, on average", clock, "under half a second is good"],
  max_delay: ["Longest delay", clock],
  false_alarms_per_hour: ["False alarms an hour", show],
};
const HEADLINE_FIGURES = 9;

function showFigures() {
  Object.entries(FIGURES).slice(0, HEADLINE_FIGURES).forEach(([key, [title, format, good]]) => {
    if (!isKnown(figures[key])) return;
    const card = add(byId("headline"), "div", title);
    add(card, "b", format(figures[key]));
    add(card, "span", good, { className: "quiet" });
  });
  const rows = Object.entries(FIGURES).filter(([key]) => isKnown(figures[key]));
  fillTable(byId("figures"), ["Figure", "Value", "What is good", "Name in --fail-on"],
    rows.map(([key, [title, format, good]]) => [title, format(figures[key]), good, key]));
  fillTable(byId("classes"), ["Class", "Share of pixels", "Uncertain", "Overlap with the truth (IoU)"],
    summary.classes.map((kind) => [kind.name, percent(kind.share), percent(kind.uncertain), kind.iou]));
  fillTable(byId("settings"), ["Setting", "Value"], Object.entries(settings));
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

// The causes of stops, the one that took most time first. `addLink` leads to a cause's longest stop.
function showCauses(addLink) {
  for (const { limit_reason, stops, seconds, needless, longest } of data.ranked) {
    const row = add(byId("causes"), "article"), head = add(row, "div");
    add(head, "b", capital(data.causes[limit_reason]));
    head.append(`: ${counted(stops, "stop")}, ${UNITS.seconds(seconds)}` + (needless ? `, ${needless} probably needless` : ""));
    add(row, "div", undefined, { className: "share" }).style.width = (100 * seconds) / (data.ranked[0].seconds || 1) + "%";
    add(row, "p", data.remedies[limit_reason], { className: "quiet" });
    addLink(row, longest);
  }
}

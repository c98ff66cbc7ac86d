const drives = data.drives.map((drive, rank) => ({ ...drive, rank }));
const reportOf = ({ folder }) => `./${encodeURIComponent(folder)}/report.html?fleet`;
const figure = (key) => (drive) => drive.figures?.[key];
// Each column's title, what it sorts by, how that is shown, and why a drive may lack it.
const COLUMNS = [
  ["Attention", (drive) => drive.rank],
  ["Drive", (drive) => drive.title + "\n" + drive.path],
  ["Stopped for", (drive) => drive.figures && drive.verdict.seconds, UNITS.seconds],
  ["Stops", figure("stops"), UNITS.count, "no speed limit"],
  ["Probably needless", figure("needless_stops"), UNITS.count, "cannot tell"],
  ["Alarms", figure("alarms"), UNITS.count],
  ["Mean speed limit", figure("mean_speed_limit"), UNITS.speed, "no speed limit"],
  ["Length", figure("duration"), UNITS.seconds],
].filter(([, valueOf]) => drives.some((drive) => isKnown(valueOf(drive))));

function addDrive(table, drive) {
  const row = add(table, "tr");
  badge(add(row, "td"), drive.verdict.level);
  const name = add(row, "td");
  if (drive.figures) add(name, "a", drive.title, { href: reportOf(drive) });
  else add(name, "span", drive.title);
  add(name, "div", drive.path, { className: "quiet" });
  for (const [title, valueOf, format, lack] of COLUMNS.slice(2)) {
    add(row, "td", isKnown(valueOf(drive)) ? format(valueOf(drive)) : drive.figures ? lack : "not replayed").dataset.title = title;
  }
  const story = add(row, "td", drive.verdict.text);
  if (drive.figures) drive.notes.forEach((note) => add(story, "div", note, { className: "quiet" }));
}

function showDrives(column, direction) {
  const valueOf = COLUMNS[column][1], table = byId("drives");
  drives.sort((first, second) => {
    const [a, b] = [valueOf(first), valueOf(second)];
    if (!isKnown(a) || !isKnown(b)) return isKnown(b) - isKnown(a);
    return direction * (typeof a === "string" ? a.localeCompare(b, undefined, { numeric: true }) : a - b);
  });
  table.replaceChildren();
  const head = add(table, "tr");
  COLUMNS.forEach(([title], index) => {
    const cell = add(head, "th");
    if (index === column) cell.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    add(cell, "button", title).onclick = () => {
      showDrives(index, index === column ? -direction : 1);
      table.querySelectorAll("button")[index].focus();
    };
  });
  add(head, "th", "What happened");
  drives.forEach((drive) => addDrive(table, drive));
}

const needy = drives.filter((drive) => drive.verdict.level !== "fine").length;
byId("overview").textContent = `${needy} of ${drives.length} drives need attention.`;
showGlossary([
  ["ODD", ODD_WORDS],
  ["Stop", STOP_WORDS],
  ["Probably needless", NEEDLESS_WORDS],
  ["Stopped for", "The time of all stops. For a drive without a speed limit, the time in an alarm or without a verdict."],
  ["No speed limit", "The drive was replayed without the camera's geometry."],
]);
showTitle(counted(drives.length, "drive"), data.model && `with ${data.model}`);
byId("causes-section").hidden = !data.ranked.length;
showCauses((parent, stop) => add(parent, "a", `The longest: ${stop.title} at ${clock(stop.start)} ›`, { href: `${reportOf(stop)}#t=${stop.time}` }));
showDrives(0, 1);

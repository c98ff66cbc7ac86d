const titles = ["Drive", "In the ODD", "Alarms", "Length", "Mean uncertain", "Notes"];
const cells = data.drives.map(({ name, figures, notes }) =>
  figures
    ? [name, percent(figures.in_odd_share), figures.alarms, clock(figures.duration),
       percent(figures.mean_uncertain_fraction), notes.join("; ")]
    : [name, "failed", null, null, null, notes.join("; ")]);
fillTable(byId("drives"), titles, cells).forEach((row, index) => {
  const drive = data.drives[index];
  if (!drive.figures) return;
  row.cells[0].textContent = "";
  add(row.cells[0], "a", drive.name).href = "./" + encodeURIComponent(drive.folder) + "/report.html";
});

// The label sheet: saving it, and carrying on from one.

const HEADER = ["file", "stage", "staged_by", "saw_model", "model_answer", "checksum"];
const SAW = ["yes", "in the table", "no"];
const MOST_BYTES = 50e6;

function sheetRow(item) {
  const label = labelOf(item);
  const answer = answerOf(item);
  // A whole path never starts like a formula, and in quotes no separator can split it.
  const file = `"${item.path.replaceAll('"', '""')}"`;
  const giver = label ? "person" : answer ? "model" : "nobody";
  // The model's stage has its own column, so that no copy of `stage` can take it for a label.
  return [file, label?.stage, giver, label?.saw, answer?.stage, item.checksum];
}

function saveSheet() {
  const rows = [HEADER, ...cases.map(sheetRow)];
  // Excel needs the mark to read UTF-8.
  const content = new Blob(["\uFEFF", ...rows.map((row) => `${row.join(",")}\r\n`)]);
  const href = URL.createObjectURL(content);
  html("a", { href, download: "reviewed.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Each row by the header's names. A spreadsheet may have saved it with another separator.
function readRows(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cell = `(?:"((?:[^"]|"")*)"|([^${separator}\r\n]*))(${separator}|[\r\n]+|$)`;
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cell)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? bare.trim());
    if (end !== separator) rows.push([]);
  }
  const header = rows.shift().map((name) => name.toLowerCase().replaceAll(" ", "_"));
  const absent = HEADER.find((name) => !header.includes(name));
  if (absent) throw new Error(`it has no column “${absent}” in its first row`);
  return rows.map((row) => Object.fromEntries(header.map((name, k) => [name, row[k] ?? ""])));
}

const isPersons = (row) =>
  row.staged_by === "person" && STAGES.includes(Number(row.stage)) && SAW.includes(row.saw_model);

// By content, since folders move. Of several files with one content, the one whose path ends alike.
function caseOf(row) {
  const backwards = (path) => path.split(/[\\/]/).reverse();
  let fits = cases.filter((item) => item.checksum === row.checksum);
  for (const [depth, part] of backwards(row.file).entries()) {
    if (fits.length > 1) fits = fits.filter((item) => backwards(item.path)[depth] === part);
  }
  return fits.length === 1 ? fits[0] : undefined;
}

// Takes up a person's stages, and says what became of them. A stage given here is never replaced.
async function loadSheet(file) {
  if (file.size > MOST_BYTES) throw new Error(`it is over the limit of ${MOST_BYTES / 1e6} MB`);
  const rows = readRows(await file.text()).filter((row) => row.stage);
  const unclear = rows.find((row) => !isPersons(row));
  if (unclear) {
    throw new Error(`the row of ${unclear.file} needs a stage from 1 to 6, “person” as staged_by, ` +
      `and as saw_model one of: ${SAW.join(", ")}`);
  }
  const [absent, differing] = [[], []];
  for (const row of rows) {
    const [item, stage] = [caseOf(row), Number(row.stage)];
    if (!item) absent.push(row.file || "a row with no file");
    else if (!labelOf(item)) takeUp(item, stage, row.saw_model);
    else if (labelOf(item).stage !== stage) differing.push(item.file);
  }
  const some = (why, names) => (names[0] ? ` ${why}: ${names.length}, such as ${names[0]}.` : "");
  return `Stages taken from ${file.name}: ${rows.length - absent.length - differing.length}.` +
    some("Yours differ, and are kept", differing) + some("Not on this page", absent);
}

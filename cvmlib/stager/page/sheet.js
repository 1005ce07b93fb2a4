// The label sheet: saving it, and carrying on from one.

const HEADER = ["file", "stage", "staged_by", "saw_model"];
const SAW = ["yes", "in the table", "no"];
const MOST_BYTES = 50e6;

function sheetRow(item) {
  const label = labelOf(item);
  const answer = answerOf(item);
  // A whole path never starts like a formula, and in quotes no separator can split it.
  const file = `"${item.path.replaceAll('"', '""')}"`;
  if (label) return [file, label.stage, "person", label.saw];
  return answer ? [file, answer.stage, "model", ""] : [file, "", "nobody", ""];
}

function saveSheet() {
  const rows = [HEADER, ...cases.map(sheetRow)];
  // Excel needs the mark to read UTF-8.
  download("reviewed.csv", ["\uFEFF", ...rows.map((row) => `${row.join(",")}\r\n`)]);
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
  const [header, ...body] = rows;
  const absent = HEADER.find((name) => !header.includes(name));
  if (absent) throw new Error(`it has no column “${absent}”, so this page did not save it`);
  return body.map((row) => Object.fromEntries(header.map((name, k) => [name, row[k] ?? ""])));
}

const isPersons = (row) =>
  row.staged_by === "person" && STAGES.includes(Number(row.stage)) && SAW.includes(row.saw_model);

// Takes up a person's stages, and says what became of them. A stage given here is never replaced.
async function loadSheet(file) {
  if (file.size > MOST_BYTES) throw new Error(`it is over the limit of ${MOST_BYTES / 1e6} MB`);
  const rows = readRows(await file.text()).filter(
    (row) => row.stage && !["model", "nobody"].includes(row.staged_by),
  );
  const unclear = rows.find((row) => !isPersons(row));
  if (unclear) {
    throw new Error(`the row of ${unclear.file} needs a stage from 1 to 6, “person” as staged_by, ` +
      `and as saw_model one of: ${SAW.join(", ")}`);
  }
  const byPath = new Map(cases.filter((item) => item.film).map((item) => [item.path, item]));
  const [absent, differing] = [[], []];
  for (const row of rows) {
    const [item, stage] = [byPath.get(row.file), Number(row.stage)];
    if (!item) absent.push(row.file || "a row with no file");
    else if (!labelOf(item)) takeUp(item, stage, row.saw_model);
    else if (labelOf(item).stage !== stage) differing.push(item.file);
  }
  const some = (why, names) => (names[0] ? ` ${why}: ${names.length}, such as ${names[0]}.` : "");
  return `Stages taken from ${file.name}: ${rows.length - absent.length - differing.length}.` +
    some("Yours differ, and are kept", differing) + some("Not on this page", absent);
}
